from types import SimpleNamespace

import backtrader as bt
import numpy as np
import pytest

import tuneviz as tv
from tuneviz.market.basket import assets_of
from tuneviz.market.samples import basket, sine


class DevStrat_4_11(bt.Strategy):
    """Stands in for BTGym's class, which is known by its name."""


def test_an_engine_a_dataset_and_pairs_carry_over_and_the_rest_is_listed(capsys):
    engine = bt.Cerebro()
    engine.addstrategy(
        DevStrat_4_11,
        start_cash=2000,
        commission=1e-4,
        leverage=10.0,
        order_size=2000,
        gamma=0.99,
        state_ext_scale=np.linspace(3e3, 1e3, 5),
    )
    dataset = {
        "filename": "EURUSD.csv",
        "episode_params": {
            "start_weekdays": {0, 1, 2},
            "sample_duration": {"days": 1, "hours": 23, "minutes": 40},
            "time_gap": {"hours": 10},
        },
    }
    experiment = tv.from_btgym(
        {"class_ref": "BTgymEnv", "kwargs": {"engine": engine, "dataset": dataset, "port": 5000}},
        {"class_ref": "AacStackedRL2Policy", "kwargs": {"conv_2d_stride": (2, 1), "odd": 1}},
        {
            "class_ref": "Unreal",
            "kwargs": {"opt_learn_rate": [1e-5, 1e-3], "model_beta": [0.05] * 2},
        },
        {"num_workers": 4, "log_dir": "logs"},
        {"method": "tpe", "max_env_steps": 5e6},
    )
    expected = {
        "env.start_cash": 2000,
        "env.order_size": 2000,
        "env.leverage": 10,
        "env.skip_frame": 10,
        "env.fill_delay": 2,
        "env.observation": "ma_gradients",
        "env.state_ext_scale": (3000, 2500, 2000, 1500, 1000),
        "env.episode_duration": "2860min",
        "env.start_weekdays": (0, 1, 2),
        "policy.kind": "stacked_lstm",
        "policy.conv_2d_stride": 2,
        "trainer.kind": "a2c",
        "trainer.model_beta": 0.05,
        "trainer.opt_learn_rate": tv.LogUniform(1e-5, 1e-3),
    }
    assert expected.items() <= experiment.settings.items()
    assert (experiment.data, experiment.method, experiment.steps) == ("EURUSD.csv", tv.TPE(), 5e6)
    printed = capsys.readouterr().out
    for phrase in "`odd` of the policy could not", "`gamma` was left", "Not needed: log_dir, port":
        assert phrase in printed


def test_btgyms_defaults_train_as_they_are(train):
    experiment = tv.from_btgym({"dataframe": sine(5000) / 100})
    result, _ = train(experiment.settings, experiment.data)
    assert result.error is None
    assert experiment.settings["policy.lstm_layers"] == (256,)


def test_an_unknown_class_is_reported_and_missing_bars_are_refused():
    experiment = tv.from_btgym({"filename": "a.csv"}, {"class_ref": "MetaPolicy"})
    assert any("MetaPolicy has no counterpart" in note for note in experiment.notes)
    with pytest.raises(tv.TunevizError, match="No bars were named"):
        tv.from_btgym({})


def imported(prepare):
    prepare(engine := bt.Cerebro())
    experiment = tv.from_btgym({"filename": "a.csv", "engine": engine})
    return experiment.settings, " ".join(experiment.notes)


def test_an_engines_slippage_interest_and_sizer_are_mapped():
    def prepare(engine):
        engine.broker.set_slippage_perc(2e-4)
        engine.broker.setcommission(commission=1e-3, interest=0.05)
        engine.addsizer(bt.sizers.PercentSizer, percents=20)

    settings, notes = imported(prepare)
    names = "slippage", "commission", "funding_short", "funding_long", "order_fraction"
    assert [settings[f"env.{name}"] for name in names] == [2e-4, 1e-3, 0.05, 0, 0.2]
    assert "env.order_size" not in settings
    assert "The engine has" not in notes


def test_a_fee_for_each_share_is_not_read_as_a_percentage():
    fixed = {"commission": 0.005, "commtype": bt.CommInfoBase.COMM_FIXED, "stocklike": True}
    settings, notes = imported(lambda engine: engine.broker.setcommission(**fixed))
    assert "env.commission" not in settings
    assert "0.005 for one unit" in notes


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda engine: engine.broker.set_slippage_fixed(0.01), "`slip_fixed=0.01`"),
        (lambda engine: engine.broker.setcommission(mult=10), "`mult=10`"),
        (lambda engine: engine.broker.set_coc(True), "`coc=True`"),
        (lambda engine: engine.addsizer(bt.sizers.FixedReverser), "its sizer"),
        (lambda engine: engine.addanalyzer(bt.analyzers.SharpeRatio), "analyzers"),
        (lambda engine: engine.broker.setcommission(0.1, name="x"), "named feeds"),
    ],
)
def test_nothing_on_an_engine_passes_unread(prepare, words):
    assert words in imported(prepare)[1]


LINES = dict(
    zip(("USD", "GBP", "JPY", "CHF"), assets_of(basket(n_bars=900) / 100).values(), strict=True)
)
EPISODES = {"episode_params": {"sample_duration": {"hours": 2}, "time_gap": {"hours": 15}}}
SMALL = {
    "trainer.num_envs": 8,
    "trainer.rollout_length": 4,
    "policy.lstm_layers": (8, 8),
    "policy.conv_2d_num_filters": (4,),
}


def example(environment, strategy, dataset, policy, trainer, **params):
    """The arguments of one of BTGym's notebooks, on made-up bars and with a small network."""
    engine, account = bt.Cerebro(), {"start_cash": 2000, "commission": 1e-4, "leverage": 10.0}
    engine.addstrategy(type(strategy, (bt.Strategy,), {}), skip_frame=10, **account, **params)
    return tv.from_btgym(
        {"class_ref": environment, "kwargs": {"dataset": dataset, "engine": engine}},
        {"class_ref": policy, "kwargs": {"lstm_layers": (256, 256)}},
        trainer,
        tune_config={"settings": SMALL},
    )


def of_several_lines(environment, dataset, **params):
    gains = dict.fromkeys(LINES, np.linspace(1, 2, 16))
    classes = "CasualConvStrategyMulti", dataset, "StackedLstmPolicy", {"class_ref": "A3C"}
    return example(
        environment,
        *classes,
        cash_name="EUR",
        state_ext_scale=gains,
        cwt_signal_scale=4e3,
        **params,
    )


def test_the_multi_discrete_example_trades_two_lines_and_watches_two(train):
    lines = {name: {"dataframe": bars, "config": EPISODES} for name, bars in LINES.items()}
    dataset, sizes = SimpleNamespace(data_config=lines, filename=None), {"CHF": 1000, "USD": 1000}
    experiment = of_several_lines(
        "MultiDiscreteEnv", dataset, asset_names={*sizes}, order_size=sizes
    )
    assert experiment.settings["env.order_size"] == sizes | {"GBP": 0, "JPY": 0}
    assert experiment.settings["env.episode_duration"] == "120min"
    result, _ = train(experiment.settings, experiment.data, steps=320)
    assert result.error is None
    assert result.metrics["trades"] > 0


def test_the_portfolio_example_holds_long_weights(train):
    dataset = {"data_config": {name: {"dataframe": bars} for name, bars in LINES.items()}}
    experiment = of_several_lines("PortfolioEnv", dataset | EPISODES, asset_names={*LINES})
    expected = {"env.actions": "sized", "env.long_only": True, "env.max_weight": 0.98}
    assert expected.items() <= experiment.settings.items()
    assert train(experiment.settings, experiment.data, steps=320)[0].error is None


def test_the_guided_example_has_an_expert(train):
    weights = {"aac_lambda": 1.0, "guided_lambda": 0.5, "guided_decay_steps": 10**7}
    experiment = example(
        "BTgymEnv",
        "GuidedStrategy_0_0",
        {"dataframe": sine(3000) / 100} | EPISODES,
        "GuidedPolicy_0_0",
        {"class_ref": "GuidedAAC", "kwargs": weights | {"use_value_replay": False}},
        state_ext_scale=np.linspace(4e3, 1e3, 6),
        expert_config={"time_threshold": 7, "pips_threshold": 10},
    )
    expected = {f"trainer.{name}": x for name, x in (weights | {"expert_horizon": 7}).items()}
    assert expected.items() <= experiment.settings.items()
    assert train(experiment.settings, experiment.data, steps=320)[0].metrics["guided_loss"] > 0
