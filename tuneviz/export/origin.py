"""What an export needs that is known only where and when the experiment is built."""

import ast
import os
from pathlib import Path
from typing import Any

import tuneviz
from tuneviz.export.collector import SourceCollector
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import user_code


def origin_of(experiment: ExperimentSpec) -> dict[str, Any]:
    """Return, as plain data, the data's absolute paths and the source of the user's code.

    A study starts even if its code cannot be exported. The reason is then returned as `problem`,
    beside as much of the source as there is.
    """
    code = user_code(experiment)
    collector = SourceCollector(
        {"tv": tuneviz, "Path": Path, "experiment": object(), "study": object()}
    )
    arguments = {role: _argument(collector, role, value) for role, value in code.items()}
    return {
        "data": _absolute(experiment.data),
        "imports": collector.imports,
        "statements": collector.statements,
        "arguments": arguments,
    } | ({"problem": collector.problems[0]} if collector.problems else {})


def is_same_code(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Compare two origins by what their code does, and not by its layout or its comments."""
    return _meaning(one) == _meaning(other)


def _meaning(origin: dict[str, Any]) -> tuple[set[str], dict[str, str]]:
    return (
        set(map(_normalised, [*origin["imports"], *origin["statements"]])),
        {role: _normalised(text) for role, text in origin["arguments"].items()},
    )


def _normalised(source: str) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


def _absolute(data: Any) -> Any:
    if isinstance(data, dict):
        by_symbol = {str(symbol): _absolute(each) for symbol, each in data.items()}
        return None if None in by_symbol.values() else by_symbol
    if isinstance(data, str) and data.startswith("sample:"):
        return data
    if isinstance(data, str | os.PathLike):
        return str(Path(data).expanduser().absolute())
    if isinstance(data, list | tuple) and all(isinstance(n, str | os.PathLike) for n in data):
        return [str(_absolute(name)) for name in data]
    return None


def _argument(collector: SourceCollector, role: str, value: Any) -> str:
    if role in ("features", "metrics"):
        what = f"The {role.removesuffix('s')}"
        entries = [f"{n!r}: {collector.collect(f'{what} `{n}`', f)}" for n, f in value.items()]
        return f"{{{', '.join(entries)}}}"
    if role == "constraints":
        return f"[{', '.join(collector.collect('A constraint', each) for each in value)}]"
    return collector.collect(f"`{role}`", value)
