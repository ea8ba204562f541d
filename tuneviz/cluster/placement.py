"""What each worker asks Ray for, and how many the cluster holds."""

import math
from collections.abc import Sequence

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.resources import MAX_WORKERS, Resources

Node = dict[str, float]
"""A node's resources by Ray's names for them."""


def count_gpus(nodes: Sequence[Node]) -> int:
    return int(sum(node.get("GPU", 0) for node in nodes))


@attrs.frozen
class Placement:
    asked: Resources
    gpus_per_worker: float

    @staticmethod
    def plan(asked: Resources, nodes: Sequence[Node]) -> "Placement":
        """Use the GPUs that were asked for, and no others; raise if the request cannot be met."""
        placement, n_gpus = Placement(asked, asked.gpus_per_worker or 0), count_gpus(nodes)
        if not asked.gpus_per_worker:
            return placement
        # With `workers`, those that wait prompt an autoscaler to add a node.
        if not n_gpus and not (asked.address and asked.workers):
            where = "in the cluster; pass `workers` to wait" if asked.address else "on this machine"
            raise TunevizError(f"`gpus_per_worker` asks for a GPU, but Ray finds none {where}.")
        if not asked.address and (asked.workers or 0) > placement.capacity(nodes):
            raise TunevizError(
                f"{asked.workers} workers cannot each have {asked.gpus_per_worker:g} of this "
                f"machine's {n_gpus} GPUs. Lower `workers` or `gpus_per_worker`."
            )
        return placement

    def on_gpus(self, nodes: Sequence[Node], workers: int | None = None) -> "Placement":
        """Share the GPUs among the workers: by default those asked for, or one for each GPU."""
        n_gpus = count_gpus(nodes)
        sharing = n_gpus and math.ceil((workers or self.asked.workers or n_gpus) / n_gpus)
        # Ray counts in ten-thousandths, and a share rounded up would leave a worker out.
        return Placement(self.asked, sharing and 10_000 // sharing / 10_000)

    def offering_gpus(self, nodes: Sequence[Node]) -> "Placement":
        """Give each worker a share of a GPU, unless fewer workers would then fit."""
        workers = min(self.n_workers(nodes), self.capacity(nodes))
        shared = self.on_gpus(nodes, workers)
        return shared if shared.capacity(nodes) >= workers else self

    def capacity(self, nodes: Sequence[Node]) -> int:
        return sum(self._holds(node) for node in nodes)

    def n_workers(self, nodes: Sequence[Node]) -> int:
        """Workers beyond what a cluster holds wait for a node, and so prompt its autoscaler."""
        return self.asked.workers or min(max(1, self.capacity(nodes)), MAX_WORKERS)

    def _holds(self, node: Node) -> int:
        cpus = int(node.get("CPU", 0))
        if not self.gpus_per_worker:
            return cpus
        return min(cpus, int(node.get("GPU", 0)) * int(1 / self.gpus_per_worker + 1e-9))
