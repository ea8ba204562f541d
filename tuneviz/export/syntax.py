"""Finding the source text of a live function or class, in a notebook cell or a file."""

import ast
import copy
import linecache
import symtable
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import attrs

from tuneviz.trust import notebook_cells

Node = ast.FunctionDef | ast.Lambda | ast.ClassDef


class NotExportableError(Exception):
    """Its text completes a sentence about the value, such as 'is a DataFrame'."""


@attrs.frozen
class Definition:
    node: Node
    file_text: str

    @property
    def text(self) -> str:
        """As written, with its comments, unless moving it to the margin could change a string."""
        node = self.node
        if isinstance(node, ast.Lambda) or node.col_offset:
            return ast.unparse(node)
        return "\n".join(self.file_text.split("\n")[_first_line(node) - 1 : node.end_lineno])

    def undecorated(self) -> "Definition":
        if not isinstance(self.node, ast.FunctionDef) or not self.node.decorator_list:
            return self
        bare = copy.copy(self.node)
        bare.decorator_list = []
        return Definition(bare, self.file_text)

    def outer_names(self) -> list[str]:
        """Return the names that it takes from outside itself."""
        top = symtable.symtable(ast.unparse(self.node), "<definition>", "exec")
        return list(dict.fromkeys(_outer_names(top)))


def function_definition(function: FunctionType) -> Definition:
    code = function.__code__
    text = _text_of(code)
    found = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _defines(node, code)
    ]
    if not found:
        raise NotExportableError("has no source text that can be found")
    # Of nested lambdas that hold all of the code, the walk meets the innermost last.
    return Definition(found[-1], text)


def class_definition(cls: type) -> Definition:
    """Python records where a function was written, but not a class; its methods tell."""
    codes = [method.__code__ for method in methods_of(cls)]
    for text in [_text_of(codes[0])] if codes else _texts_that_may_define(cls):
        found = [
            node
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.ClassDef)
            and node.name == cls.__name__
            and all(node.lineno <= code.co_firstlineno <= (node.end_lineno or 0) for code in codes)
        ]
        if found:
            return Definition(found[-1], text)
    raise NotExportableError("has no source text that can be found")


def methods_of(cls: type) -> list[FunctionType]:
    """Return the functions written in the class's body, and none that was generated."""
    return [
        function
        for function in map(bare_function, vars(cls).values())
        if isinstance(function, FunctionType)
        and function.__code__.co_qualname.startswith(f"{cls.__qualname__}.")
        and function.__name__ != "__annotate__"
    ]


def bare_function(value: Any) -> Any:
    """Return what is inside a property or a decorator's wrapper."""
    inner = value.fget if isinstance(value, property) else value
    for _ in range(20):
        inner = getattr(inner, "__wrapped__", inner)
    return inner


def _text_of(code: CodeType) -> str:
    text = "".join(linecache.getlines(code.co_filename))
    if not text:
        raise NotExportableError("has no source text; define it in a notebook cell or a file")
    if code.co_filename not in notebook_cells():
        compiled = compile(text, code.co_filename, "exec", dont_inherit=True)
        if code not in _nested_codes(compiled):
            raise NotExportableError(
                f"differs from {code.co_filename}, edited since it was imported"
            )
    return text


def _texts_that_may_define(cls: type) -> list[str]:
    if file := getattr(sys.modules.get(cls.__module__), "__file__", None):
        return ["".join(linecache.getlines(file))]
    latest_first = map("".join, reversed(notebook_cells().values()))
    return [text for text in latest_first if f"class {cls.__name__}" in text]


def _nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_codes(constant)


def _first_line(node: ast.FunctionDef | ast.ClassDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _defines(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        return (node.name, _first_line(node)) == (code.co_name, code.co_firstlineno)
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # Lambdas can share a line, so go by the columns of their instructions.
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return all(
        start < (line, column or 0) and (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and end_column
    )


def _outer_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        # A class body can read an outer name and then assign its own, as in `SIZE = SIZE`.
        is_outer = symbol.is_global() or (table.get_type() == "class" and symbol.is_local())
        if is_outer and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _outer_names(child)
