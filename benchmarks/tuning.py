"""Do the search methods pay? Held-out results of each method's winner, by the steps spent.

    python benchmarks/tuning.py [--seeds 30] [--csv FILE] [--plot docs/images/tuning.svg]

Studies run in this process, without Ray. The figures are scores, so a busy machine does not
change them. A winner is the state with the best validation score so far, as in `Study.winner`.
Under one seed, all methods have the same data and the same random draws. The defaults were chosen
on seeds from 100 up.
"""

import argparse
import itertools
import os
import sys
from pathlib import Path

import altair as alt
import optuna
import pandas as pd
from scipy import stats
from searching import Trainer, winners
from wide_spaces import CASES

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache

HALF, ALL = 40, 80
"""Budgets in segments. The second is what random search spends on its eight trials."""
ANY_TIME = range(20, ALL + 1, 10)
OPTUNAS_DEFAULTS = tv.TPE(
    ALL, sampler=optuna.samplers.TPESampler(), pruner=optuna.pruners.MedianPruner()
)
RUNS = [
    ("Random", tv.Random(), ANY_TIME, 2),
    ("PBT", tv.PBT(), ANY_TIME, 2),
    ("TPE", tv.TPE(15), [HALF], 2),
    ("TPE", tv.TPE(), [ALL], 2),
    ("Optuna's defaults", OPTUNAS_DEFAULTS, ANY_TIME, 1),
    ("Tune's ASHA", tv.Tune(ALL, "asha"), ANY_TIME, 2),
    ("Tune's PBT", tv.Tune(8, "pbt"), ANY_TIME, 2),
]
"""A name, a method, the budgets after which its winner is scored, and its workers."""


def measure(title, seed):
    case, rows, scores = CASES[title], [], {}
    trainer, judge = Trainer(case.problem(seed)), case.problem(seed, held_out=True)
    experiment = case.experiment(seed)
    for name, method, budgets, workers in RUNS:
        found = winners(method, experiment, trainer, budgets, workers=workers)
        for budget, (segment, state) in found.items():
            if id(state) not in scores:
                scores[id(state)] = judge.score(segment, state).score
            rows.append((title, name, seed, budget, scores[id(state)]))
    return pd.DataFrame(rows, columns=["problem", "method", "seed", "budget", "score"])


def leads(runs):
    """Return each mean lead over random search's final result, with its 95% interval.

    "All" pools the problems, each in standard deviations of random search's final result.
    """
    ends = runs.query("method == 'Random' and budget == @ALL")[["problem", "seed", "score"]]
    paired = runs.merge(ends, on=["problem", "seed"], suffixes=("", "_random"))
    paired["lead"] = paired["score"] - paired["score_random"]
    spread = paired["problem"].map(ends.groupby("problem")["score"].std())
    pooled = paired.assign(problem="All", lead=paired["lead"] / spread)
    groups = pd.concat([paired, pooled]).groupby(["problem", "budget", "method"], sort=False)
    found = groups["lead"].agg(["mean", "sem", "count"])
    margin = found["sem"] * stats.t.ppf(0.975, found["count"] - 1)
    return found.assign(low=found["mean"] - margin, high=found["mean"] + margin).reset_index()


def needed(runs):
    """Return the least budget measured from which on the mean lead is never below zero."""

    def least(group):
        is_short = group["mean"] < 0
        enough = group["budget"][group["budget"] > max(group["budget"][is_short], default=0)]
        return str(enough.min()) if len(enough) else f"over {ALL}"

    groups = leads(runs).groupby(["method", "problem"], sort=False)[["budget", "mean"]]
    return by_problem(groups.apply(least).reset_index(name="budget"), "method", "budget")


def by_problem(found, index, values):
    return found.pivot(index=index, columns="problem", values=values)[[*CASES, "All"]]


def table(runs):
    found = leads(runs).query("budget in (@HALF, @ALL)")
    found["lead"] = [
        "{1:+.{0}f} [{2:.{0}f}, {3:.{0}f}]".format(2 if problem == "All" else 1, *figures)
        for problem, *figures in found[["problem", "mean", "low", "high"]].to_numpy()
    ]
    return by_problem(found, ["budget", "method"], "lead")


def plot(runs, path):
    found = leads(runs).query("budget in (@HALF, @ALL)")
    found["steps"] = found["budget"].map({HALF: "Half the steps", ALL: "All the steps"})
    methods, panels = list(dict.fromkeys(name for name, *_ in RUNS)), []
    for place, (title, case) in enumerate(CASES.items()):
        base = alt.Chart(found[found["problem"] == title]).encode(
            y=alt.Y("method", sort=methods, title=None, axis=alt.Axis(labels=not place)),
            yOffset=alt.YOffset("steps", sort="descending"),
            color=alt.Color("steps", sort="descending", title=None).legend(orient="bottom"),
        )
        label = "Lead in Sharpe ratio" if case.law else "Lead in episode reward"
        intervals = base.mark_rule().encode(alt.X("low", title=label).axis(tickCount=5), x2="high")
        points = base.mark_point(filled=True, opacity=1, size=50).encode(x="mean")
        zero = alt.Chart().mark_rule(strokeDash=[4, 3], color="gray").encode(x=alt.datum(0))
        panels.append((intervals + points + zero).properties(title=title, width=170, height=220))
    heading = alt.Title(
        "Each method's lead over random search's final result, on data that the search never saw",
        subtitle=f"Means of {runs['seed'].nunique()} paired seeds, with 95% intervals.",
        anchor="start",
    )
    alt.hconcat(*panels, title=heading).save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--plot", type=Path, help="where to draw the results, as .svg or .png")
    parser.add_argument("--csv", type=Path, help="where to keep scores; a rerun adds to them")
    options = parser.parse_args()
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    runs = pd.read_csv(options.csv) if options.csv and options.csv.exists() else pd.DataFrame()
    for seed, title in itertools.product(range(options.seeds), CASES):
        if runs.empty or not ((runs["seed"] == seed) & (runs["problem"] == title)).any():
            runs = pd.concat([runs, measure(title, seed)], ignore_index=True)
            print(f"seed {seed}: {title}", file=sys.stderr)
            if options.csv:
                runs.to_csv(options.csv, index=False)
    ends = runs.query("method == 'Random' and budget == @ALL").groupby("problem", sort=False)
    print("Random search's final result:", ends["score"].mean().round(1).to_dict())
    print(table(runs).to_string())
    print("Segments needed to match it:", needed(runs).to_string(), sep="\n")
    if options.plot:
        plot(runs, options.plot)


if __name__ == "__main__":
    main()
