"""The checks of a steering command that need no history."""

from numbers import Integral

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.search.events import AddBudget, CloneTrial, Command, EditTrial, StopTrial
from tuneviz.search.methods import MAX_POPULATION, MAX_TRIALS, PBT, Method, Replay, Tune
from tuneviz.search.methods.tune import MAX_TUNE_TRIALS
from tuneviz.settings.space import Point, Space


def refusal(command: Command, method: Method, space: Space) -> str | None:
    """Return why no study of this method and space can obey the command, or None."""
    if isinstance(method, Replay) and not isinstance(command, StopTrial):
        return "A replay follows its schedule; steer the study that it came from."
    if isinstance(method, Tune) and (problem := _tune_refusal(command, method)):
        return problem
    if isinstance(command, AddBudget):
        most = {PBT: MAX_POPULATION, Tune: MAX_TUNE_TRIALS}.get(type(method), MAX_TRIALS)
        if not (_is_count(command.steps) and _is_count(command.trials)):
            return "`steps` and `trials` must be whole numbers from 0."
        if command.trials > most:
            return f"`trials` must be at most {most:,}, not {command.trials:,}."
        return None if command.steps or command.trials else "Pass `steps`, `trials` or both."
    if not _is_count(command.trial):
        return f"A trial is named by its number, not by {command.trial!r}."
    if isinstance(command, StopTrial):
        return None
    if isinstance(command, EditTrial) and not command.edits:
        return "Name at least one setting to change."
    problem = _edits_refusal(command.edits, space)
    if isinstance(method, Tune) and not problem:
        for name, value in space.coerce(command.edits).items():
            if name in space.searched and value not in space.searched[name]:
                return f"Tune takes only values in a setting's range: `{name}` cannot be {value!r}."
    return problem


def _tune_refusal(command: Command, method: Tune) -> str | None:
    if isinstance(command, CloneTrial):
        return "Tune's schedulers take no trial that starts midway; cloning needs another method."
    if isinstance(command, AddBudget):
        if command.steps and not (method.copies_weights or method.scheduler in ("fifo", "median")):
            return "This scheduler has planned for trials of a fixed length; add `trials` instead."
        if command.trials and method.copies_weights:
            return "Tune's PBT cannot enlarge its population; add `steps` instead."
    return None


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _edits_refusal(edits: Point, space: Space) -> str | None:
    if not isinstance(edits, dict) or not all(isinstance(name, str) for name in edits):
        return f"The edits must be a dict by dotted name, not {edits!r}."
    try:
        space.coerce(edits)
    except TunevizError as error:
        return str(error)
    given = [*space.constants, *space.searched]
    for name in edits:
        if not space.is_mutable(name):
            return f"`{name}` cannot change during training; start a new study to change it."
        if name not in given and space.schema.unqualify(name)[0] not in space.schema.fields:
            return f"`{name}` is not among this study's settings{did_you_mean(name, given)}"
    return None
