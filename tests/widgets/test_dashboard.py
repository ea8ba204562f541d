import json
import threading

import ipywidgets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tuneviz as tv
from tests.browser.lab import until
from tests.views.recorder import MARKUP, ODD_SETTINGS, Recorder, climbing
from tuneviz.settings.space import Space
from tuneviz.views.figure import Figure, table
from tuneviz.widgets.components.parts import is_shown, walk
from tuneviz.widgets.dashboard.narrowing import narrowed
from tuneviz.widgets.live_chart import LiveChart


def dots():
    return table("dots").mark_point().encode(x="x:Q")


def watched(source):
    """Return a chart with a viewer, and the list that its messages go to."""
    chart, messages = LiveChart(source), []
    chart.send = messages.append
    chart._answer(chart, {"kind": "watch", "viewer": "one"}, [])
    return chart, messages


@given(st.lists(st.lists(st.integers(0, 9), max_size=8), min_size=1, max_size=5))
def test_a_viewer_who_applies_each_message_holds_the_figures_rows(versions):
    rows = []
    chart, messages = watched(lambda: Figure(dots, (), {"dots": pd.DataFrame({"x": rows})}))
    for version in versions:
        rows[:] = version
        chart.refresh()
    held = {}
    for message in messages:
        change = message["tables"]["dots"]
        for key in change["gone"]:
            del held[key]
        added = json.loads(change["added"])
        assert not held.keys() & added["index"]
        held |= dict(zip(added["index"], added["data"], strict=True))
    chart.close()
    assert sorted(x for (x,) in held.values()) == sorted(set(versions[-1]))
    assert [message["version"] for message in messages] == list(range(1, len(messages) + 1))
    assert sum("spec" in message for message in messages) == 1


def test_a_chart_that_nobody_sees_is_not_computed():
    chart = LiveChart(lambda: pytest.fail("It was computed."))
    chart.refresh()
    assert chart._version == 0


@pytest.fixture
def watch(use):
    def watch(study):
        app = tv.explore(study)
        return app, use(app)

    return watch


def test_the_app_polls_only_while_it_is_shown(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing())
    app, _ = watch(recorder.study)
    assert not app.state.is_polling
    recorder.record()
    finished = threading.Event()
    app.dashboard.observe(lambda _: finished.set(), "status")
    app.on_screen = True
    assert finished.wait(30)
    app.close()
    assert until(lambda: not app.state.is_polling)


def test_closing_frees_every_widget(tmp_path):
    app = tv.explore(Recorder(tmp_path / "study", climbing()).record())
    inside = list(walk(app))
    app.close()
    assert all(widget.comm is None for widget in inside)


def test_the_selection_is_the_picked_trial_or_what_the_brushes_hold(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing(method=tv.Random(20), segments=2))
    dashboard = watch(recorder.study)[0].dashboard
    study = recorder.record()
    assert dashboard.selection.empty
    dashboard.views.curves.trial = 3
    assert dashboard.trial == 3
    views = set(walk(dashboard)) - set(walk(dashboard.behaviour))
    assert {w.trial for w in views if w.has_trait("trial")} == {3}
    assert list(dashboard.selection.trial) == [3, 3]
    dashboard.views.parallel.brushes = {"brush0": [0.5, 1]}
    assert set(dashboard.selection.trial) == set(study.results().query("pace >= 1").trial)


def test_a_brush_keeps_its_scores_while_better_ones_arrive(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing(method=tv.Random(20), segments=1))
    first = recorder.record(3).results().score
    dashboard = watch(recorder.study)[0].dashboard
    dashboard.views.brushed()  # as drawing it does
    dashboard.views.parallel.brushes = {"brush2": [0.5, 1.04]}
    results = recorder.record().results()
    assert results.score.max() > first.max()
    expected = results[results.score >= (first.min() + first.max()) / 2]
    assert list(dashboard.selection.trial) == list(expected.trial)


def test_a_clone_takes_the_weights_that_scored_and_the_settings_that_were_shown(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing(ODD_SETTINGS | {"pace": 1.5}, segments=12))
    app, user = watch(recorder.record(14))
    study = recorder.study
    app.dashboard.trial = trial = int(study.results().nsmallest(1, "score").trial.iloc[0])
    shown = study.segments()[study.winner(trial)].point
    user.press("Clone…")
    user.enter("pace", "0,5")
    recorder.record(24)
    best = study.winner(trial)
    assert study.segments()[best].point != shown
    send = user.control("Clone with these settings")
    send.click()
    send.click()
    segments = recorder.record().segments()
    assert segments[6, 0].point == shown | {"pace": 0.5}
    assert segments[6, 0].parent == best
    assert (7, 0) not in segments
    app.dashboard.refresh()
    assert "<img" not in user.html


def test_bad_text_in_the_editor_is_marked_and_sends_nothing(watch, tmp_path):
    app, user = watch(Recorder(tmp_path / "study", climbing()).record(8))
    app.dashboard.trial = 1
    user.press("Edit…")
    user.enter("pace", "1,500")
    user.press("Change this trial")
    assert "could be 1.5 or 1500" in user.row("pace").html
    assert user.has("Change this trial")


def test_budget_is_added_once_as_it_was_meant(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing(method=tv.Random(2)))
    _, user = watch(recorder.record(3))
    user.press("Add budget…")
    user.enter("More steps per trial", "2k")
    add = user.control("Add")
    add.click()
    add.click()
    assert recorder.record().results().steps.max() == 8000


def test_stopped_and_pruned_trials_are_marked_and_cannot_be_stopped(watch, tmp_path):
    recorder = Recorder(tmp_path / "study", climbing(method=tv.TPE(40, startup_trials=39)))
    app, user = watch(recorder.record(30))
    statuses = app.state.live.history.statuses
    assert set(statuses) == {"Paused", "Pruned"}
    app.dashboard.trial = int(statuses.index[statuses == "Pruned"][0])
    assert ": pruned" in user.html
    assert not user.has("Stop trial")
    app.dashboard.trial = stopped = int(statuses.index[statuses == "Paused"][0])
    user.press("Stop trial")
    assert not user.has("Stop trial")
    results = recorder.record().results()
    app.dashboard.refresh()
    leaders = app.dashboard.views.leaders.contents
    place = leaders["columns"].index("Status") - 1
    ends = results.groupby("trial").steps.max()
    expected = {n: "Finished" if steps == 6000 else "Pruned" for n, steps in ends.items()}
    marked = {row["trial"]: row["cells"][place] for row in leaders["rows"]}
    assert marked == expected | {stopped: "Stopped"}


def test_a_refused_command_shows_its_cause(watch, tmp_path):
    app, user = watch(Recorder(tmp_path / "study", climbing()).record())
    app.dashboard.trial = 99
    user.press("Stop trial")
    assert "There is no trial 99" in user.html


def test_failures_show_their_cause_as_text(watch, tmp_path):
    app, user = watch(Recorder(tmp_path / "study", climbing(), lambda _: MARKUP).record(2))
    assert app.dashboard.views.failures.contents["rows"][0]["cells"] == ["2", MARKUP]
    assert "2 failed" in user.html


def test_searching_again_fills_the_forms_around_the_selection(watch, tmp_path):
    app, user = watch(Recorder(tmp_path / "study", climbing(method=tv.Random(5))).record())
    app.dashboard.trial = 1
    user.press("Search again around this")
    pace = app.experiment.settings["pace"]
    assert app.step == "Search space"
    assert float(app.dashboard.selection.pace.iloc[0]) in pace
    assert pace.high - pace.low < 0.7
    assert app.experiment.trainer().height == 0


def test_narrowing_keeps_what_was_seen_and_never_lowers_the_scores_costs():
    space = Space(
        {
            "env.commission": tv.LogUniform(1e-5, 1e-3),
            "env.time_dim": tv.Int(10, 100, step=10),
            "trainer.kind": tv.Choice(["ppo", "a2c", "dqn"]),
        }
    )
    seen = pd.DataFrame({"env.commission": [2e-5], "env.time_dim": [50.0], "trainer.kind": ["a2c"]})
    settings = narrowed(space, seen)
    assert settings["env.commission"].high < 1e-4
    assert settings["env.time_dim"].step == 10
    assert 50 in settings["env.time_dim"]
    assert (settings["trainer.kind"], settings["evaluation.commission"]) == ("a2c", 1e-3)


def test_elo_ratings_are_shown_when_they_are_in_use(watch, tmp_path):
    study = Recorder(tmp_path / "study", climbing(method=tv.PBT(4, selection="elo"))).record()
    views = watch(study)[0].dashboard.views
    assert "Elo" in views.leaders.contents["columns"]
    assert is_shown(views.ratings)


def test_every_control_has_a_label(use, tmp_path):
    app = tv.explore()
    use(app)
    app.watch(Recorder(tmp_path / "study", climbing()).record())
    for step in "Search space", "Method", "Compare":
        app.step = step
    kinds = ipywidgets.Text | ipywidgets.Dropdown | ipywidgets.Checkbox | ipywidgets.Button
    assert all(widget.description for widget in walk(app) if isinstance(widget, kinds))
