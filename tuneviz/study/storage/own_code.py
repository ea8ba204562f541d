"""The user's own code in a study: storing it, and deciding whether it may run."""

import hashlib
import linecache
from typing import Any

from tuneviz import trust as trusting
from tuneviz.errors import TunevizError
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import user_code
from tuneviz.study.storage.checkpoints import Checkpoints, Signer
from tuneviz.study.storage.store import Store


def pickled_code(experiment: ExperimentSpec) -> dict[str, bytes]:
    code = user_code(experiment)
    return {role: trusting.pickle_code(each, f"`{role}`") for role, each in code.items()}


def load_code(code: dict[str, bytes]) -> dict[str, Any]:
    try:
        return {role: trusting.unpickle_code(pickled) for role, pickled in code.items()}
    except TunevizError:
        raise
    except Exception as error:
        raise TunevizError(
            f"The study's own code cannot be loaded here ({error!r}). It needs the Python and the "
            "packages that it was written with. Its results can still be read."
        ) from error


def check_trust(store: Store, trust: bool) -> None:
    """Raise if running the study would run code that the user has not written or accepted."""
    what = f"The study in {store.folder}"
    stale = [role for role, each in store.code().items() if trusting.needs_another_python(each)]
    if stale and "problem" not in (origin := store.metadata("origin")):
        # Earlier trust was given to the pickles, and says nothing of the source.
        if not trust:
            raise trusting.UntrustedError(what, doubt="must be compiled again for this Python")
        store.replace_code(_compiled(origin, stale))
    if not (identity := _identity(store)):
        return
    trusting.require_trust(identity, what, trust=trust)
    if sign := signer(store):
        checkpoints = Checkpoints(store, sign)
        if trust:
            checkpoints.sign_all()
        elif not checkpoints.are_signed():
            raise trusting.UntrustedError(what)


def signer(store: Store) -> Signer | None:
    """A trainer's checkpoints can hold pickles, so a study that comes back from someone else is
    no longer the user's own merely because its code is."""
    identity = _identity(store)
    return trusting.signer(identity) if identity and "trainer" in store.code() else None


def _compiled(origin: dict[str, Any], roles: list[str]) -> dict[str, bytes]:
    """Pickle the code afresh, from the source that the study keeps for its exports."""
    imports = "import tuneviz as tv", "from pathlib import Path", *origin["imports"]
    entries = ", ".join(f"{role!r}: {origin['arguments'][role]}" for role in roles)
    source = "\n".join([*imports, *origin["statements"], f"__code = {{{entries}}}"])
    # As a notebook's cell is kept, so that the variables that it reads count as secrets.
    name, names = f"<study {hash(source)}>", dict[str, Any](__name__="__main__")
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    try:
        exec(compile(source, name, "exec"), names)
    except Exception as error:
        raise TunevizError(f"The study's own code cannot be compiled here ({error!r}).") from error
    return {role: trusting.pickle_code(each, f"`{role}`") for role, each in names["__code"].items()}


def _identity(store: Store) -> bytes | None:
    parts = [(role, hashlib.sha256(pickled).hexdigest()) for role, pickled in store.code().items()]
    return repr((store.metadata("id"), parts)).encode() if parts else None
