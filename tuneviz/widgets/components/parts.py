"""Small widgets that every page is made of. Their looks are in static/style.css."""

import html
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ipywidgets
from ipywidgets import Widget

from tuneviz.errors import TunevizError
from tuneviz.widgets.components.paths import from_here

ENDLESS_BAR = '<div class="tv-bar tv-starting" role="progressbar"><div></div></div>'
"""For work whose length is not known."""

_blanks: dict[type, Widget] = {}


def plain[W: ipywidgets.DOMWidget](kind: type[W], classes: str) -> dict[str, Any]:
    """Return arguments that style a widget by CSS classes alone.

    Each widget would otherwise bring a layout and a style, and so take three times as long to draw.
    """
    arguments: dict[str, Any] = {"_dom_classes": classes.split()}
    for trait in "layout", "style":
        if hasattr(kind, trait):
            helper = getattr(kind, trait).klass
            if helper not in _blanks or _blanks[helper].comm is None:
                _blanks[helper] = helper()
            arguments[trait] = _blanks[helper]
    return arguments


def make[W: ipywidgets.DOMWidget](kind: type[W], classes: str = "", **traits: Any) -> W:
    return kind(**plain(kind, classes), **traits)


def as_html(text: str) -> str:
    """Return the text with nothing live in it, and `names` set as code."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))


def as_label(text: str) -> str:
    """Return the text for a control's `description`, where MathJax would read these marks."""
    return re.sub(r"[$\\]", " ", text)


class Note(ipywidgets.HTML):
    """A line of text, which takes no room while it is empty."""

    def __init__(self, text: str = "", classes: str = "") -> None:
        super().__init__(**plain(ipywidgets.HTML, f"tv-note {classes}"))
        self.say(text)

    def say(self, text: str) -> None:
        self.value = text and f'<p role="status">{as_html(text)}</p>'

    def wait(self, text: str) -> None:
        """Say what is being done, above a moving bar."""
        self.value = f'<p role="status">{as_html(text)}</p>{ENDLESS_BAR}'

    def offer(self, file: Path, before: str, after: str = "") -> None:
        """Say something about a file, with a link to it if Jupyter can serve it."""
        name = html.escape(str(near := from_here(file.absolute())))
        link = f'<a href="#" data-tv-file="{name}">{name}</a>'
        shown = f"<code>{name}</code>" if near.is_absolute() or file.is_dir() else link
        self.value = f'<p role="status">{as_html(before)} {shown}. {as_html(after)}</p>'

    def warn(self, text: str) -> None:
        self.value = text and f'<p role="alert" class="tv-problem">{as_html(text)}</p>'

    @contextmanager
    def reporting(self) -> Generator[None]:
        """Show what goes wrong here; an error raised in a handler would only reach a log."""
        self.say("")
        try:
            yield
        except TunevizError as error:
            self.warn(str(error))
        except Exception as error:
            self.warn(f"{type(error).__name__}: {error}")
            raise


def button(
    label: str, action: Callable[[], object], classes: str = "", **traits: Any
) -> ipywidgets.Button:
    """Until its action ends, the button turns a wheel and takes no further click."""
    made = make(ipywidgets.Button, classes, description=label, **traits)

    def act(_: Widget) -> None:
        made.add_class("tv-busy")
        try:
            action()
        finally:
            made.remove_class("tv-busy")

    made.on_click(act)
    return made


def on_edit(control: Widget, action: Callable[[], object]) -> None:
    control.observe(lambda _: action(), "value")


def row(*children: Widget, classes: str = "") -> ipywidgets.Box:
    return make(ipywidgets.Box, f"tv-row {classes}", children=children)


def column(*children: Widget, classes: str = "") -> ipywidgets.Box:
    return make(ipywidgets.Box, f"tv-column {classes}", children=children)


def heading(title: str, hint: str = "") -> ipywidgets.HTML:
    text = f'<span role="heading" aria-level="3">{as_html(title)}</span>'
    text += f" <small>{as_html(hint)}</small>"
    return make(ipywidgets.HTML, "tv-heading", value=text)


def card(title: str, *children: Widget, hint: str = "", classes: str = "") -> ipywidgets.Box:
    return column(heading(title, hint), *children, classes=f"tv-card {classes}")


def tabs(pages: Mapping[str, Widget], classes: str = "") -> ipywidgets.Tab:
    return make(
        ipywidgets.Tab, f"tv-tabs {classes}", children=list(pages.values()), titles=list(pages)
    )


def set_class(widget: ipywidgets.DOMWidget, name: str, wanted: bool) -> None:
    (widget.add_class if wanted else widget.remove_class)(name)


def show_if(wanted: object, *widgets: ipywidgets.DOMWidget) -> None:
    for widget in widgets:
        set_class(widget, "tv-hidden", not wanted)


def is_shown(widget: ipywidgets.DOMWidget) -> bool:
    return "tv-hidden" not in widget._dom_classes


def walk(widget: Widget) -> Iterator[Widget]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from walk(child)


def close_tree(widget: Widget) -> None:
    """Close a box and what is in it, which ipywidgets would keep for ever."""
    for each in list(walk(widget)):
        each.close()


def replace_children(box: ipywidgets.Box, *children: Widget) -> None:
    old, box.children = box.children, children
    for child in old:
        close_tree(child)
