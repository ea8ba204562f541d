"""A user's Keras model as the torso."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

import tuneviz as tv
from benchmarks.calibration import tune_here
from tuneviz.market.samples import sine


def build(shape, settings):
    import keras

    frozen = keras.layers.Dense(24, "tanh", trainable=False)
    return keras.Sequential(
        [keras.Input(shape), frozen, keras.layers.Dense(settings["network.width"], "tanh")]
    )


@pytest.mark.parametrize(
    "settings",
    [{"trainer.l1_penalty": 1e-5, "trainer.opt_learn_rate": 3e-3}, {"trainer.kind": "dqn"}],
)
def test_it_learns_from_its_seed_and_frozen_weights_stay(train, settings):
    settings = settings | {"network.width": 16}
    _, first = train(settings, steps=1, network=build)
    result, last = train(settings, steps=128_000, network=build)
    _, other = train(settings, steps=1, seed=1, network=build)
    assert result.metrics["validation_return"] > 100
    n_frozen = 32 * 24 + 24
    frozen, trained = np.split(first["weights"] == last["weights"], [n_frozen])
    assert frozen.all()
    assert not trained[: 24 * 16].any()
    assert (other["weights"] != first["weights"])[: 32 * 24].all()


def test_it_has_pbt_a_verdict_a_saved_agent_and_an_export(tmp_path):
    settings = {"network.width": tv.Choice([8]), "trainer.opt_learn_rate": tv.Uniform(0.005, 0.01)}
    bars = sine(6000)
    experiment = tv.Experiment(bars, settings, tv.PBT(population=4), 38_400, 12_800, network=build)
    study = tune_here(experiment, tmp_path / "study")
    assert len(study.mutations())
    verdict = tv.Study.open(study.folder).verdict()
    assert verdict.test_return > 0
    assert verdict.backtrader_gap < 1e-9
    agent = tv.load_agent(study.best().save(tmp_path / "agent"))
    assert agent.backtest(bars, bars.index[4800]).ledger.equals(verdict.phases[0].ledger)
    trader = agent.trader(bars[:4800])
    trader.act(bars.iloc[4800])
    assert trader.order == pytest.approx(verdict.phases[0].ledger["position"].iloc[1], rel=1e-2)
    exported = runpy.run_path(study.export(tmp_path / "tune.py"))["experiment"]
    assert exported.network((5,), {"network.width": 3}).output_shape == (None, 3)


def test_what_is_no_model_is_named(train):
    assert "must return a Keras model" in train({}, network=lambda shape, settings: 3)[0].error
    with pytest.raises(tv.TunevizError, match="takes the place of convolutions"):
        tv.Experiment(settings={"policy.kind": "conv"}, network=build)
    with pytest.raises(tv.TunevizError, match=r"`network\.width` is not a setting"):
        tv.Experiment(settings={"network.width": 3})


def test_a_worker_imports_keras_only_when_asked():
    script = (
        "import sys; from tuneviz.envs.devices import worker_device; worker_device();"
        "import tuneviz.learning.training, tuneviz.learning.trading_task;"
        "assert 'keras' not in sys.modules; from tensorflow.keras import optimizers"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
