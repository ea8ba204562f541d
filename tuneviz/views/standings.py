"""The study in words and ranks: the leaderboard, the mutation feed and the failures."""

from collections import defaultdict
from itertools import groupby
from typing import Any

import altair as alt
import pandas as pd

from tuneviz.views.axes import titles_of
from tuneviz.views.figure import Figure, by_pick, table, while_empty
from tuneviz.views.history import N_LEADERS, History
from tuneviz.views.theme import WIDTH
from tuneviz.views.wording import count_text, score_text, value_text

MAX_ROWS = 50
_HOW = {
    "inherit": "inherited",
    "perturb": "perturbed",
    "noise": "jittered",
    "resample": "drawn afresh",
    "bayes": "by Optuna",
    "tune": "by Tune",
    "edit": "your edit",
}


def leaders(history: History, picked: int | None = None) -> pd.DataFrame:
    """Return the leaders and the picked trial as text, each with the settings of its best."""
    best = history.ranking.assign(rank=range(1, len(history.ranking) + 1))
    best = best[(best["rank"] <= MAX_ROWS) | (best.trial == picked)]
    rows = history.results.loc[best.index]
    places = pd.Series(history.latest.index, index=history.latest.trial)[best.trial]
    latest = history.results.loc[places].set_axis(best.index)

    def scores(nodes: pd.Index) -> pd.Series:
        texts = history.nodes.score[nodes].map(score_text).astype(object)
        return texts.mask(history.nodes.ruled_out[nodes], "ruled out").set_axis(best.index)

    progress = [("Latest", scores(pd.Index(places))), ("Steps", latest.steps.map(count_text))]
    columns = [
        ("Rank", best["rank"].map(str)),
        ("Best", scores(best.index)),
        ("Status", best.trial.map(history.statuses)),
        *([] if history.scored_once else progress),
        *([("Elo", latest.elo.map("{:.0f}".format))] if "elo" in history.metrics else []),
        *((axis.title, axis.texts(rows)) for axis in history.axes),
    ]
    # A user's setting may share its name with one of our headings.
    titles, texts = zip(*columns, strict=True)
    return pd.concat(texts, axis=1, keys=titles).set_index(best.trial)


def mutation_feed(history: History, picked: int | None = None) -> pd.DataFrame:
    """Return the newest copies and edits in plain words, indexed by the trial that changed."""
    changes, copies = history.mutations, history.nodes[history.nodes.copied]
    if picked is not None:
        changes = changes[changes.trial.eq(picked) | changes.parent.eq(picked).fillna(False)]
        copies = copies[(copies.trial == picked) | (copies.parent_trial == picked)]
    changes = changes[changes.index.isin(changes.index.unique()[-MAX_ROWS:])]
    titles = titles_of(history.space, list(changes.setting.unique()))
    settings = defaultdict(list)
    for change in changes.itertuples():
        settings[change.trial, change.segment].append(_change_text(titles[change.setting], change))
    # A copy that changes no setting has no mutations, and is known only by its result.
    copies = copies[-MAX_ROWS:]
    copies = copies.assign(steps=copies.start_steps, reason=history.results.reason[copies.index])
    columns = ["trial", "segment", "steps", "reason"]
    events = pd.concat([changes[columns], copies[columns]]).drop_duplicates(["trial", "segment"])
    return pd.DataFrame(
        [
            (trial, count_text(steps), reason, _changes_text(settings[trial, segment]))
            for trial, segment, steps, reason in events.sort_index()[::-1][:MAX_ROWS].to_numpy()
        ],
        columns=["trial", "At step", "What happened", "Settings"],
    ).set_index("trial")


def failures(history: History) -> pd.DataFrame:
    """Return each different error once, newest first, indexed by the last trial that met it."""
    failed = history.results[history.nodes.score.isna() & ~history.nodes.ruled_out]
    causes = failed.groupby("error", sort=False).trial.agg(["size", "last"])[::-1][:MAX_ROWS]
    return pd.DataFrame(
        {"Times": causes["size"].map(str).to_numpy(), "Cause": causes.index.str[:2000]},
        index=pd.Index(causes["last"], name="trial"),
    )


def leaderboard(history: History) -> Figure:
    rows = history.with_colours(history.ranking.dropna(subset="score")[:N_LEADERS])
    rows = rows[["trial", "score", "colour"]].assign(rank=range(len(rows)))
    return Figure(_draw_leaderboard, (history.score_label, len(rows)), {"leaders": rows})


def feed(history: History) -> Figure:
    events = mutation_feed(history)[:10]
    lines = [
        (place == 0, line)
        for steps, what, settings in events.itertuples(index=False)
        for place, line in enumerate([f"{steps}: {what}", *filter(None, settings.split("; "))])
    ]
    rows = pd.DataFrame(lines, columns=["heading", "text"]).rename_axis("line").reset_index()
    return Figure(_draw_feed, (len(rows),), {"lines": rows})


def _changes_text(changes: list[tuple[str, str]]) -> str:
    """Say only once how each run of like changes was made."""
    runs = groupby(changes, key=lambda change: change[1])
    return "; ".join(f"{'; '.join(what for what, _ in run)} ({how})" for how, run in runs)


def _change_text(title: str, change: Any) -> tuple[str, str]:
    how = _HOW.get(change.operation, change.operation)
    if change.operation in ("perturb", "noise") and change.inherited != change.old:
        how = f"{how} from {value_text(change.inherited)}"
    return f"{title}: {value_text(change.old)} → {value_text(change.new)}", how


def _draw_leaderboard(score_label: str, n_rows: int) -> alt.LayerChart:
    bars = (
        table("leaders")
        .mark_bar(cornerRadiusEnd=3, opacity=by_pick(1, 0.3, 1))
        .encode(
            alt.X("score:Q", title=f"Best result: {score_label}"),
            alt.Y("trial:N", title="Trial", sort=alt.EncodingSortField("rank", op="min")),
            alt.Color("colour:N", scale=None),
            alt.Tooltip("score:Q", title="Score", format=".4~g"),
        )
    )
    return alt.layer(bars, while_empty("leaders", "No scores yet")).properties(
        width=WIDTH,
        height=40 + 22 * n_rows,
        description="The best score that each of the leading trials reached.",
    )


def _draw_feed(n_lines: int) -> alt.LayerChart:
    lines = table("lines").mark_text(
        align="left",
        limit=WIDTH,
        x=alt.ExprRef("datum.heading ? 0 : 16"),
        y=alt.ExprRef("10 + 18 * datum.line"),
        fontWeight=alt.ExprRef("datum.heading ? 600 : 400"),
    )
    return alt.layer(
        lines.encode(text="text:N"), while_empty("lines", "No mutations yet")
    ).properties(
        width=WIDTH,
        height=20 + 18 * n_lines,
        description="The latest copies and edits, newest first, with the settings that changed.",
    )
