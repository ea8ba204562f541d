"""The study in words and ranks: the leaderboard, the mutation feed and the failures."""

import altair as alt
import pandas as pd

from tuneviz.views.axes import titles_of
from tuneviz.views.figure import Figure, by_pick, table, while_empty
from tuneviz.views.history import N_LEADERS, History, with_colours
from tuneviz.views.theme import WIDTH
from tuneviz.views.wording import count_text, score_text, value_text

MAX_ROWS = 50
_HOW = {
    "inherit": "kept from the parent",
    "perturb": "perturbed",
    "noise": "noise added",
    "resample": "drawn afresh",
    "bayes": "proposed by Optuna",
    "edit": "your edit",
}


def leaders(history: History, picked: int | None = None) -> pd.DataFrame:
    """Return the leading trials and the picked one as text, with the settings of each one's best."""
    best = history.ranking.assign(rank=range(1, len(history.ranking) + 1))
    best = best[(best["rank"] <= MAX_ROWS) | (best.trial == picked)]
    rows = history.results.loc[best.index]
    places = pd.Series(history.latest.index, index=history.latest.trial)[best.trial]
    latest = history.results.loc[places].set_axis(best.index)
    columns = [
        ("Rank", best["rank"].map(str)),
        ("Best", best.score.map(score_text)),
        ("Latest", latest.score.map(score_text)),
        ("Steps", latest.steps.map(count_text)),
        *([("Elo", latest.elo.map("{:.0f}".format))] if "elo" in history.metrics else []),
        *((axis.title, axis.texts(rows)) for axis in history.axes),
    ]
    # A user's setting may share its name with one of our headings.
    titles, texts = zip(*columns, strict=True)
    return pd.concat(texts, axis=1, keys=titles).set_index(best.trial)


def mutation_feed(history: History, picked: int | None = None) -> pd.DataFrame:
    """Return the newest copies and edits in plain words, indexed by the trial that changed."""
    changes, nodes = history.mutations, history.nodes[history.nodes.copied]
    if picked is not None:
        changes = changes[(changes.trial == picked) | (changes.parent == picked)]
        nodes = nodes[(nodes.trial == picked) | (nodes.parent_trial == picked)]
    changes = changes[changes.index.isin(changes.index.unique()[-MAX_ROWS:])]
    titles = titles_of(history.space, list(changes.setting.unique()))
    events = {}
    # A copy that changes no setting has no mutation rows.
    for node in nodes[-MAX_ROWS:].itertuples():
        reason = history.results.reason[node.Index]
        events[node.trial, node.segment] = [
            node.Index,
            node.start_steps,
            node.parent_trial,
            reason,
            [],
        ]
    for event, change in zip(changes.index, changes.itertuples(index=False), strict=True):
        key = change.trial, change.segment
        if key not in events or not events[key][-1]:
            events[key] = [event, change.steps, change.parent, change.reason, []]
        events[key][-1].append(_change_text(titles[change.setting], change))
    newest = sorted(events.items(), key=lambda item: -item[1][0])[:MAX_ROWS]
    return pd.DataFrame(
        [
            (count_text(steps), _event_text(trial, parent, reason), "\n".join(lines))
            for (trial, _), (_, steps, parent, reason, lines) in newest
        ],
        index=pd.Index([trial for (trial, _), _ in newest], name="trial", dtype=int),
        columns=["At step", "What happened", "Settings"],
    )


def failures(history: History) -> pd.DataFrame:
    """Return each different error once, newest first, indexed by the last trial that met it."""
    failed = history.results[history.nodes.score.isna()]
    causes = failed.groupby("error", sort=False).trial.agg(["size", "last"])[::-1][:MAX_ROWS]
    return pd.DataFrame(
        {"Times": causes["size"].map(str).to_numpy(), "Cause": causes.index.str[-2000:]},
        index=pd.Index(causes["last"], name="trial"),
    )


def leaderboard(history: History) -> Figure:
    rows = with_colours(history.ranking.dropna(subset="score")[:N_LEADERS])
    rows = rows[["trial", "score", "colour"]].assign(rank=range(len(rows)))
    return Figure(_draw_leaderboard, (history.score_label, len(rows)), {"leaders": rows})


def feed(history: History) -> Figure:
    events = mutation_feed(history)[:10]
    lines = [
        (place == 0, line)
        for steps, what, settings in events.itertuples(index=False)
        for place, line in enumerate([f"{steps}: {what}", *settings.splitlines()])
    ]
    rows = pd.DataFrame(lines, columns=["heading", "text"]).rename_axis("line").reset_index()
    return Figure(_draw_feed, (len(rows),), {"lines": rows})


def _event_text(trial: int, parent: float, reason: str) -> str:
    copied = pd.notna(parent) and parent != trial
    what = f"Trial {trial} " + (
        f"copied trial {parent:.0f}." if copied else "changed its settings."
    )
    return f"{what} {reason}" if isinstance(reason, str) else what


def _change_text(title: str, change: pd.Series) -> str:
    how = _HOW.get(change.operation, change.operation)
    if change.operation in ("perturb", "noise") and change.inherited != change.old:
        how = f"the parent's {value_text(change.inherited)}, {how}"
    return f"{title}: {value_text(change.old)} → {value_text(change.new)} ({how})"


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
    return alt.layer(bars, while_empty("leaders", "No results yet")).properties(
        width=WIDTH, height=40 + 22 * n_rows, description="The leading trials"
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
    ).properties(width=WIDTH, height=20 + 18 * n_lines, description="The latest mutations")
