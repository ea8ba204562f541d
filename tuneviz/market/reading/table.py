"""Named columns of raw cells, which remember where each row came from."""

import json
import re
from collections import Counter
from functools import cached_property
from statistics import mode

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from tuneviz.errors import TunevizError
from tuneviz.market.reading.advice import AmbiguityError, FixableError, are_too_many
from tuneviz.market.reading.cells import kind_of
from tuneviz.market.reading.names import meaning_of
from tuneviz.settings.reading import ReadingOptions

SAMPLE_ROWS = 1000


@attrs.define(slots=False)
class RawTable:
    """The cells under a header. Reading fills in the fields from `found` on."""

    source: str
    options: ReadingOptions
    names: list[str]
    columns: list[pa.ChunkedArray]
    # Where each row stands in the source, counting from 1.
    lines: np.ndarray
    row_word: str = "line"
    # The other level of a two-level header, which is usually each column's symbol.
    groups: list[str] = attrs.Factory(list)
    # How many fields each line had, if they differ.
    n_fields: np.ndarray | None = None
    # The offsets from UTC of columns whose type has a time zone.
    offsets: dict[int, np.ndarray] = attrs.Factory(dict)
    # In place of cells, bars that are in the form that `read_bars` returns.
    clean: pd.DataFrame | None = None
    # The column of each meaning, and whether the prices had no known names to go by.
    found: dict[str, int] = attrs.Factory(dict)
    by_position: bool = False
    symbols: list[str] = attrs.Factory(list)
    date_order: str | None = None
    n_bad_rows: int = 0
    repairs: list[str] = attrs.Factory(list)
    kept: np.ndarray = attrs.Factory(lambda self: np.ones(len(self.lines), bool), takes_self=True)

    def part(
        self, rows: np.ndarray | None = None, names: dict[int, str] | None = None
    ) -> "RawTable":
        """Return an unread table of these rows, or of these columns under these names."""
        picked = slice(None) if rows is None else rows
        kept = dict(enumerate(self.names)) if names is None else names
        n_fields = None if self.n_fields is None else self.n_fields[picked]
        if n_fields is not None and names is not None:
            # A short line lacks the last columns, and a long one is as wrong for every part.
            surplus = np.maximum(n_fields - len(self.names), 0)
            n_fields = np.searchsorted(list(names), n_fields) + surplus
        return RawTable(
            self.source,
            self.options,
            list(kept.values()),
            [self.columns[c] if rows is None else self.columns[c].take(rows) for c in kept],
            self.lines[picked],
            self.row_word,
            self.groups if names is None else [],
            n_fields,
            {place: self.offsets[c][picked] for place, c in enumerate(kept) if c in self.offsets},
            self.clean,
            repairs=list(self.repairs),
            kept=self.kept[picked].copy(),
        )

    @cached_property
    def samples(self) -> list[list[str]]:
        """The filled cells of each column, as text, in rows drawn from the whole table."""
        n_rows, rng = len(self.lines), np.random.default_rng(0)
        rows = np.sort(rng.choice(n_rows, min(n_rows, SAMPLE_ROWS), replace=False))
        drawn = (column.take(rows).cast(pa.string()).drop_null() for column in self.columns)
        return [[cell.strip() for cell in cells.to_pylist() if cell.strip()] for cells in drawn]

    @cached_property
    def kinds(self) -> list[str]:
        """What most cells of each column look like."""
        kinds = (map(kind_of, cells[:: len(cells) // 50 + 1]) for cells in self.samples)
        return [mode([kind for kind in each if kind != "missing"] or ["missing"]) for each in kinds]

    @cached_property
    def meanings(self) -> list[str | None]:
        return list(map(meaning_of, self.names))

    def mostly(self, column: int, pattern: str) -> bool:
        cells = self.samples[column]
        return 2 * len(list(filter(re.compile(pattern).fullmatch, cells))) > len(cells)

    def label(self, column: int) -> str:
        return f"`{self.names[column]}`" if self.names[column] else f"column {column}"

    def suggest(self, problem: str, advice: str, columns: dict[str, int]) -> FixableError:
        """Offer a `columns` argument, with positions where names would not be enough."""
        counts = Counter(self.names)
        names = {i: n for i, n in enumerate(self.names) if n and counts[n] == 1}
        fix = dict(self.options.columns) | {key: names.get(i, i) for key, i in columns.items()}
        spelled = json.dumps(fix, ensure_ascii=False, default=str).replace(": null", ": None")
        advice += f" `columns={spelled}`."
        return FixableError(f"{self.source}: {problem}", advice, columns=fix)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.row_word} {self.lines[row]}"

    def quote(self, column: int, row: int) -> str:
        return f"{self.label(column)} holds {str(self.columns[column][row].as_py() or '')[:60]!r}"

    def note(self, rows: np.ndarray, repair: str) -> None:
        """List a repair of the kept rows in a mask; `{}` in the text stands for those rows."""
        if count := int((rows := rows & self.kept).sum()):
            first = f"{self.row_word} {self.lines[rows.argmax()]}"
            which = first if count == 1 else f"{count:,} {self.row_word}s (first: {first})"
            self.repairs.append(repair.replace("{}", which, 1))

    def drop(self, rows: np.ndarray, reason: str) -> None:
        self.note(rows, f"left out {{}} with {reason}")
        self.kept &= ~rows

    def refuse(self, rows: np.ndarray, reason: str, *meanings: str) -> None:
        """Raise for the first of the rows in a mask, unless the user asked to drop bad rows."""
        if not (n_bad := int((rows := rows & self.kept).sum())):
            return
        row, n_rows = int(rows.argmax()), int(self.kept.sum()) + self.n_bad_rows
        self.n_bad_rows += n_bad
        cells = [self.quote(self.found[each], row) for each in meanings if each in self.found]
        if not meanings and self.n_fields is not None:
            cells = [f"{self.n_fields[row]} instead of {len(self.names)}"]
        more = f" (and {n_bad - 1:,} more)" if n_bad > 1 else ""
        problem = f"{self.place(row)}{more} has {reason}: {', '.join(cells)}."
        if are_too_many(self.n_bad_rows, n_rows):
            share = f"{self.n_bad_rows:,} of {n_rows:,}"
            raise TunevizError(f"{problem} Bad rows are {share}, too many to leave out.")
        if not self.options.drop_bad_rows:
            advice = "Correct it, or pass `drop_bad_rows=True` to leave out such rows."
            raise FixableError(problem, advice, drop_bad_rows=True)
        self.drop(rows, reason)


def choose(source: str, option: str, choices: list[str], wanted: str | None) -> str:
    """Return the only symbol or sheet, or the wanted one as the source spells it."""
    if wanted in choices:
        return wanted
    matches = [c for c in choices if wanted is None or c.casefold() == wanted.casefold()]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(choices[:8]) + (f" and {len(choices) - 8:,} more" if choices[8:] else "")
    if wanted is not None:
        raise TunevizError(f"{source} has no {option} `{wanted}`; it has {listed or 'none'}.")
    raise AmbiguityError(
        f'{source} holds several {option}s: {listed}. Choose one, as in `{option}="{choices[0]}"`.'
        + (' For a basket, pass `symbols="all"` or a list.' if option == "symbol" else "")
    )
