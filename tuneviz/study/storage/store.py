"""The study's SQLite database. docs/study-format.md describes it."""

import json
import os
import sqlite3
from array import array
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from tuneviz.errors import TunevizError
from tuneviz.search.events import Command, Event, Result, Segment, SegmentId
from tuneviz.search.ranking import value_column
from tuneviz.study.storage.connection import connect, journal_mode
from tuneviz.study.storage.event_json import from_json, to_json

DATABASE = "study.db"
FORMAT_VERSION = 2

_SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE code (role TEXT PRIMARY KEY, pickle BLOB NOT NULL);
CREATE TABLE events (event INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE mutated (event INTEGER PRIMARY KEY);
CREATE TABLE layouts (layout INTEGER PRIMARY KEY, names TEXT UNIQUE NOT NULL);
CREATE TABLE results (
    event INTEGER PRIMARY KEY, trial INTEGER, segment INTEGER, steps INTEGER, score REAL,
    parent_trial INTEGER, parent_segment INTEGER, total_steps INTEGER, seconds REAL, error TEXT,
    reason TEXT, device TEXT, point TEXT, layout INTEGER, figures BLOB, UNIQUE (trial, segment)
);
CREATE TABLE checkpoints (
    trial INTEGER, segment INTEGER, crc32 INTEGER, signature TEXT, PRIMARY KEY (trial, segment)
) WITHOUT ROWID;
CREATE TABLE inbox (
    ticket INTEGER PRIMARY KEY, kind TEXT, body TEXT, answered INTEGER DEFAULT 0, refusal TEXT
);
CREATE INDEX unanswered ON inbox (ticket) WHERE NOT answered;
CREATE TABLE records (record INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL);
"""


class Store:
    """One connection. Readers open one for each question, so any thread can ask."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (file := folder / DATABASE).is_file():
            raise TunevizError(f"{folder} holds no study.")
        self.sql = connect(file)
        self._file_status = file.stat()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.sql.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise TunevizError(f"Cannot use {self.folder / DATABASE}: {error}.") from error

    def create(self, metadata: dict[str, Any], code: dict[str, bytes]) -> None:
        self.suit_disk()
        self.sql.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
        with self.transaction():
            self.set_metadata(**metadata)
            self.sql.executemany("INSERT INTO code VALUES (?, ?)", code.items())
            self.mark_as_current()

    @property
    def version(self) -> int:
        return self.sql.execute("PRAGMA user_version").fetchone()[0]

    def mark_as_current(self) -> None:
        self.sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def suit_disk(self) -> None:
        """Pick the journal for the disk that the folder is on now."""
        self.sql.execute(f"PRAGMA journal_mode = {journal_mode(self.folder)}")

    def check_in_place(self) -> None:
        """Raise if the database has left its path, where another study may be by now."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat((self.folder / DATABASE).stat(), self._file_status):
                return
        raise TunevizError(f"The study in {self.folder} has been moved or deleted.")

    def check_version(self) -> None:
        if self.version > FORMAT_VERSION:
            raise TunevizError(
                f"The study in {self.folder} has format version {self.version}, and this tuneviz "
                f"reads up to {FORMAT_VERSION}. Upgrade tuneviz to open it."
            )
        if self.version < 1:
            raise TunevizError(f"{self.folder / DATABASE} is not a complete study database.")

    @contextmanager
    def transaction(self) -> Generator[None]:
        # Checkpoints are written and removed by their paths, always within a transaction.
        self.check_in_place()
        self.sql.execute("BEGIN IMMEDIATE")
        with self.sql:
            yield

    def metadata(self, name: str, default: Any = None) -> Any:
        row = self.sql.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else default

    def set_metadata(self, **metadata: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in metadata.items()]
        self.sql.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def code(self) -> dict[str, bytes]:
        """The user's code by role, still pickled."""
        return dict(self.sql.execute("SELECT role, pickle FROM code ORDER BY role"))

    def replace_code(self, code: Mapping[str, bytes]) -> None:
        with self.transaction():
            self.sql.executemany("REPLACE INTO code (role, pickle) VALUES (?, ?)", code.items())

    def events(self, kind: str | None = None) -> Iterator[Any]:
        query = "SELECT kind, body FROM events WHERE kind = coalesce(?, kind) ORDER BY event"
        return (from_json(*row) for row in self.sql.execute(query, [kind]))

    def segment(self, id: SegmentId) -> Any:
        query = "SELECT body FROM events WHERE kind = 'segment' AND json_extract(body, '$.id') = ?"
        (body,) = self.sql.execute(query, [f"[{id.trial},{id.segment}]"]).fetchone()
        return from_json("segment", body)

    def score(self, id: SegmentId) -> float:
        query = "SELECT body FROM results JOIN events USING (event) WHERE trial = ? AND segment = ?"
        return json.loads(self.sql.execute(query, id).fetchone()[0])["score"]

    def chosen(self) -> SegmentId | None:
        """The point of the front that the user has made the winner."""
        id = self.metadata("chosen")
        return SegmentId(*id) if id else None

    def add_event(self, event: Event) -> int | None:
        query = "INSERT INTO events (kind, body) VALUES (?, ?)"
        number = self.sql.execute(query, to_json(event)).lastrowid
        if isinstance(event, Segment) and event.changes:
            self.sql.execute("INSERT INTO mutated VALUES (?)", [number])
        return number

    def add_result(
        self, segment: Segment, result: Result, total_steps: int, seconds: float, device: str
    ) -> None:
        """Store the event, and beside it a row from which tables load without parsing events."""
        figures = {**result.metrics, **segment.notes}
        score, *others = (None,) if result.excess or not result.values else result.values
        figures |= {value_column(n): value for n, value in enumerate(others, 1)}
        if result.excess:
            figures["over_limit"] = result.excess
        names = [json.dumps(list(figures))]
        self.sql.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", names)
        (layout,) = self.sql.execute("SELECT layout FROM layouts WHERE names = ?", names).fetchone()
        row = [
            *(self.add_event(result), *segment.id, segment.end_steps),
            *(score, *(segment.parent or (None, None)), total_steps, seconds),
            *(result.error, segment.reason, device, json.dumps(segment.point)),
            *(layout, array("d", figures.values()).tobytes()),
        ]
        self.sql.execute(f"INSERT INTO results VALUES ({', '.join('?' * len(row))})", row)

    def post(self, command: Command) -> int | None:
        """Leave a command for the driver, and return the ticket for its answer."""
        query = "INSERT INTO inbox (kind, body) VALUES (?, ?)"
        return self.sql.execute(query, to_json(command)).lastrowid

    def unanswered(self) -> dict[int, Any]:
        query = "SELECT ticket, kind, body FROM inbox WHERE NOT answered ORDER BY ticket"
        return {ticket: from_json(kind, body) for ticket, kind, body in self.sql.execute(query)}

    def stopped_trials(self) -> list[int]:
        """Those that the user has stopped, whether or not the driver has heard yet."""
        query = "SELECT body FROM inbox WHERE kind = 'stop_trial' AND refusal IS NULL"
        return [json.loads(body)["trial"] for (body,) in self.sql.execute(query)]

    def answer(self, ticket: int, refusal: str | None) -> None:
        query = "UPDATE inbox SET answered = 1, refusal = ? WHERE ticket = ?"
        self.sql.execute(query, [refusal, ticket])

    def refusal(self, ticket: int | None) -> str | None:
        query = "SELECT refusal FROM inbox WHERE ticket = ?"
        return self.sql.execute(query, [ticket]).fetchone()[0]

    def add_record(self, kind: str, record: Any) -> None:
        query = "INSERT INTO records (kind, body) VALUES (?, ?)"
        self.sql.execute(query, [kind, json.dumps(record)])

    def records(self, kind: str) -> list[Any]:
        query = "SELECT body FROM records WHERE kind = ? ORDER BY record"
        return [json.loads(body) for (body,) in self.sql.execute(query, [kind])]
