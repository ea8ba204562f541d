"""Code from notebook cells survives export, or the error names what does not."""

import runpy
import subprocess
import sys
from textwrap import dedent
from types import ModuleType
from unittest import mock

import attrs
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import tuneviz as tv
from tuneviz.export.origin import is_same_code, origin_of

PRELUDE = """
import numpy as np
import tuneviz as tv
from tuneviz.market.samples import trends
"""


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Run cells, separated by `---`, in IPython; return the experiment on their `features`."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.syspath_prepend(tmp_path)
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))

    def notebook(cells):
        last = "experiment = tv.Experiment(trends(300), features=features)"
        for cell in PRELUDE, *dedent(cells).split("---\n"), last:
            shell.run_cell(cell, store_history=True).raise_error()
        return shell.user_ns["experiment"]

    return notebook


CARRIED = {
    "constants as they are now, helpers and imports": """
        from math import sqrt
        WINDOW, unused = 3, open
        WEIGHTS = {"a": (1, float("inf")), "b": np.arange(3, dtype="float32")}
        ---
        %pwd
        def returns(bars):
            assert open
            return np.log(bars["close"]).diff()
        def volatility(bars):
            return returns(bars).rolling(WINDOW).std() * sqrt(WEIGHTS["b"][2])
        ---
        WINDOW = 7
        features = [volatility, "volume"]
    """,
    "lambdas on one line": """
        features = {"a": lambda b: b.close, "b": lambda b: b.open.map(lambda x: -x)}
    """,
    "defaults and closures made in a loop": """
        def momentum(n):
            def feature(bars):
                return bars.close.diff(n)
            return feature
        features = {}
        for n in 2, 5:
            features[f"m{n}"] = momentum(n)
            features[f"d{n}"] = lambda bars, n=n: bars.open.diff(n)
    """,
    "two functions of one name": """
        def f(bars): return bars.close
        first = f
        ---
        def f(bars): return bars.open + first(bars)
        features = {"new": f, "old": first}
    """,
    "decorators and recursion": """
        import functools
        @functools.cache
        def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        def negated(function):
            @functools.wraps(function)
            def wrapper(bars): return -function(bars)
            return wrapper
        @negated
        def lagged(bars): return bars.close.shift(fibonacci(5))
        def plain(bars): return bars.open
        features = {"a": lagged, "b": negated(plain)}
    """,
    "indicators": """
        import backtrader as bt
        from functools import partial
        class Spread(bt.Indicator):
            lines = ("spread",)
            params = (("period", 4),)
            def __init__(self):
                self.lines.spread = self.data.high - bt.ind.SMA(period=self.p.period)
        ---
        class Wide(Spread):
            params = (("period", 9),)
        features = [Wide, bt.ind.RSI, partial(bt.ind.EMA, period=5)]
    """,
    "dataclasses, times and submodules": """
        import dataclasses, pandas as pd, scipy.signal
        START = pd.Timestamp("2020-01-06 01:00")
        @dataclasses.dataclass
        class Smooth:
            decay: float = 0.5
            def __call__(self, bars):
                smooth = scipy.signal.lfilter([1], [1, -self.decay], bars.close)
                return smooth * (bars.index > START)
        features = {"smooth": Smooth(0.25)}
    """,
    "annotations that are never evaluated, and type parameters": """
        import backtrader as bt
        type Bars = dict[str, float]
        def first[T](items: list[T]) -> T: return items[0]
        class Lagged(bt.Indicator):
            lines = ("lagged",)
            lag: int = 2
            later: NotYetDefined
            def __init__(self) -> None: self.lines.lagged = self.data.close(-self.lag)
        def opening(bars: Bars) -> NotYetDefined: return first([bars.open])
        features = [Lagged, opening]
    """,
    "enums and attributes that build on others": """
        import enum
        class Side(enum.Enum):
            LONG = 1
            SHORT = -LONG
        class Lags:
            base = 2
            all = [2 * n for n in range(base)]
            def last(self, n=base): return self.all[-1] + n
        features = {"f": lambda bars: bars.close.shift(Lags().last()) * Side.SHORT.value}
    """,
    "a module beside the notebook": """
        open(f"{__import__('sys').path[0]}/my_features.py", "w").write(
            "LAG = 4\\ndef lagged(bars):\\n    return bars.close.shift(LAG)\\n")
        import my_features
        features = [my_features.lagged]
    """,
}


@pytest.mark.parametrize("cells", CARRIED.values(), ids=CARRIED)
def test_the_script_computes_the_same_features(notebook, cells, tmp_path):
    experiment = notebook(cells)
    experiment.export(script := tmp_path / "out/tune.py")
    assert "my_features" not in script.read_text()
    scripted = runpy.run_path(script, run_name=__name__)["experiment"]
    assert scripted.load_bars().equals(experiment.load_bars())

    # The script must know a study of this experiment as its own.
    origin = origin_of(experiment)
    sys.modules["__main__"] = main = ModuleType("__main__")
    main.__file__ = str(script)
    with mock.patch.object(tv, "run_script"):
        exec(compile(script.read_text(), script, "exec"), vars(main))
    assert is_same_code(origin, origin_of(main.experiment))


def test_starting_and_exporting_run_no_definition_again(notebook, launches, tmp_path, capsys):
    experiment = notebook("""
        def loud(value):
            print("Ran")
            return value
        class Lag:
            print("Ran")
            n = loud(2)
        @loud
        def lag(bars, n=loud(1)): return bars.close.shift(Lag.n + n)
        features = [lag]
    """)
    assert capsys.readouterr().out.count("Ran") == 4
    attrs.evolve(experiment, data="sample:sine").start(tmp_path / "study").export(tmp_path / "a.py")
    experiment.export(tmp_path / "b.py")
    assert "Ran" not in capsys.readouterr().out


REFUSED = {
    "uses `helper`, which uses `rates`, which is a DataFrame": """
        rates = trends(300)
        def helper(): return rates
        features = {"f": lambda bars: helper().close}
    """,
    "`BIG`, which is too large": """
        BIG = np.zeros(1_000_000)
        features = {"f": lambda bars: bars.close + BIG[0]}
    """,
    "no source text": """
        features = {"f": eval("lambda bars: bars.close")}
    """,
    "`Lag` holds a `n`": """
        N = 2
        class Lag:
            n = N
        N = 3
        features = {"f": lambda bars: bars.close.shift(Lag.n)}
    """,
    "`lag` holds a `default`": """
        N = 2
        def lag(bars, n=2 * N): return bars.close.shift(n)
        N = 3
        features = [lag]
    """,
    "`Lag` holds a `weights`": """
        N = 2
        class Lag:
            weights = np.ones(int(N))
        N = 3
        features = {"f": lambda bars: bars.close * Lag.weights.sum()}
    """,
    "`Lag` holds a `later`": """
        class Lag: pass
        Lag.later = 3
        features = {"f": lambda bars: bars.close.shift(Lag.later)}
    """,
    "`Slow` holds a `params`": """
        import backtrader as bt
        N = 2
        class Slow(bt.ind.SMA):
            params = dict(period=N)
        N = 3
        features = [Slow]
    """,
    "`size`, a variable that has gone": """
        def make(size):
            class Lag:
                n = size
            return lambda bars: bars.close.shift(Lag.n)
        features = {"f": make(2)}
    """,
    "edited since it was imported": """
        file = f"{__import__('sys').path[0]}/edited_features.py"
        open(file, "w").write("def f(bars):\\n    return bars.close + 1\\n")
        from edited_features import f
        open(file, "w").write("def f(bars):\\n    return bars.close - 1\\n")
        features = [f]
    """,
    "runs `import late_features`": """
        open(f"{__import__('sys').path[0]}/late_features.py", "w").close()
        def f(bars):
            import late_features
        features = [f]
    """,
}


@pytest.mark.parametrize(("reason", "cells"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_carried_is_named(notebook, reason, cells, tmp_path):
    with pytest.raises(tv.TunevizError, match=reason):
        notebook(cells).export(tmp_path / "out/tune.py")
    assert not (tmp_path / "out").exists()


def test_the_script_keeps_comments_leaves_out_the_unused_and_satisfies_ruff(notebook, tmp_path):
    notebook("""
        import os
        SECRET, WINDOW = "hunter2", 20
        def momentum(bars):
            # In logs, so that the price level does not matter.
            return np.log(bars["close"]).diff(WINDOW)
        features = [momentum]
    """).export(script := tmp_path / "tune.py")
    text = script.read_text()
    assert "# In logs" in text
    assert not any(word in text for word in ["hunter2", "import os"])
    assert len(text.splitlines()) < 49
    for command in ["check"], ["check", "--select=E,F,W,I,B,UP"], ["format", "--check"]:
        subprocess.run([sys.executable, "-m", "ruff", *command, "--isolated", script], check=True)


def test_rewards_environments_and_strategies_go_along_too(notebook, tmp_path):
    def again(cells):
        notebook(f"{dedent(cells)}\nfeatures = []")
        sys.modules["__main__"].mine.export(tmp_path / "tune.py")
        return runpy.run_path(tmp_path / "tune.py", run_name=__name__)["experiment"]

    rewarded = again("SCALE = 3; mine = tv.Experiment(reward=lambda a, b: SCALE * (b - a))")
    assert rewarded.reward(1, 3) == 6

    lake = again("""
        import gymnasium as gym
        mine = tv.Experiment(make_env=lambda: gym.make("FrozenLake-v1", map_name="8x8"))
    """)
    assert lake.make_env().observation_space.n == 64

    classic = again("""
        import backtrader as bt
        class Hold(bt.Strategy):
            params = {"size": 7}
            def next(self): self.buy(size=self.p.size)
        mine = tv.Experiment(settings={"strategy.size": 2}, method=tv.Grid(), strategy=Hold)
    """)
    assert (classic.strategy.__name__, classic.strategy.params.size) == ("Hold", 7)
