"""The user's live functions and classes as source text, with everything that they use.

It follows values, as a pickle does, and not the notebook's history: a constant is written with
the value that it has now, whichever cell set it.
"""

import ast
import builtins
import dataclasses
import itertools
import os
import sys
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAliasType

from tuneviz import trust
from tuneviz.environ import REFERENCE, PrivateValues
from tuneviz.export.staleness import check_current
from tuneviz.export.syntax import (
    Definition,
    NotExportableError,
    bare_function,
    class_definition,
    function_definition,
    methods_of,
)
from tuneviz.export.values import data_source
from tuneviz.study.spec.file import AbsentCode


class SourceCollector:
    """Collects the statements after which its expressions give the same values again."""

    def __init__(self, reserved: Mapping[str, Any]) -> None:
        self.imports: list[str] = []
        self.statements: list[str] = []
        self.problems: list[str] = []
        """Why they would not, if anything had to be left out."""
        self._context: list[str] = []
        self._bound = dict(reserved)
        self._defined: dict[int, str] = {}
        self._factories: dict[str, str] = {}

    def collect(self, what: str, value: Any) -> str:
        """Return an expression for the value, which a problem will call `what`."""
        with self._noting_problems(what):
            if value is None or isinstance(value, AbsentCode):
                raise NotExportableError("is in a study, not in this process; use `study.export`")
            return self.expression(value)
        return "..."

    def expression(self, value: Any) -> str:
        if isinstance(value, str | bytes | Path) and (lookup := self._from_environment(value)):
            return lookup
        if isinstance(value, ModuleType):
            name = self._free_name(value.__name__.rpartition(".")[2], value)
        elif place := _import_place(value):
            if place[0] == "builtins":
                return place[1]
            name = self._free_name(place[1], value)
        elif isinstance(value, partial):
            return self._call(partial, value.func, *value.args, **value.keywords)
        elif isinstance(value, type) or isinstance(bare_function(value), FunctionType):
            return self._defined.get(id(value)) or self._define(value)
        elif dataclasses.is_dataclass(value):
            return self._call(type(value), **_dataclass_arguments(value))
        else:
            return data_source(value, self.expression)
        self._bind(name, value)
        return name

    @contextmanager
    def _noting_problems(self, words: str) -> Generator[None]:
        """The block may fail without ending the collection; `words` lead up to its reason."""
        self._context.append(words)
        try:
            yield
        except Exception as error:
            is_foreseen = isinstance(error, NotExportableError)
            reason = str(error) if is_foreseen else f"cannot be read back ({error!r})"
            self.problems.append(
                self._private.hide(" ".join(filter(None, [*self._context, reason])))
            )
        self._context.pop()

    @cached_property
    def _private(self) -> PrivateValues:
        return trust.private_values()

    def _from_environment(self, value: str | bytes | Path) -> str | None:
        """Spell a text that holds an environment variable's value as a lookup of that variable."""
        if (hidden := self._private.hide(text := os.fsdecode(value))) == text:
            return None
        module, (first, *rest) = self.expression(os), REFERENCE.split(hidden)
        terms = [repr(first)]
        for name, piece, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            terms += [f"{module}.environ[{name!r}]{piece or ''}", repr(after)]
        source = " + ".join(term for term in terms if term != "''")
        if isinstance(value, str):
            return source
        return f"{module}.fsencode({source})" if isinstance(value, bytes) else f"Path({source})"

    def _call(self, function: Any, /, *values: Any, **named: Any) -> str:
        arguments = [self.expression(value) for value in values]
        arguments += [f"{name}={self.expression(value)}" for name, value in named.items()]
        return f"{self.expression(function)}({', '.join(arguments)})"

    def _free_name(self, wanted: str, value: Any) -> str:
        known = (name for name, bound in self._bound.items() if bound is value)
        numbered = (f"{wanted}_{n}" for n in itertools.count(2))
        candidates = itertools.chain(known, [wanted], numbered)
        return next(name for name in candidates if self._bound.get(name, value) is value)

    def _bind(self, name: str, value: Any) -> None:
        if name in self._bound:
            if self._bound[name] is not value:
                raise NotExportableError("has a name that the script needs for something else")
            return
        self._bound[name] = value
        if isinstance(value, ModuleType):
            self._import_module(name, value)
        elif place := _import_place(value):
            self.imports.append(f"from {place[0]} import {place[1]}" + _alias(place[1], name))
        elif (text := self.expression(value)) != name:
            self.statements.append(f"{name} = {text}")

    def _import_module(self, name: str, module: ModuleType) -> None:
        if _is_own(module.__name__):
            raise NotExportableError("is a module of your own; use `from MODULE import NAME`")
        self.imports.append(f"import {module.__name__}" + _alias(module.__name__, name))

    def _define(self, value: Any) -> str:
        defined, definition, outer, captured = _inspect(value)
        node = definition.node
        own_name = getattr(node, "name", None)
        if captured.get(own_name or "") is value:
            del captured[own_name or ""]
        is_plain = own_name and not captured and self._bound.setdefault(own_name, value) is value
        if own_name and is_plain:
            self._defined[id(value)] = own_name
        for name in definition.outer_names():
            # IPython puts a wrapper of its own around `open`.
            is_builtin = bare_function(outer.get(name)) is getattr(builtins, name, node)
            is_local = name in captured or (name == own_name and not is_plain)
            # Annotations are not evaluated, so a `type` statement can stay behind.
            is_alias = isinstance(outer.get(name), TypeAliasType)
            if name in outer and not (is_builtin or is_local or is_alias):
                with self._noting_problems(f"uses `{name}`, which"):
                    self._bind(name, outer[name])
        with self._noting_problems(""):
            self._collect_imports(node, outer)
            check_current(defined, node, {**outer, **captured})
        if own_name and is_plain:
            self.statements.append(definition.text)
            return own_name
        if not own_name and not captured:
            return definition.text
        return self._factory_call(definition, captured)

    def _factory_call(self, definition: Definition, captured: dict[str, Any]) -> str:
        """Code that holds variables of its own, as a closure does, gets a function to make it."""
        arguments = []
        for name, value in captured.items():
            with self._noting_problems(f"uses `{name}`, which"):
                arguments.append(f"{name}={self.expression(value)}")
        node = definition.node
        factory = ast.parse(f"def make({', '.join(captured)}): pass").body[0]
        assert isinstance(factory, ast.FunctionDef)
        if isinstance(node, ast.Lambda):
            factory.body = [ast.Return(node)]
        else:
            factory.body = [node, ast.Return(ast.Name(node.name))]
        if (key := ast.unparse(factory)) not in self._factories:
            factory.name = self._free_name(f"make_{getattr(node, 'name', 'function')}", factory)
            self._bound[factory.name] = factory
            self._factories[key] = factory.name
            self.statements.append(ast.unparse(factory))
        return f"{self._factories[key]}({', '.join(arguments)})"

    def _collect_imports(self, node: ast.AST, outer: Mapping[str, Any]) -> None:
        for part in ast.walk(node):
            if isinstance(part, ast.Attribute):
                # `scipy.signal.lfilter` may rest on an `import scipy.signal`.
                path = ast.unparse(part)
                top = path.partition(".")[0]
                if path in sys.modules and outer.get(top) is sys.modules.get(top):
                    self.imports.append(f"import {path}")
            elif isinstance(part, ast.Import | ast.ImportFrom):
                names = [part.module or ""] if isinstance(part, ast.ImportFrom) else part.names
                modules = [str(getattr(each, "name", each)) for each in names]
                if getattr(part, "level", 0) or any(map(_is_own, modules)):
                    raise NotExportableError(
                        f"runs `{ast.unparse(part)}`, a module of your own; "
                        "import the names that it needs outside it"
                    )


def _inspect(value: Any) -> tuple[Any, Definition, Mapping[str, Any], dict[str, Any]]:
    """Return what a definition made, that definition, its globals, and its other variables."""
    if isinstance(value, type):
        definition, functions = class_definition(value), methods_of(value)
        outer = functions[0].__globals__ if functions else vars(sys.modules[value.__module__])
        assert isinstance(definition.node, ast.ClassDef)
        evaluated = list(zip(definition.node.bases, value.__bases__, strict=False))
    else:
        function = bare_function(value)
        definition = function_definition(function)
        if function is value or not getattr(definition.node, "decorator_list", None):
            if not isinstance(value, FunctionType):
                raise NotExportableError(f"is wrapped in a {type(value).__name__}; use it with @")
            function, definition = value, function_definition(value).undecorated()
        outer, functions = function.__globals__, [function]
        assert not isinstance(definition.node, ast.ClassDef)
        defaults = definition.node.args.defaults
        evaluated = list(zip(defaults, function.__defaults__ or (), strict=False))
    # A default, as in `lambda bars, n=n:`, keeps the value that its variable had at the time.
    captured = {
        node.id: then
        for node, then in evaluated
        if isinstance(node, ast.Name)
        and outer.get(node.id, getattr(builtins, node.id, node)) is not then
    }
    for function in functions:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        captured |= {name: cell.cell_contents for name, cell in cells if name != "__class__"}
    return value if isinstance(value, type) else function, definition, outer, captured


def _dataclass_arguments(value: Any) -> dict[str, Any]:
    if hasattr(value, "__post_init__"):
        raise NotExportableError(
            f"is a {type(value).__name__}, which changes itself as it is built"
        )
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _import_place(value: Any) -> tuple[str, str] | None:
    """Return the shortest module of an installed package that offers the value, and its name."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or _is_own(module):
        return None
    parts = module.split(".")
    homes = [".".join(parts[:n]).lstrip("_") for n in range(1, len(parts) + 1)] + [module]
    found = (home for home in homes if getattr(sys.modules.get(home), name, None) is value)
    return next(((home, name) for home in found), None)


def _is_own(name: str) -> bool:
    top = name.partition(".")[0]
    if (module := sys.modules.get(name) or sys.modules.get(top)) is None:
        # Not yet imported, so judge a stand-in that has the same file.
        module = ModuleType(top)
        module.__file__ = getattr(find_spec(top), "origin", None)
    return name == "__main__" or trust.is_own_module(module.__name__, module)


def _alias(name: str, bound_as: str) -> str:
    return "" if name == bound_as else f" as {bound_as}"
