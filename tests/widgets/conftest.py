import ipywidgets
import pytest

from tuneviz.widgets.components.parts import is_shown


def shown(widget):
    """Yield the widgets that a person could see."""
    if is_shown(widget):
        yield widget
        for child in getattr(widget, "children", ()):
            yield from shown(child)


class User:
    """Works a widget through its labelled controls, as a browser would."""

    def __init__(self, root):
        self.root = root

    def control(self, label):
        return next(w for w in shown(self.root) if getattr(w, "description", None) == label)

    def has(self, label):
        return any(getattr(w, "description", None) == label for w in shown(self.root))

    def enter(self, label, value):
        self.control(label).value = value

    def press(self, label):
        self.control(label).click()

    def row(self, name):
        return User(next(w for w in shown(self.root) if getattr(w, "name", None) == name))

    @property
    def html(self):
        return "\n".join(w.value for w in shown(self.root) if isinstance(w, ipywidgets.HTML))


@pytest.fixture
def use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tuneviz.study.process.launch.launch", lambda *_: None)
    roots = []
    yield lambda root: roots.append(root) or User(root)
    for root in roots:
        root.close()
