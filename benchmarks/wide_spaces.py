"""Problems with eight or nine settings, whose ranges are so wide that most draws are poor.

Every searched setting is mutable, so each problem compiles once. Run this file to count the poor
draws: those that end with less than half of the best validation score of eight.
"""

import os

import attrs
import numpy as np
from markets import fading_shocks, reversing_trend
from searching import Trainer, history

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache
from tuneviz.market.samples import VOLATILITY, made_up_bars

N_SEGMENTS = 10
N_BARS = 40_000
HELD_OUT = 10_000
"""Added to a seed to make the bars or the episodes that no search sees."""

A2C = {
    "trainer.opt_learn_rate": tv.LogUniform(1e-6, 1e-1),
    "trainer.model_gamma": tv.Uniform(0.5, 0.999),
    "trainer.model_gae_lambda": tv.Uniform(0.3, 1),
    "trainer.model_beta": tv.LogUniform(1e-4, 1),
    "trainer.value_weight": tv.LogUniform(0.01, 10),
    "trainer.max_grad_norm": tv.LogUniform(0.01, 40),
    "trainer.l1_penalty": tv.LogUniform(1e-6, 0.1),
    "env.reward_scale": tv.LogUniform(0.01, 100),
}
PPO = A2C | {"trainer.clip_epsilon": tv.Uniform(0.02, 0.5), "trainer.kind": "ppo"}
DIRECT = {
    "trainer.opt_learn_rate": tv.LogUniform(1e-6, 1e-1),
    "trainer.sparsity": tv.Uniform(0, 6),
    "trainer.weight_decay": tv.LogUniform(1e-3, 30),
    "trainer.risk_aversion": tv.LogUniform(0.003, 30),
    "trainer.max_grad_norm": tv.LogUniform(0.01, 40),
    "env.no_trade_band": tv.LogUniform(0.001, 0.9),
    "env.b_alpha": tv.LogUniform(0.2, 10),
    "env.b_beta": tv.LogUniform(0.2, 10),
}
TRADING = {"env.commission": 1e-4, "env.skip_frame": 2}
SMALL = {"policy.hidden_layers": (32,)}
TOY_MDP = {
    "env.kind": "toy_mdp",
    "env.states": 16,
    "env.sequence_length": 3,
    "env.reward_density": 0.1,
    "env.transition_noise": 0.02,
    "evaluation.transition_noise": 0.02,
}


@attrs.frozen
class Case:
    settings: dict
    segment_steps: int
    law: object = None
    """That of a planted market."""

    def experiment(self, seed, held_out=False):
        settings, bars, data_seed = dict(self.settings), None, seed + HELD_OUT * held_out
        if self.law:
            rng = np.random.default_rng(data_seed)
            bars = made_up_bars(np.cumsum(VOLATILITY * self.law(N_BARS, rng)[0]), rng)
            if held_out:
                settings |= {"evaluation.validation_start": 0.1, "evaluation.test_start": 0.95}
        else:
            settings |= {"evaluation.seed": data_seed, "evaluation.episodes": 64 if held_out else 8}
            if settings["env.kind"] == "toy_mdp":
                settings["env.seed"] = seed
        steps = N_SEGMENTS * self.segment_steps
        return tv.Experiment(bars, settings, tv.Random(), steps, self.segment_steps, seed)

    def problem(self, seed, held_out=False):
        bars = (experiment := self.experiment(seed, held_out)).load_bars()
        problem = experiment.at_usual_costs(bars).problem.on_bars(bars)
        if self.settings.get("env.kind") == "gymnasium":
            from cartpole import CartPoleTask

            vars(problem)["task"] = CartPoleTask()
        return problem


CASES = {
    "Trends, direct": Case(DIRECT | TRADING, 7680, reversing_trend(0.12, 200)),
    "Fading shocks, direct": Case(DIRECT | TRADING, 7680, fading_shocks(0.9, 0.03)),
    "Toy MDP, A2C": Case(A2C | TOY_MDP | SMALL | {"trainer.kind": "a2c"}, 12_800),
    "CartPole, PPO": Case(PPO | SMALL | {"env.kind": "gymnasium"}, 5120),
}


def poor_draws(case, seed):
    done = history(tv.Random(), case.experiment(seed), Trainer(case.problem(seed)))
    ends = {segment.id.trial: score for segment, score, _ in done}.values()
    return [score < max(ends) / 2 for score in ends]


if __name__ == "__main__":
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    for title, case in CASES.items():
        poor = [each for seed in range(5) for each in poor_draws(case, seed)]
        print(f"{title}: {sum(poor)} of {len(poor)} draws are poor", flush=True)
