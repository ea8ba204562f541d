"""The outermost box of anything that tuneviz displays."""

from collections.abc import Iterable
from typing import Any

import ipywidgets
import traitlets
from IPython.display import DisplayHandle, display

from tuneviz.widgets.components.parts import walk
from tuneviz.widgets.components.subshell import STATIC, SubshellWidget, script

_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child .tv-picture):not(:has(.tv-page))"
    "{display: none}</style>"
)


class _Presence(SubshellWidget):
    """Brings the stylesheet, and knows whether any browser shows the page."""

    _esm = script("page.js")
    _css = (STATIC / "style.css").read_text(encoding="utf-8")

    viewers = traitlets.Set()

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(self._answer)

    def _answer(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        match message["kind"]:
            case "open":
                self.viewers = self.viewers | {message["viewer"]}
            case "close":
                self.viewers = self.viewers - {message["viewer"]}
            case "ping":
                self.send(message)


class Page(ipywidgets.VBox):
    """Styles its children, and leaves a picture in the notebook for when there is no kernel."""

    on_screen = traitlets.Bool(False)
    picture = traitlets.Unicode()
    """HTML, which the stylesheet hides for as long as the widgets are alive."""

    def __init__(self, children: Iterable[ipywidgets.Widget] = ()) -> None:
        self._presence = _Presence()
        self._pictures: list[DisplayHandle] = []
        super().__init__([self._presence, *children], _dom_classes=["tv-page"])
        traitlets.dlink((self._presence, "viewers"), (self, "on_screen"), bool)

    def answer_while_busy(self, *roots: ipywidgets.Widget) -> None:
        """Let the controls that are now in these boxes work while a cell runs."""
        passive = ipywidgets.HTML | SubshellWidget
        self._presence.register(
            widget
            for root in roots
            for widget in walk(root)
            if isinstance(widget, ipywidgets.Tab)
            or not isinstance(widget, passive | ipywidgets.Box)
        )

    def show_top(self) -> None:
        """Scroll back to the start of the page, if that is above the screen."""
        self._presence.send({"kind": "top"})

    def close(self) -> None:
        inside = list(walk(self))[1:]
        self.on_screen = False
        super().close()
        for widget in inside:
            widget.close()

    def __repr__(self) -> str:
        return f"<tuneviz {type(self).__name__}>"

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)
        self._pictures.append(display(self._picture_output(), raw=True, display_id=True))

    @traitlets.observe("picture")
    def _update_pictures(self, _: Any) -> None:
        for handle in self._pictures:
            handle.update(self._picture_output(), raw=True)

    def _picture_output(self) -> dict[str, str]:
        body = f"{self.picture}<p><i>Run the cell again to bring this to life.</i></p>"
        return {
            "text/html": f'{_HIDE_DEAD_WIDGET}<div class="tv-picture mathjax_ignore">{body}</div>'
        }
