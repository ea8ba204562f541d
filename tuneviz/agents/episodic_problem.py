"""Training and scoring agents on the toy MDP or a Gymnasium environment."""

from functools import lru_cache
from typing import Any

import numpy as np

from tuneviz.agents.job import Job, Outcome
from tuneviz.agents.network import Network
from tuneviz.agents.programs import play_episodes
from tuneviz.agents.rollout import Actor
from tuneviz.envs.protocol import Env, Params
from tuneviz.envs.toy_mdp import ToyProblem, toy_params
from tuneviz.settings.env import Gymnasium, ToyMdp
from tuneviz.settings.schema import AgentSettings

MAX_EPISODE_STEPS = 100_000
"""An evaluation episode that has no limit of its own is cut here."""


class EpisodicProblem:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._gymnasium = lru_cache(8)(self._make_gymnasium)

    def training(self, settings: AgentSettings, rng: np.random.Generator) -> tuple[Env, Params]:
        return self._problem(settings.env, settings.trainer.num_envs)

    def evaluate(self, settings: AgentSettings, weights: Any) -> Outcome:
        evaluation = settings.evaluation
        env, params = self._problem(evaluation.overlay(settings.env), evaluation.episodes)
        rng = np.random.default_rng(evaluation.seed)
        record = play_episodes(
            Actor(env, Network.of(settings.policy, env)),
            params,
            weights,
            rng.random((evaluation.episodes, env.n_noise)),
            rng,
            greedy=evaluation.greedy,
            max_steps=MAX_EPISODE_STEPS,
        )
        # The policy sees rewards as it did in training, but the score must not gain by the scale.
        rewards = record["reward"] / params["reward_scale"]
        totals = np.sum(rewards, axis=0, where=record["played"], dtype=float)
        metrics = {"episode_steps": float(record["played"].sum(axis=0).mean())}
        return Outcome(score=float(totals.mean()), parts=tuple(totals.tolist()), metrics=metrics)

    def _problem(self, env: Any, n_envs: int) -> tuple[Env, Params]:
        if isinstance(env, ToyMdp):
            return ToyProblem.of(env), toy_params(env)
        assert isinstance(env, Gymnasium)
        return self._gymnasium(env.id, n_envs), {"reward_scale": np.float32(env.reward_scale)}

    def _make_gymnasium(self, env_id: str, n_envs: int) -> Env:
        from tuneviz.envs.gymnasium_import import GymnasiumProblem

        return GymnasiumProblem(self._job.make_env or env_id, n_envs)
