"""A chart that is embedded once and then sent only the rows that change."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import traitlets

from tuneviz.views.bundle import vega_bundle
from tuneviz.views.theme import config
from tuneviz.widgets.components.subshell import SubshellWidget, script

if TYPE_CHECKING:
    import altair as alt

    from tuneviz.views.figure import Figure


class LiveChart(SubshellWidget):
    """Works offline, and follows the page's theme and width. Zoom and brushes outlive updates.

    Args:
        source: Returns what to draw. It is called only while the chart is on
            screen, when it appears and at each `refresh`.
    """

    _esm = script("live_chart.js")

    trial = traitlets.Int(None, allow_none=True).tag(sync=True)
    """The selected trial."""
    brushes = traitlets.Dict().tag(sync=True)
    """The range of each parameter named `brush...` that has one."""
    pictured = traitlets.Bool(False).tag(sync=True)
    """Whether the browser keeps `picture` up to date."""
    picture = traitlets.Bytes()
    """The chart as a PNG file."""
    clicked = traitlets.Dict()
    """The row behind the mark that was last clicked."""
    caption = traitlets.Unicode().tag(sync=True)

    def __init__(self, source: "Callable[[], Figure] | None" = None, **traits: Any) -> None:
        super().__init__(**traits)
        self._source = source
        self._viewers: set[str] = set()
        self._lock = threading.RLock()
        self._drawn: Figure | None = None
        self._spec = ""
        self._sent: dict[str, pd.Index] = {}
        self._version = 0
        self.on_msg(self._answer)

    def show(self, chart: "Figure | alt.TopLevelMixin") -> None:
        from tuneviz.views.figure import Figure

        figure = chart if isinstance(chart, Figure) else Figure.of(chart)
        self._source = lambda: figure
        self.refresh()

    def refresh(self, everything: bool = False) -> None:
        with self._lock:
            if self._source is None or not self._viewers:
                return
            figure = self._source()
            self.caption = figure.caption
            if figure != self._drawn:
                self._spec = figure.frame().to_json(validate=False, indent=None)
                self._drawn, everything = figure, True
            message: dict[str, Any] = {"kind": "update", "tables": {}}
            if everything:
                self._sent = {}
                message |= {
                    "spec": self._spec,
                    "configs": {"light": config(), "dark": config(True)},
                }
            for name, rows in figure.tables.items():
                if change := self._change(name, rows):
                    message["tables"][name] = change
            if everything or message["tables"]:
                self._version += 1
                self.send(message | {"version": self._version})

    def _change(self, name: str, rows: pd.DataFrame) -> dict[str, Any] | None:
        # A row is known by its contents, cut to the 53 bits that JavaScript's numbers hold.
        keys = pd.Index(pd.util.hash_pandas_object(rows, index=False).to_numpy() >> np.uint64(11))
        before = self._sent.get(name)
        is_new = ~keys.duplicated() if before is None else ~(keys.duplicated() | keys.isin(before))
        gone = [] if before is None else before[~before.isin(keys)].unique().tolist()
        self._sent[name] = keys
        if before is not None and not gone and not is_new.any():
            return None
        added = rows[is_new].set_axis(keys[is_new])
        return {"added": added.to_json(orient="split", double_precision=15), "gone": gone}

    def _answer(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        match message["kind"]:
            case "vega":
                self.send({"kind": "vega"}, [vega_bundle().encode()])
            case "watch":
                self._viewers.add(message["viewer"])
                self.refresh(everything=True)
            case "rest":
                self._viewers.discard(message["viewer"])
            case "click":
                self.clicked = message["row"] | {"click": self.clicked.get("click", 0) + 1}
            case "picture":
                self.picture = bytes(buffers[0])
