"""What a user's code prints in a worker, on its way to the study's folder."""

import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from tuneviz.environ import PrivateValues
from tuneviz.search.events import SegmentId

LOG = "workers.log"
MAX_SEGMENT_BYTES = 16 * 2**10
MAX_LOG_BYTES = 2**20


@contextmanager
def captured_output() -> Generator[StringIO]:
    """Yield a buffer that gets the tail of the block's output, that of compiled libraries too."""
    tail, originals = StringIO(), {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile(buffering=0) as file:
        _redirect(dict.fromkeys(originals, file.fileno()))
        try:
            yield tail
        finally:
            _redirect(originals)
            for copy in originals.values():
                os.close(copy)
        if file.tell():
            file.seek(max(0, file.tell() - MAX_SEGMENT_BYTES))
            tail.write(PrivateValues().hide(file.read().decode(errors="replace")))


def log_output(folder: Path, id: SegmentId, text: str) -> None:
    """Append to the log, and drop its older half when it is full."""
    # Writing through a link that came with the folder would overwrite its target.
    if (log := folder / LOG).is_symlink():
        log.unlink()
    with log.open("ab") as file:
        file.write(f"--- Trial {id.trial}, segment {id.segment}\n{text.rstrip()}\n".encode())
    if log.stat().st_size > MAX_LOG_BYTES:
        log.write_bytes(log.read_bytes()[-MAX_LOG_BYTES // 2 :].partition(b"\n")[2])


def _redirect(targets: dict[int, int]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    for descriptor, target in targets.items():
        os.dup2(target, descriptor)
