"""Which pickled code this user has written or accepted.

Unpickling runs code, so a study or an agent from elsewhere must not be unpickled unasked. The
record of what is trusted lives with the user, where no folder that they receive can add to it.
"""

import hashlib
import hmac
import io
import linecache
import os
import secrets
import site
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import ModuleType
from typing import Any

import platformdirs

from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.files import private_folder

STAMP = MAGIC_NUMBER
"""Follows each pickle, and names the bytecode in it. Another Python's would crash this one."""


class UntrustedError(TunevizError):
    def __init__(
        self,
        what: str,
        remedy: str = "pass trust=True (--trust on the command line)",
        doubt: str = "was not written under this account",
    ) -> None:
        self.what, self.doubt = what, doubt
        super().__init__(
            f"{what} carries Python code that {doubt}, and that code could do anything that you "
            f"can. If you trust its author, {remedy}."
        )


def remember(content: bytes) -> None:
    """Record that the user wrote or accepted this content."""
    # If no folder can be written then nothing is remembered, and the user is asked again.
    with suppress(OSError):
        if not is_trusted(content):
            (mark := state_folder() / _mark_name(content)).parent.mkdir(mode=0o700, exist_ok=True)
            with mark.open("xb") as file:
                file.write(secrets.token_bytes(32))


def is_trusted(content: bytes) -> bool:
    return _find_mark(content) is not None


def state_folder() -> Path:
    """Where to keep what is remembered: with the user, even if their home is read-only."""
    with suppress(OSError):
        (folder := _home_state_folder()).mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return private_folder()


def require_trust(content: bytes, what: str, *, trust: bool) -> None:
    """Raise unless the content is remembered, or `trust` accepts it now; `what` holds it."""
    if trust:
        remember(content)
    elif not is_trusted(content):
        raise UntrustedError(what)


def signer(content: bytes) -> Callable[[bytes], str]:
    """Return a function that signs what trusted code produces, with a key of the user's own."""
    key = mark.read_bytes() if (mark := _find_mark(content)) else secrets.token_bytes(32)
    return lambda data: hmac.new(key, data, "sha256").hexdigest()


def pickle_code(code: Any, what: str) -> bytes:
    """Pickle functions and classes so that they load where only installed packages exist."""
    import cloudpickle

    from tuneviz.pickler import Pickler

    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        m
        for name, m in sys.modules.copy().items()
        if name not in registered and is_own_module(name, m)
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        buffer = io.BytesIO()
        Pickler(buffer, private_values()).dump(code)
        return buffer.getvalue() + STAMP
    except Exception as error:
        raise TunevizError(
            f"{what} cannot be sent to another process: {error}. Create open files, locks and "
            "connections inside your code, not in variables that it refers to."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def needs_another_python(pickled: bytes) -> bool:
    return not pickled.endswith(STAMP) and b"CodeType" in pickled


def unpickle_code(pickled: bytes) -> Any:
    from tuneviz.pickler import Unpickler

    if needs_another_python(pickled):
        raise ValueError("it was compiled by another version of Python")
    return Unpickler(io.BytesIO(pickled)).load()


def private_values() -> PrivateValues:
    """The environment's values, given all the source text of the user's that has run here."""
    files = [
        str(vars(module).get("__file__"))
        for name, module in sys.modules.copy().items()
        if name == "__main__" or is_own_module(name, module)
    ]
    texts = [*notebook_cells().values(), *map(linecache.getlines, files)]
    return PrivateValues("".join(line for lines in texts for line in lines))


def notebook_cells() -> dict[str, list[str]]:
    """IPython keeps each cell's lines in the line cache, under the name of no real file."""
    entries: dict[str, Any] = linecache.cache.copy()
    return {
        name: each[2]
        for name, each in entries.items()
        if len(each) == 4 and not (each[1] and os.access(each[3], os.F_OK))
    }


def is_own_module(name: str, module: Any) -> bool:
    """Whether the module is a source file of the user's, such as one beside their script."""
    # Lazy modules import things when asked for attributes, so read the namespace itself.
    names = vars(module) if type(module) is ModuleType else {}
    file, package = str(names.get("__file__")), name.partition(".")[0]
    return (
        file.endswith(".py")
        and names.get("__name__") == name
        and package not in {"tuneviz", "__main__", *sys.stdlib_module_names}
        and not file.startswith((*site.getsitepackages(), site.getusersitepackages()))
        and "site-packages" not in file
    )


def _home_state_folder() -> Path:
    return platformdirs.user_state_path("tuneviz", appauthor=False)


def _mark_name(content: bytes) -> Path:
    return Path("trusted", hashlib.sha256(content).hexdigest())


def _find_mark(content: bytes) -> Path | None:
    marks = (folder() / _mark_name(content) for folder in (_home_state_folder, state_folder))
    return next((mark for mark in marks if os.access(mark, os.R_OK)), None)
