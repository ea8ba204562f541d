"""Keeping the values of environment variables, such as keys, out of all that can be shared.

A string does not say where it came from, so such values are known by their text. Each is
replaced by a reference, `<environ:NAME>`, which is looked up again where the code runs.
"""

import os
import re
from collections.abc import Callable, Mapping

from tuneviz.errors import TunevizError

REFERENCE = re.compile(r"<environ:(\w+)(\[\d+:\d+\])?>", re.ASCII)
"""Its groups are the variable's name and, for a piece of its value, the slice."""
MIN_LENGTH, MIN_PIECE_LENGTH, SECRET_LENGTH = 4, 8, 20
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|PWD|CREDENTIALS?)$", re.I)
_READ = re.compile(r"""(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)["'](?!\]\s*=[^=])""")

_revealed: set[str] = set()
"""The variables that stored code has asked for in this process."""


class PrivateValues:
    """The values that look like secrets, and those that the user's `source` text reads."""

    def __init__(self, source: str = "") -> None:
        self._source = source
        read = set(_READ.findall(source)) | _revealed
        variables = {
            name: value
            for name, value in sorted(os.environ.items())
            if name.isascii() and name.isidentifier() and len(value) >= MIN_LENGTH
        }
        # A value that the source spells out is a word of the program, such as a method's name.
        named = {
            name: value
            for name, value in variables.items()
            if (name in read and value not in source)
            or (_SECRET_NAME.search(name) and not (_is_word(value) and value in source))
        }
        long = {name: value for name, value in variables.items() if len(value) >= SECRET_LENGTH}
        # Paths are in every traceback and compiled function, and are no secret.
        self._names = {v: n for n, v in (long | named).items() if not _is_path(v)}
        self._divisible = {value: name for value, name in self._names.items() if name in named}
        longest_first = sorted(self._names, key=len, reverse=True)
        patterns = [rf"\b{each}\b" if _is_word(each) else re.escape(each) for each in longest_first]
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def hide[Text: (bytes, str)](self, text: Text) -> Text:
        """Return the text with a reference in place of each value."""
        return _as_text(self._hide, text)

    def are_in(self, data: bytes) -> bool:
        return any(os.fsencode(value) in data for value in self._names)

    def refuse(self, text: str, what: str) -> None:
        """Raise if `text`, which can hold no reference, holds a value."""
        if found := self._pattern.search(text):
            raise TunevizError(
                f"{what} holds the value of the environment variable {self._names[found[0]]}, "
                "which may be a secret. Read the variable in your own code instead."
            )

    def _hide(self, text: str) -> str:
        hidden = self._pattern.sub(lambda found: f"<environ:{self._names[found[0]]}>", text)
        if hidden == text and len(text) >= MIN_PIECE_LENGTH:
            for value, name in self._divisible.items():
                # As `strip`, `split` and `json.loads` leave them.
                if (start := value.find(text)) >= 0 and text not in self._source:
                    return f"<environ:{name}[{start}:{start + len(text)}]>"
        return hidden


def reveal[Text: (bytes, str)](text: Text) -> Text:
    """Undo `PrivateValues.hide`, with the values that the variables have here."""

    def look_up(reference: re.Match[str]) -> str:
        _revealed.add(name := reference[1])
        ends = map(int, reference[2][1:-1].split(":")) if reference[2] else [None]
        return _require(name)[slice(*ends)]

    return _as_text(lambda each: REFERENCE.sub(look_up, each), text)


def needed_by(code: Mapping[str, bytes]) -> dict[str, str]:
    """Return the variables that pickles refer to; raise if one is not set."""
    text = b"".join(code.values()).decode("latin-1")
    return {name: _require(name) for name, _ in REFERENCE.findall(text)}


def _require(name: str) -> str:
    if name not in os.environ:
        raise TunevizError(
            f"The stored code uses the environment variable {name}, whose value is never stored. "
            "Set it, and try again."
        )
    return os.environ[name]


def _is_word(value: str) -> bool:
    """Whether it may well occur by chance, as a password of "test" or "1234" does."""
    return len(value) < SECRET_LENGTH and (value.isalpha() or value.isdigit())


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117


def _as_text[Text: (bytes, str)](change: Callable[[str], str], text: Text) -> Text:
    if isinstance(text, str):
        return change(text)
    return change(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
