"""After the verdict: refitting, and starting from earlier weights."""

import json
import runpy

import numpy as np
import pytest
from typer.testing import CliRunner

import tuneviz as tv
from benchmarks.calibration import drive, tune_here
from tuneviz.cli import app
from tuneviz.market.samples import made_up_bars

RNG = np.random.default_rng(0)
TREND = 0.6 * np.cumprod(np.where(RNG.random(8000) < 1 / 40, -1, 1))
ALL_BARS = made_up_bars(5e-4 * np.cumsum(RNG.normal(size=8000) + TREND), RNG)
BARS = ALL_BARS[:6000]
SEARCHED = {"env.skip_frame": 2, "trainer.opt_learn_rate": tv.LogUniform(3e-3, 1e-2)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    settings = SEARCHED | {"env.commission": 2e-4, "trainer.sparsity": 1.0}
    experiment = tv.Experiment(BARS, settings, tv.Random(3), 25_600, 12_800)
    return tune_here(experiment, tmp_path_factory.mktemp("tuned"))


@pytest.fixture
def refitted(study, launches):
    return drive(study.refit())


def test_a_refit_trains_each_member_to_its_end_on_all_the_bars(study, refitted, tmp_path):
    before, agent = study.best(), tv.load_agent(refitted.best().save(tmp_path / "agent"))
    assert agent.weights.shape == before.weights.shape
    assert agent.seen == (BARS.index[0], BARS.index[-1])
    assert str(BARS.index[-1]) in repr(agent)
    assert agent.scaling != before.scaling
    assert agent.account == before.account
    lengths = sorted(segment for _, segment in agent.origin["committee"])
    assert lengths == sorted(segment for _, segment in before.origin["committee"])
    tomorrow = agent.backtest(ALL_BARS, ALL_BARS.index[6000])
    assert (tomorrow.n_seen, tomorrow.total_return > 1) == (0, True)
    assert agent.backtest(BARS, BARS.index[4800]).n_seen == 1200
    with pytest.raises(tv.TunevizError, match="none is left to test on"):
        refitted.verdict()
    assert "In-sample" in refitted.report(tmp_path / "report.html").read_text()


def test_a_refit_takes_newer_bars_of_the_same_size(study, refitted):
    newer = drive(study.refit(ALL_BARS))
    assert newer.folder != refitted.folder == study.refit().folder
    assert newer.best().seen == (BARS.index[0], ALL_BARS.index[-1])
    with pytest.raises(tv.TunevizError, match="learned on bars of"):
        study.refit(tv.read_bars(ALL_BARS, resample="5min"))


def test_the_winners_script_is_the_refit(study, refitted, tmp_path):
    exported = runpy.run_path(study.export(tmp_path / "winner.py", winner=True))["experiment"]
    agent = tune_here(exported, tmp_path / "study").best()
    np.testing.assert_array_equal(agent.weights, refitted.best().weights)


@pytest.mark.filterwarnings("ignore:The weights in")
def test_a_warm_start_begins_where_the_earlier_study_ended(study, tmp_path):
    def tuned(name, **arguments):
        experiment = tv.Experiment(ALL_BARS, method=tv.Random(2), steps=1, **arguments)
        return tune_here(experiment, tmp_path / name)

    earlier, warm = study.best(), tuned("warm", start_from=study)
    for trial in 0, 1:
        weights = warm.state((trial, 0))["weights"]
        assert np.abs(weights - earlier.weights[trial]).max() < 0.02
    assert warm.progress().best_score > tuned("cold").progress().best_score
    rate = "trainer.opt_learn_rate"
    assert warm.segments()[0, 0].point[rate] == earlier.settings[rate]
    assert warm.best().account == earlier.account
    assert warm.verdict(cross_check=False).edge
    script = runpy.run_path(warm.export(tmp_path / "warm.py"))["experiment"]
    loaded = tv.Experiment.load(warm.export(tmp_path / "warm.yaml"))
    assert (
        script.start_from == loaded.start_from == tv.Study.open(warm.folder).experiment.start_from
    )


def test_bars_that_earlier_weights_have_seen_cannot_be_test_bars(refitted, launches, tmp_path):
    def start(settings, name):
        folder = refitted.best().save(tmp_path / "agent")
        return tv.Experiment(ALL_BARS[1000:7000], settings, steps=1, start_from=folder).start(
            tmp_path / name
        )

    for settings in {}, {"evaluation.test_start": BARS.index[-1]}:
        with pytest.raises(tv.TunevizError, match=f"up to {BARS.index[-1]}, so those cannot be"):
            start(settings, "early")
    with pytest.warns(UserWarning, match="flatters the scores"):
        later = start({"evaluation.test_start": ALL_BARS.index[6000]}, "later")
    assert drive(later).best().seen == (BARS.index[0], BARS.index[-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"policy.hidden_layers": [8]}}, r"must stay \(\)"),
        ({"data": {"A": ALL_BARS, "B": ALL_BARS}}, "one asset, and these bars are a basket"),
        ({"features": ["volume"]}, "Pass the same `features`"),
        ({"settings": {"env.kind": "toy_mdp"}}, "only for trading agents"),
    ],
)
def test_weights_that_would_not_fit_are_refused(study, tmp_path, arguments, message):
    with pytest.raises(tv.TunevizError, match=message):
        tv.Experiment(**{"data": ALL_BARS} | arguments, start_from=study.best()).start(tmp_path)


@pytest.mark.parametrize("fill_delay", [1, 2])
def test_signals_on_a_growing_file_are_the_orders_of_one_unbroken_trader(refitted, fill_delay):
    agent = refitted.best().with_account(fill_delay=fill_delay)
    held = agent.backtest(ALL_BARS, BARS.index[-1]).ledger["position"]
    signals = [agent.signal(ALL_BARS[: row + 1]) for row in range(5999, 6040)]
    assert [each.time for each in signals] == list(ALL_BARS.index[5999:6040])
    # A fill at the next open differs a little from one at this close.
    expected = held.iloc[fill_delay:][:41].tolist()
    assert [each.units for each in signals] == pytest.approx(expected, rel=0.02)
    assert [each.units - each.order for each in signals] == pytest.approx(held[:41].tolist())
    assert any(each.order for each in signals[1:])


def test_the_command_line_refits_and_signals(study, refitted, tmp_path):
    def say(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output

    agent = tmp_path / "agent"
    assert f"to {BARS.index[-1]}." in say("refit", study.folder, agent)
    ALL_BARS.to_csv(file := tmp_path / "bars.csv")
    signal = json.loads(say("signal", agent, file, "--json"))
    assert signal["time"] == ALL_BARS.index[-1].isoformat()
    assert signal["share"] == pytest.approx(refitted.best().signal(ALL_BARS).share)
    assert f"{abs(signal['share']):.1%} of the account" in say("signal", agent, file, "--cash", 500)
