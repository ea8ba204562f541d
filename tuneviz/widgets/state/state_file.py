"""Where the app keeps its state: one small file for each notebook and call."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tuneviz.files import atomic_write

FOLDER = ".drafts"
VERSION = 1


class StateFile:
    """`call` says what the app was opened on. Another argument starts another draft."""

    def __init__(self, studies: Path, call: str) -> None:
        # Jupyter gives each kernel the path of its notebook.
        self._notebook = Path(os.environ.get("JPY_SESSION_NAME", "")).name
        self._prefix = _digest(call)
        self.path = studies.absolute() / FOLDER / f"{self._prefix}-{_digest(self._notebook)}.json"
        self._written = ""

    def read(self) -> dict[str, Any] | None:
        """Return the saved state, or else that of a notebook which has since been renamed."""
        if self.path.exists():
            return _read(self.path)
        others = self.path.parent.glob(f"{self._prefix}-*.json")
        for file in sorted(others, key=lambda file: -file.stat().st_mtime):
            if (saved := _read(file)) and not Path(str(saved.get("notebook"))).exists():
                return saved
        return None

    def write(self, state: dict[str, Any]) -> None:
        text = json.dumps({"version": VERSION, "notebook": self._notebook, **state}, indent=1)
        if text != self._written:
            with atomic_write(self.path) as draft:
                draft.write_text(text, encoding="utf-8")
            self._written = text


def _read(file: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        saved = json.loads(file.read_text(encoding="utf-8"))
        if isinstance(saved, dict) and saved.get("version") == VERSION:
            return saved
    return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]
