"""What the driver and a worker tell each other."""

import attrs

from tuneviz.problems.problem import Problem
from tuneviz.search.events import Result, Segment


@attrs.frozen(kw_only=True)
class WorkerReady:
    """A new worker is ready."""

    versions: dict[str, str]
    node: str | None
    """None if it is no Ray actor."""
    gpus: list[str]
    """Those that Ray gave it."""
    tensorflow_device: str | None


@attrs.frozen(kw_only=True)
class WorkerSetup:
    """The study, told once to each worker; Ray sends it once to each node."""

    problem: Problem
    code: dict[str, bytes]
    """The user's code, which only workers unpickle."""
    environment: dict[str, str] = attrs.field(repr=False)
    """The variables that it refers to, which another node need not have."""
    working_folder: str
    import_path: list[str]


@attrs.frozen
class Assignment:
    segment: Segment
    states: list[bytes | None] = attrs.field(repr=False)
    """Packed: the parent's if there is one, then the opponents'. None if the worker has it."""
    compiles: bool
    """Whether its program is new to the worker."""


@attrs.frozen
class WorkerReply:
    result: Result
    state: bytes | None = attrs.field(repr=False)
    output: str = ""
    """The tail of what the segment printed."""
