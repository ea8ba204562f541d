import ast
import inspect
import typing
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

import tuneviz as tv

PUBLIC = {name: getattr(tv, name) for name in tv.__all__ if name != "__version__"}
INTERNAL = "trained_on", "check_bar_size", "own_assets", "with_inputs", "added", "of_account"
CALLABLES = {name: each for name, each in PUBLIC.items() if name != "TunevizError"} | {
    f"{cls.__name__}.{name}": method
    for cls in (tv.Experiment, tv.Study, tv.Agent, tv.Backtest, tv.Verdict)
    for name, method in inspect.getmembers(
        cls, lambda each: inspect.isroutine(each) and callable(each)
    )
    if not name.startswith("_") and name not in INTERNAL
}


@pytest.mark.parametrize("name", CALLABLES)
def test_help_gives_the_arguments_and_an_example(name):
    doc = CALLABLES[name].__doc__
    assert "Example: `" in doc
    if name in ("Agent", "Backtest", "Verdict"):  # which users are given, and never build
        return
    for argument in inspect.signature(CALLABLES[name]).parameters.values():
        assert argument.name in doc or argument.name == "self"
        if argument.kind is argument.VAR_KEYWORD:
            assert typing.get_origin(argument.annotation) is typing.Unpack


def test_editors_get_types_and_a_version():
    assert (Path(tv.__file__).parent / "py.typed").exists()
    assert tv.__version__ == version("tuneviz-rl")


def test_no_import_hides_from_the_linter_in_a_string():
    for file in Path(tv.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and "import_module" in ast.unparse(node.func):
                assert "tuneviz" not in ast.unparse(node), file


def test_experiments_are_equal_only_on_equal_data():
    bars = pd.DataFrame({"close": [1.0, 2.0]})
    assert tv.Experiment("a.csv") != tv.Experiment("b.csv")
    assert tv.Experiment(["a.csv"]) == tv.Experiment([Path("a.csv")])
    assert tv.Experiment(bars) == tv.Experiment(bars.copy()) != tv.Experiment(bars * 2)
    assert tv.Experiment("a.csv") != tv.Experiment(bars)
