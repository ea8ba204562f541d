import json
import subprocess
import sys

import altair as alt
import attrs
import numpy as np
import pandas as pd
import pytest
import vl_convert

import tuneviz as tv
from tests.views.recorder import MARKUP, ODD_NAME, ODD_SETTINGS, Recorder, climbing
from tuneviz.market.samples import trends
from tuneviz.search.lineage import ancestry
from tuneviz.settings.evaluation import Evaluation
from tuneviz.views import standings
from tuneviz.views.curves import curves
from tuneviz.views.effects import importances, scatter
from tuneviz.views.family import family
from tuneviz.views.history import History
from tuneviz.views.parallel import brushed, parallel
from tuneviz.views.prices import prices
from tuneviz.views.schedules import schedules

VIEWS = ["curves", "family", "schedules", "feed", "parallel", "scatter", "importance"]
VIEWS += ["leaderboard"]
TWO_LEARNERS = {
    "env.kind": "toy_mdp",
    "trainer.kind": tv.Choice(["ppo", "dqn"]),
    "trainer.clip_epsilon": tv.Uniform(0.1, 0.3),
    "trainer.dqn.model_gamma": tv.Uniform(0.9, 0.99),
}


@pytest.fixture(scope="module")
def pbt(tmp_path_factory):
    return Recorder(tmp_path_factory.mktemp("pbt"), climbing()).record()


def odd_study(folder):
    return Recorder(folder, climbing(ODD_SETTINGS)).record()


def drawn_text(chart):
    """Every piece of text that Vega draws for the chart."""

    def texts(node):
        if "text" in node:
            yield str(node["text"])
        for child in node.get("items", []):
            yield from texts(child)

    return list(texts(vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]))


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(odd_study, id="odd names and choices"),
        pytest.param(lambda f: Recorder(f, climbing()).study, id="no results"),
        pytest.param(lambda f: Recorder(f, climbing(), lambda _: "No").record(2), id="failures"),
        pytest.param(
            lambda f: Recorder(f, climbing({"pace": 1}, tv.Random(2))).record(), id="no search"
        ),
        pytest.param(
            lambda f: Recorder(f, tv.Experiment(None, TWO_LEARNERS, tv.Random(9))).record(),
            id="settings that apply to some trials",
        ),
    ],
)
def test_every_view_is_a_valid_chart_that_vega_can_draw(make, tmp_path, capfd):
    study = make(tmp_path)
    for view in VIEWS:
        chart = getattr(study.charts, view)()
        assert isinstance(chart, alt.TopLevelMixin)
        assert drawn_text(chart), view
    assert "ERROR" not in capfd.readouterr().err


def test_names_are_drawn_as_they_were_written(tmp_path):
    study = odd_study(tmp_path)
    assert {ODD_NAME, "score", "[64, 64]", "None"} <= set(drawn_text(study.charts.scatter()))
    assert MARKUP in drawn_text(study.charts.curves(MARKUP))


def test_a_setting_named_score_is_not_taken_for_the_score(tmp_path):
    study = odd_study(tmp_path)
    history = History.of(study)
    place = [axis.name for axis in history.axes].index("score")
    assert set(scatter(history).tables["runs"][f"v{place}"]) <= set(range(1, 10))


def test_curves_join_each_copy_to_its_parent_and_track_the_best(pbt):
    tables, results = curves(History.of(pbt)).tables, pbt.results()
    scores = results.set_index(["trial", "segment"]).score
    copies = results[(results.parent_trial != results.trial).fillna(False)]
    assert len(copies) > 0
    assert list(tables["copies"].start_value) == [
        scores[row.parent_trial, row.parent_segment] for row in copies.itertuples()
    ]
    assert tables["lines"].run.nunique() == results.trial.nunique() + len(copies)
    assert tables["best"].value.is_monotonic_increasing
    assert tables["best"].value.iloc[-1] == results.score.max()


def test_the_lit_path_and_schedule_are_the_winners_ancestry(pbt):
    history, line = History.of(pbt), ancestry(pbt.segments(), pbt.winner())
    assert list(family(history).tables["ancestry"].trial) == [each.id.trial for each in line]
    assert list(schedules(history).tables["winner"].v0[1:]) == [e.point["pace"] for e in line]


def test_trials_that_are_scored_once_are_drawn_in_their_order(tmp_path):
    study = Recorder(tmp_path, climbing(method=tv.Random(9), segments=1)).record()
    chart = study.charts.curves()
    assert "Training steps" not in drawn_text(chart)
    assert chart.datasets["best"][-1]["trial"] == 8


def test_a_lone_value_is_labelled_in_full(pbt):
    history = History(pbt.results().assign(score=1.25), pbt.mutations(), pbt.experiment.space)
    assert "1.25" in drawn_text(curves(history).chart())


def test_an_unknown_metric_is_refused_with_the_nearest_one(pbt):
    with pytest.raises(tv.TunevizError, match="did you mean `entropy`"):
        pbt.charts.curves("entropi")


def test_the_feed_says_who_copied_whom_and_what_changed(pbt):
    feed, last = standings.mutation_feed(History.of(pbt)), pbt.mutations().iloc[-1]
    assert feed.index[0] == last.trial
    assert f"copied trial {last.parent}" in feed["What happened"].iloc[0]
    assert f"{last.setting}: {last.old:.3g}"[:-2] in feed.Settings.iloc[0]
    assert len(feed) == len(pbt.mutations().drop_duplicates(["trial", "segment"]))


def test_a_trial_that_copied_an_earlier_checkpoint_is_not_taken_for_pruned(pbt):
    history = attrs.evolve(History.of(pbt), progress=None)
    results = history.results.copy()
    last = results.index[(results.trial == 0) & (results.segment == 5)]
    results.loc[last, ["parent_trial", "parent_segment", "steps"]] = 1, 2, 4000
    assert attrs.evolve(history, results=results).statuses[0] == "Finished"
    assert attrs.evolve(history, results=results.drop(last)).statuses[0] == "Pruned"


def test_the_winner_leads_the_leaderboard(pbt):
    board = standings.leaders(History.of(pbt))
    assert board.index[0] == pbt.winner().trial
    assert board.Best.iloc[0] == f"{pbt.results().score.max():.2f}"


def test_importance_finds_the_setting_that_matters(tmp_path):
    study = Recorder(tmp_path, climbing(method=tv.Random(80), segments=1)).record()
    assert importances(History.of(study))["pace"] > 0.8


def test_brushes_keep_the_results_inside_all_of_them(tmp_path):
    study = Recorder(tmp_path, climbing(method=tv.Random(40), segments=1)).record()
    kept = brushed(History.of(study), {"brush0": [1, 0.5], "brush1": [0, 0.5]})
    expected = study.results().query("pace >= 1 and whim <= 0.1")
    assert len(kept) > 0
    assert list(kept.trial) == list(expected.trial)


def test_an_edit_outside_the_range_widens_its_axis(tmp_path):
    recorder = Recorder(tmp_path, climbing({"pace": tv.Uniform(0, 2), "pause": 0}))
    recorder.record(12).clone(0, {"pace": 5, "pause": 3})
    pace, pause = History.of(recorder.record()).axes
    assert pace.span == tv.Uniform(0, 5)
    assert pause.labels == ["0", "3"]


def test_reading_on_gives_the_same_history_as_reading_afresh(tmp_path):
    recorder = Recorder(tmp_path, climbing())
    history = History.of(recorder.study)
    for _ in range(6):
        history = History.of(recorder.record(7), history)
    afresh = History.of(recorder.study)
    pd.testing.assert_frame_equal(history.nodes, afresh.nodes)
    pd.testing.assert_frame_equal(history.mutations, afresh.mutations)


@pytest.mark.parametrize("n_trials", [10, 2000, 100_000])
def test_a_huge_study_is_thinned_but_keeps_its_best_and_the_picked_trial(pbt, n_trials):
    rng, place = np.random.default_rng(0), np.arange(100_000)
    trial, segment = place % n_trials, place // n_trials
    results = pd.DataFrame(
        {
            "trial": trial,
            "segment": segment,
            "steps": segment + 1,
            "score": rng.normal(size=len(place)),
            "pace": rng.uniform(0, 2, len(place)),
            "whim": 0.1,
            "parent_trial": np.where(segment, trial, np.nan),
            "parent_segment": np.where(segment, segment - 1, np.nan),
        }
    )
    history = History(results, pbt.mutations()[:0], pbt.experiment.space)
    for view in curves, family, schedules, parallel, scatter:
        assert sum(map(len, view(history, picked=7).tables.values())) < 8000
    points = curves(history, picked=7).tables["points"]
    assert points.value.max() == results.score.max()
    assert 7 in set(points.trial)


def test_charts_leave_altairs_settings_alone_and_can_be_restyled_and_saved(pbt, tmp_path):
    before = alt.data_transformers.active, alt.theme.active, alt.renderers.active
    pbt.charts.curves().properties(title="Mine", width=300).save(tmp_path / "chart.json")
    saved = json.loads((tmp_path / "chart.json").read_text())
    assert (saved["title"], len(saved["datasets"]["points"])) == ("Mine", len(pbt.results()))
    assert (alt.data_transformers.active, alt.theme.active, alt.renderers.active) == before


def test_compare_shows_each_studys_best_against_steps_and_time(pbt, tmp_path):
    random = Recorder(tmp_path / "draws", climbing(method=tv.Random(6))).record()
    chart = tv.compare(pbt, random)
    for cost in "total_steps", "seconds":
        ends = pd.DataFrame(chart.datasets[cost]).groupby("study").last()
        assert ends.value["draws (Random)"] == pytest.approx(random.results().score.max())
        assert ends[cost]["draws (Random)"] == pytest.approx(random.results()[cost].max())
    assert "draws (Random)" in drawn_text(chart)


def test_compare_refuses_studies_that_are_scored_differently(pbt, tmp_path):
    trading = Recorder(tmp_path, tv.Experiment()).study
    with pytest.raises(tv.TunevizError, match="scored differently"):
        tv.compare(pbt, trading)


def test_the_price_chart_keeps_the_extremes_and_shades_the_periods():
    bars = trends(50_000).tz_localize("Asia/Tokyo")
    figure = prices(bars, Evaluation(gap=0).periods(bars))
    line = figure.tables["prices"].close
    assert (line.min(), line.max()) == (bars.close.min(), bars.close.max())
    assert len(line) <= 1200
    assert "Test (sealed)\n10,000 bars" in list(figure.tables["periods"].text)
    assert "Closing price" in drawn_text(figure.chart())


def test_the_quick_import_of_altair_leaves_jsonschemas_checks_working():
    check = """
import sys, tuneviz.views.charts, jsonschema
assert "rfc3987_syntax" not in sys.modules
conforms = jsonschema.FormatChecker().conforms
assert conforms("urn:a:b", "iri") and not conforms("no spaces allowed", "iri")
"""
    subprocess.run([sys.executable, "-c", check], check=True)
