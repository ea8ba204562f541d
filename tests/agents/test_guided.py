"""The expert and the side tasks teach what they should, and the expert sees only training bars."""

import numpy as np
import pytest

import tuneviz as tv
from tuneviz.market.samples import sine, trends

SMALL = {"trainer.num_envs": 8, "trainer.rollout_length": 8, "policy.hidden_layers": [8]}
AIDED = SMALL | {
    "trainer.guided_lambda": 1,
    "trainer.use_value_replay": True,
    "trainer.use_reward_prediction": True,
    "trainer.opt_learn_rate": 0.01,
}


def test_imitation_alone_profits_on_a_wave_and_the_side_losses_fall(train):
    settings, bars = AIDED | {"trainer.aac_lambda": 0, "trainer.model_gamma": 0.5}, sine(6000)
    early, late = (train(settings, bars, steps=3200, segments=n)[0].metrics for n in (1, 8))
    assert late["validation_return"] > 5
    for loss in "guided_loss", "prediction_loss", "replay_loss":
        assert late[loss] < 0.8 * early[loss]


def test_no_bar_after_the_training_period_reaches_the_weights(train):
    bars, settings = trends(1000), AIDED | {"trainer.expert_horizon": 500, "evaluation.gap": 0}
    altered = bars.copy()
    altered.iloc[600:, :4] *= 1.05
    one, other = (train(settings, each)[1]["weights"] for each in (bars, altered))
    np.testing.assert_array_equal(one, other)


def test_only_a_market_has_an_expert():
    with pytest.raises(tv.TunevizError, match="only for trading"):
        tv.Experiment(settings={"env.kind": "toy_mdp", "trainer.guided_lambda": 1})
