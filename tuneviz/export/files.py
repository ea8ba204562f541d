"""Writing an export without losing anything of the user's."""

import hashlib
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from tuneviz import trust
from tuneviz.errors import TunevizError
from tuneviz.files import atomic_write

EXPORTS = "exports"
N_REMEMBERED = 1000


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """Yield a place for a file or a folder, which becomes `path` if the block succeeds.

    An earlier export is known by its content, so one that has been edited counts as the user's.
    """
    with atomic_write(path := path.resolve()) as draft:
        yield draft
        new = _fingerprint(draft)
        if path.exists() and (old := _fingerprint(path)) != new and not _is_known(old):
            raise TunevizError(
                f"{path} exists, and is not an unedited export of yours. "
                "Pick another name, or delete it first."
            )
    # An export that is not remembered is merely never replaced.
    with suppress(OSError, TunevizError):
        latest = [each for each in _latest() if each != new.hex()][1 - N_REMEMBERED :]
        with atomic_write(trust.state_folder() / EXPORTS) as draft:
            draft.write_text("\n".join([*latest, new.hex()]))


def _latest() -> list[str]:
    file = trust.state_folder() / EXPORTS
    return file.read_text().split() if file.exists() else []


def _is_known(fingerprint: bytes) -> bool:
    # The first release kept its exports among the trusted code.
    return fingerprint.hex() in _latest() or trust.is_trusted(b"export " + fingerprint)


def _fingerprint(path: Path) -> bytes:
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            digest.update(bytes(file.relative_to(path)))
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.digest()
