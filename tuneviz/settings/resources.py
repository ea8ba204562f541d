"""Where a study runs. The forms, the command line and scripts are all drawn from these fields."""

import re

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.fields import coerce, fields_of, setting

MAX_WORKERS = 1024


def _check_gpu_share(share: float) -> None:
    if share and not 0.01 <= share <= 1:
        raise TunevizError(f"must be 0, or a share of one GPU from 0.01 to 1, not {share!r}.")


def _check_address(address: str) -> None:
    if not re.fullmatch(r"local|auto|([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", address):
        # The text is not repeated, since a URL can hold a password.
        raise TunevizError(
            "must be 'auto' or the HOST:PORT that `ray start` printed, such as '10.0.0.1:6379'. "
            "A study is driven from a node of the cluster, so ray:// and http:// addresses do "
            "not work."
        )


@attrs.frozen
class Resources:
    """What the user asks for. None leaves the choice to the machine."""

    workers: int | None = setting(
        None, "Workers", "Segments that run at a time. By default, what the machine holds.",
        low=1, high=MAX_WORKERS,
    )  # fmt: skip
    gpus_per_worker: float | None = setting(
        None, "GPUs per worker", "0, or each worker's share of one GPU.", check=_check_gpu_share
    )
    address: str | None = setting(
        None, "Cluster address", "A Ray cluster to join: HOST:PORT, auto or local.",
        check=_check_address,
    )  # fmt: skip
    segment_timeout: float | None = setting(
        None, "Segment time limit", "Seconds after which a segment counts as hung, and fails.",
        positive=True,
    )  # fmt: skip

    def __attrs_post_init__(self) -> None:
        for name, field in fields_of(Resources).items():
            object.__setattr__(self, name, coerce(name, field, getattr(self, name)))

    @property
    def is_on_cpus_here(self) -> bool:
        """Whether its workers start on this machine's CPUs. A timing may move them to a GPU."""
        return not (self.address or self.gpus_per_worker)
