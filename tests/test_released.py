"""What the release stored opens whole, and carries on. `released/make.py` made these files."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tuneviz as tv
from tuneviz.study.storage.folder import differences
from tuneviz.study.storage.own_code import _identity
from tuneviz.study.storage.store import Store
from tuneviz.trust import remember

RELEASED = Path(__file__).parent / "released" / "2328cc4"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return lambda name: tv.Study.open(shutil.copytree(RELEASED / name, tmp_path / name))


def scores(study):
    rows = study.results().sort_values(["trial", "segment"])
    return rows[["trial", "segment", "score"]].to_numpy().tolist()


@pytest.mark.parametrize("name", ["tpe", "pbt", "trainer", "strategy"])
def test_a_study_opens_whole(stored, name, tmp_path):
    study = stored(name)
    assert scores(study) == EXPECTED[name]["stored"]
    assert study.status == ("stopped" if "whole" in EXPECTED[name] else "finished")
    assert study.segment_results()[study.winner()].score == study.progress().best_score
    assert study.state(study.winner()) is not None
    assert "tv.Experiment(" in study.export(tmp_path / "tune.py").read_text()


def test_a_verdict_stands(stored):
    verdict = stored("tpe").verdict(trust=True)
    assert verdict.phases[0].total_return == pytest.approx(EXPECTED["tpe"]["test_return"])
    assert verdict.looks == 1  # The release had tried this same winner.


def test_a_strategy_keeps_its_costs_but_pays_its_slippage_in_full(stored):
    test = stored("strategy").verdict(trust=True).backtest
    assert str(test.broker.costs) == "1 bp commission, 2 bp slippage"
    assert 0 < EXPECTED["strategy"]["test_return"] - test.total_return < 2 / 3 * test.costs


def test_a_stopped_study_ends_as_it_would_have(stored):
    study = stored("trainer").resume(trust=True).wait()
    assert study.status == "finished"
    np.testing.assert_allclose(scores(study), EXPECTED["trainer"]["whole"], rtol=1e-6)


@pytest.mark.parametrize(("name", "more"), [("pbt", {"steps": 12_800}), ("tpe", {"trials": 1})])
def test_a_trading_study_carries_on_with_all_its_checkpoints_on_one_scale(stored, name, more):
    study = stored(name)
    before, kept = study.results(), study.winner()
    study.resume(trust=True).add_budget(**more)
    after = study.wait().results()
    assert study.status == "finished"
    assert len(after) > len(before)
    assert after["format_1_score"].dropna().equals(before["score"])
    assert study.progress().best_score == after["score"].max()
    assert after.set_index(["trial", "segment"])["score"].notna()[kept]
    assert study.verdict().winner == study.winner()


def test_a_stopped_agent_trains_on_at_its_own_costs(stored):
    study = stored("pbt")
    assert study.resume(trust=True).wait().status == "finished"
    assert len(study.results()) == len(EXPECTED["pbt"]["whole"])
    account = study.best().account
    assert (account["commission"], account["spread"]) == (1e-4, 0)


def test_the_script_that_began_a_study_still_knows_it(stored):
    settings = {
        "policy.hidden_layers": [8],
        "trainer.num_envs": 16,
        "env.skip_frame": 2,
        "trainer.opt_learn_rate": tv.LogUniform(1e-3, 1e-2),
    }
    study = stored("pbt")
    with Store(study.folder) as store:
        for steps, differs in (76_800, False), (89_600, True):
            scripted = tv.Experiment(study.bars(), settings, tv.PBT(population=4), steps, 12_800)
            assert bool(differences(store, scripted, study.bars())) == differs


def test_an_older_pythons_code_is_compiled_again_once_and_only_with_trust(stored):
    study = stored("strategy")
    with Store(study.folder) as store:
        remember(_identity(store))  # as on the account that made it
    with pytest.raises(tv.TunevizError, match=r"compiled again for this Python.*trust=True"):
        study.code()
    assert study.code(trust=True)["strategy"].params.period == 10
    assert tv.Study.open(study.folder).code()["strategy"].__name__ == "Momentum"


def test_an_older_pythons_code_with_no_source_is_refused_and_kept(stored):
    study = stored("strategy")
    with Store(study.folder) as store:
        store.set_metadata(origin=store.metadata("origin") | {"problem": "It came from `eval`"})
        before = store.code()
        with pytest.raises(tv.TunevizError, match="another version of Python"):
            study.code(trust=True)
        assert store.code() == before


def test_an_agent_with_a_function_feature_makes_the_same_trades(stored):
    study = stored("tpe")
    with pytest.raises(tv.TunevizError, match=r"another version of Python.*pass the code anew"):
        tv.load_agent(RELEASED / "agent", trust=True)
    agent = tv.load_agent(RELEASED / "agent", features=study.code(trust=True)["features"])
    ledger = agent.backtest(study.bars().iloc[:, :5]).ledger
    np.testing.assert_allclose(ledger.iloc[::100, :3], EXPECTED["agent"])


def test_the_yaml_file_and_the_script_hold_one_experiment():
    loaded = tv.Experiment.load(RELEASED / "experiment.yaml")
    scripted = runpy.run_path(str(RELEASED / "script.py"))["experiment"]
    assert loaded.method == scripted.method == tv.Random(2)
    assert loaded.space.searched == {"trainer.opt_learn_rate": tv.LogUniform(1e-3, 1e-2)}
    assert (loaded.settings["trainer.kind"], loaded.settings["env.commission"]) == ("ppo", 1e-4)


def test_the_script_runs(tmp_path):
    subprocess.run([sys.executable, RELEASED / "script.py", tmp_path, "--workers", "1"], check=True)
    assert len(tv.Study.open(tmp_path).results()) == 4
