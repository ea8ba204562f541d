"""A table of text."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import traitlets

from tuneviz.widgets.components.subshell import SubshellWidget, script


class DataTable(SubshellWidget):
    """If the rows are indexed by `trial`, choosing one selects that trial."""

    _esm = script("table.js")

    label = traitlets.Unicode().tag(sync=True)
    """Its name for screen readers."""
    contents = traitlets.Dict().tag(sync=True)
    trial = traitlets.Int(None, allow_none=True).tag(sync=True)

    def show(self, rows: pd.DataFrame, empty: str = "", colours: Sequence[str] = ()) -> None:
        """Show the rows, or the `empty` text if there are none. Trials need their `colours`."""
        columns = [str(column) for column in rows.columns]
        shown: list[dict[str, Any]] = [{"cells": list(map(str, row))} for row in rows.to_numpy()]
        if rows.index.name == "trial":
            columns.insert(0, "Trial")
            for row, trial, colour in zip(shown, map(int, rows.index), colours, strict=True):
                row |= {"trial": trial, "colour": colour}
        self.contents = {"columns": columns, "rows": shown, "empty": empty}
