"""cloudpickle, taught to carry a user's backtrader classes, and to leave their secrets behind."""

import pickle
from annotationlib import Format, get_annotations
from typing import IO, Any

import cloudpickle

from tuneviz.environ import PrivateValues, reveal

_DECLARED = "params", "plotinfo", "plotlines", "linealias"


class Pickler(cloudpickle.Pickler):
    def __init__(self, file: IO[bytes], private: PrivateValues) -> None:
        super().__init__(file)
        self._private = private

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in (str, bytes) and (hidden := self._private.hide(obj)) != obj:
            return hidden
        return None

    def reducer_override(self, obj: Any) -> Any:
        """backtrader's metaclass must be told a class's params and lines as it builds the class."""
        try:
            by_value = super().reducer_override(obj)
        except NameError:
            # cloudpickle evaluates annotations, which may name what is imported only for types.
            annotate = obj.__annotate__
            obj.__annotations__ = get_annotations(obj, format=Format.STRING)
            by_value = super().reducer_override(obj)
            obj.__annotate__ = annotate
        if by_value is NotImplemented or not isinstance(obj, type):
            return by_value
        if not _is_backtraders(obj):
            return _untracked(*by_value)
        # backtrader looks each class's module up, and the user's own is not there to be found.
        declared: dict[str, Any] = {"__module__": "__main__"}
        for name in _DECLARED:
            if hasattr(obj, name):
                declared[name] = tuple(getattr(obj, name)._getitems())
        if hasattr(obj, "lines"):
            declared |= {"lines": obj.lines.getlinealiases(), "linesoverride": True}
        derived = {*declared, "alias", "aliased", "__annotate_func__", "__dict__", "__weakref__"}
        members = {name: value for name, value in vars(obj).items() if name not in derived}
        # Members come second, since a method that calls super() refers to its class.
        return type(obj), (obj.__name__, obj.__bases__, declared), (None, members)


class Unpickler(pickle.Unpickler):
    def persistent_load(self, hidden: Any) -> Any:
        return reveal(hidden)

    def find_class(self, module: str, name: str) -> Any:
        """A pickle names a public class or function by its module, which may since have moved."""
        is_public = module.startswith("tuneviz.") and name in super().find_class(
            "tuneviz", "__all__"
        )
        return super().find_class("tuneviz" if is_public else module, name)


def _untracked(make: Any, arguments: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
    """Drop the id by which cloudpickle would find the user's live class, and overwrite it."""
    if make.__name__.startswith("_make_skeleton"):
        arguments = (*arguments[:-2], None, arguments[-1])
    return make, arguments, *rest


def _is_backtraders(kind: type) -> bool:
    return any(base.__module__ == "backtrader.metabase" for base in type.mro(type(kind)))
