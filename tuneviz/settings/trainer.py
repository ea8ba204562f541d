"""Settings of the learner."""

import math
from typing import Any, ClassVar

import attrs

from tuneviz.settings.distributions import Choice, Int, LogUniform, Uniform
from tuneviz.settings.fields import setting

MAX_BATCH_STEPS = 2**20


def _learn_rate(default: float, search: LogUniform | None = None) -> Any:
    return setting(
        default, "Learning rate", "Adam's step size at the start.",
        positive=True, high=1, mutable=True, common=True, btgym=True,
        search=search or LogUniform(1e-5, 1e-2),
    )  # fmt: skip


def _rollout_length(default: int) -> Any:
    return setting(
        default, "Rollout length", "Steps of each environment from one update to the next.",
        low=1, high=4096, btgym=True, search=Choice([10, 20, 40]),
    )  # fmt: skip


def _replay_memory_size() -> Any:
    return setting(
        50_000, "Replay size", "Steps kept for replay. Each segment starts with none.",
        low=1, high=10_000_000, btgym=True, search=Choice([10_000, 50_000]),
    )  # fmt: skip


@attrs.frozen(kw_only=True)
class Learner:
    """What all learners share."""

    opt_learn_rate: float = _learn_rate(1e-3)
    opt_end_learn_rate: float | None = setting(
        None, "Final learning rate",
        "The step size after a linear decay. None follows `opt_learn_rate`: no decay.",
        low=0, high=1, mutable=True, btgym=True, search=LogUniform(1e-6, 1e-3),
    )  # fmt: skip
    opt_decay_steps: int | None = setting(
        None, "Decay steps", "The steps that the decay takes. None takes the whole trial.",
        low=1, mutable=True, btgym=True,
    )  # fmt: skip
    max_grad_norm: float = setting(
        0.5, "Gradient clip", "Longer gradients are shortened to this norm.",
        positive=True, mutable=True, search=LogUniform(0.1, 40),
    )  # fmt: skip
    rollout_length: int = _rollout_length(20)
    num_envs: int = setting(
        64, "Environments",
        "Episodes that advance side by side. Each asset of a basket counts as one.",
        low=1, high=65_536, btgym=True, search=Choice([32, 64, 128]),
    )  # fmt: skip

    @property
    def batch_steps(self) -> int:
        return self.rollout_length * self.num_envs

    def n_episodes(self, n_assets: int) -> int:
        """Return how many accounts advance side by side: enough to fill `num_envs` with assets.

        There are at least two, so that no update rests on one stretch of time.
        """
        multiple = getattr(self, "num_minibatches", 1)
        needed = max(math.ceil(self.num_envs / n_assets), min(self.num_envs, 2))
        return math.ceil(needed / multiple) * multiple

    @property
    def discount(self) -> float:
        return getattr(self, "model_gamma", 1.0)

    @property
    def passes_per_step(self) -> float:
        """Passes through the network: one to act, and three each time a step is learned from."""
        reuse = getattr(self, "replay_batch_size", self.batch_steps) / self.batch_steps
        return 1 + 3 * getattr(self, "num_epochs", 1) * reuse

    def conflicts(self) -> list[str]:
        if self.batch_steps > MAX_BATCH_STEPS:
            return [
                f"`trainer.rollout_length` times `trainer.num_envs` cannot pass "
                f"{MAX_BATCH_STEPS:,}, but is {self.batch_steps:,}."
            ]
        return []


@attrs.frozen(kw_only=True)
class Direct(Learner):
    """Direct reinforcement: follow the exact gradient of profit after costs. Trading only."""

    kind: ClassVar[str] = "direct"

    opt_learn_rate: float = _learn_rate(3e-3, LogUniform(1e-3, 1e-2))
    rollout_length: int = _rollout_length(40)
    sparsity: float = setting(
        1.0, "Sparsity",
        "The evidence, in standard errors, that an input needs before it gets any weight.",
        low=0, mutable=True, common=True, search=Uniform(0.5, 2.5),
    )  # fmt: skip
    weight_decay: float = setting(
        0.03, "Weight decay", "The penalty on the squares of the weights.",
        low=0, mutable=True, common=True, search=LogUniform(0.003, 0.3),
    )  # fmt: skip
    risk_aversion: float = setting(
        0.15, "Risk aversion",
        "The Sharpe ratio per decision at which it would hold the largest position.",
        positive=True, mutable=True, search=LogUniform(0.03, 1),
    )  # fmt: skip


@attrs.frozen(kw_only=True)
class ValueLearner(Learner):
    """What the learners that estimate discounted returns share."""

    model_gamma: float = setting(
        0.99, "Discount", "The weight of a reward one step later.",
        low=0, high=1, mutable=True, discount=True, common=True, btgym=True,
        search=Uniform(0.8, 0.999),
    )  # fmt: skip


@attrs.frozen(kw_only=True)
class A2c(ValueLearner):
    """Advantage actor-critic: the synchronous form of BTGym's A3C."""

    kind: ClassVar[str] = "a2c"

    opt_learn_rate: float = _learn_rate(4e-3)
    model_gae_lambda: float = setting(
        0.95, "Advantage smoothing", "From one-step estimates (0) to whole rollouts (1).",
        low=0, high=1, mutable=True, discount=True, btgym=True, search=Uniform(0.5, 1),
    )  # fmt: skip
    model_beta: float = setting(
        0.01, "Entropy bonus", "The weight of the bonus for keeping options open.",
        low=0, mutable=True, common=True, btgym=True, search=LogUniform(1e-4, 0.1),
    )  # fmt: skip
    value_weight: float = setting(
        0.5, "Value weight", "The weight of the value loss.",
        low=0, mutable=True, search=LogUniform(0.05, 1),
    )  # fmt: skip
    l1_penalty: float = setting(
        0.0, "L1 penalty", "The penalty on the sizes of the weights, which silences weak inputs.",
        low=0, mutable=True, search=LogUniform(3e-3, 3e-2),
    )  # fmt: skip
    guided_lambda: float = setting(
        0.0, "Guidance",
        "The weight of imitating an expert who sees ahead in the training bars. Trading only.",
        low=0, mutable=True, btgym=True, search=LogUniform(0.03, 3),
    )  # fmt: skip
    guided_decay_steps: int | None = setting(
        None, "Guidance steps", "The steps over which guidance falls to 0. None keeps it up.",
        low=1, mutable=True, btgym=True, search=Int(100_000, 10_000_000, log=True),
    )  # fmt: skip
    aac_lambda: float = setting(
        1.0, "Main weight", "The weight of the usual loss, beside guidance.",
        low=0, mutable=True, btgym=True,
    )  # fmt: skip
    expert_horizon: int = setting(
        5, "Expert's horizon", "The decisions that the expert sees ahead.",
        low=1, high=4096, mutable=True, search=Int(1, 40, log=True),
    )  # fmt: skip
    use_value_replay: bool = setting(
        False, "Value replay", "Also fit the value on earlier rollouts.", btgym=True
    )
    vr_lambda: float = setting(
        1.0, "Value replay's weight", "It multiplies `value_weight`.",
        low=0, mutable=True, btgym=True, search=LogUniform(0.1, 3),
    )  # fmt: skip
    use_reward_prediction: bool = setting(
        False, "Reward prediction",
        "Also train the hidden layers to tell a step's reward's sign, on earlier rollouts.",
        btgym=True,
    )  # fmt: skip
    rp_lambda: float = setting(
        1.0, "Reward prediction's weight", "The weight of that loss.",
        low=0, mutable=True, btgym=True, search=LogUniform(0.01, 1),
    )  # fmt: skip
    rp_reward_threshold: float = setting(
        0.05, "Least reward predicted", "Reward prediction takes smaller rewards for none.",
        low=0, mutable=True, btgym=True,
    )  # fmt: skip
    replay_memory_size: int = _replay_memory_size()


@attrs.frozen(kw_only=True)
class Ppo(A2c):
    """Proximal policy optimisation."""

    kind: ClassVar[str] = "ppo"

    opt_learn_rate: float = _learn_rate(1e-3)
    clip_epsilon: float = setting(
        0.2, "Clip range", "How far from 1 an action's probability ratio may gain.",
        positive=True, high=1, mutable=True, btgym=True, search=Uniform(0.05, 0.4),
    )  # fmt: skip
    num_epochs: int = setting(
        4, "Epochs", "Passes over each batch.",
        low=1, high=100, mutable=True, btgym=True, search=Int(1, 8),
    )  # fmt: skip
    num_minibatches: int = setting(
        1, "Minibatches", "Each pass deals the environments into this many groups.",
        low=1, search=Choice([1, 2, 4]),
    )  # fmt: skip

    def conflicts(self) -> list[str]:
        found = super().conflicts()
        if self.num_envs % self.num_minibatches:
            found.append(
                f"`trainer.num_minibatches` ({self.num_minibatches}) must divide "
                f"`trainer.num_envs` ({self.num_envs})."
            )
        return found


@attrs.frozen(kw_only=True)
class Dqn(ValueLearner):
    """Double DQN with a duelling head and replay."""

    kind: ClassVar[str] = "dqn"

    rollout_length: int = _rollout_length(4)
    exploration_start: float = setting(
        1.0, "First exploration", "The chance of a random action at the start.",
        low=0, high=1, mutable=True,
    )  # fmt: skip
    exploration_end: float = setting(
        0.05, "Final exploration", "The chance of a random action after `exploration_steps`.",
        low=0, high=1, mutable=True, common=True, search=LogUniform(0.01, 0.3),
    )  # fmt: skip
    exploration_steps: int = setting(
        100_000, "Exploration steps", "The steps over which exploration falls.",
        low=1, mutable=True, search=Int(10_000, 1_000_000, log=True),
    )  # fmt: skip
    replay_memory_size: int = _replay_memory_size()
    replay_batch_size: int = setting(
        256, "Replay batch", "Steps in each gradient step.",
        low=1, high=65_536, btgym=True, search=Choice([64, 128, 256]),
    )  # fmt: skip
    num_epochs: int = setting(
        2, "Gradient steps", "Gradient steps after each rollout.",
        low=1, high=1000, mutable=True, btgym=True, search=Int(1, 8),
    )  # fmt: skip
    target_update_rate: float = setting(
        0.1, "Target update rate",
        "The share of the online weights that each target update blends in; 1 is a copy.",
        positive=True, high=1, mutable=True, common=True, search=LogUniform(0.01, 1),
    )  # fmt: skip
    target_update_period: int = setting(
        4, "Target update period", "Gradient steps from one target update to the next.",
        low=1, high=10**9, mutable=True, common=True, search=Int(1, 100, log=True),
    )  # fmt: skip

    def conflicts(self) -> list[str]:
        found = super().conflicts()
        if self.replay_memory_size < self.batch_steps:
            found.append(
                f"`trainer.replay_memory_size` must hold one rollout of {self.batch_steps:,} steps."
            )
        return found


Trainer = Ppo | A2c | Dqn | Direct
