"""Which settings exist, and how dotted values become typed settings."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.env import Broker, Env, Gymnasium, ToyMdp, Trading
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.fields import Field, coerce, fields_of
from tuneviz.settings.policy import Conv, Lstm, Mlp, Policy, StackedLstm, Torso
from tuneviz.settings.trainer import A2c, Direct, Dqn, Ppo, Trainer

UNREAD_BY_DIRECT = (
    *("env.reward", "env.reward_scale", "env.state_int_scale", "env.episode_duration"),
    *("env.drawdown_call", "env.target_call", "policy.previous_action", "policy.previous_reward"),
)
"""The direct learner has no rewards or episodes, and its network sees only the market."""


@attrs.frozen
class AgentSettings:
    """Every setting of one of tuneviz's own agents."""

    env: Env
    policy: Policy
    trainer: Trainer
    evaluation: Evaluation

    @property
    def trading(self) -> Trading:
        assert isinstance(self.env, Trading)
        return self.env

    def conflicts(self) -> list[str]:
        found = []
        if isinstance(self.trainer, Dqn) and isinstance(self.policy, Lstm | StackedLstm):
            found.append(
                f"`trainer.kind` 'dqn' replays single steps, so it cannot train the memory of "
                f"`policy.kind` '{self.policy.kind}'; use 'ppo' or 'a2c'."
            )
        has_window = isinstance(self.env, Trading) and self.env.window_columns
        if isinstance(self.policy, Conv) and not has_window:
            found.append(
                f"`policy.kind` '{self.policy.kind}' slides along a window of bars, and this "
                "`env` shows none; use 'mlp' or 'lstm'."
            )
        if getattr(self.trainer, "guided_lambda", 0) and not isinstance(self.env, Trading):
            found.append("`trainer.guided_lambda` is only for trading, whose expert sees prices.")
        is_sized = isinstance(self.env, Trading) and self.env.actions == "sized"
        if isinstance(self.trainer, Dqn) and is_sized:
            found.append("`trainer.kind` 'dqn' needs `env.actions` to be 'orders' or 'positions'.")
        if isinstance(self.trainer, Direct):
            found += self._conflicts_with_direct(is_sized)
        return found

    def _conflicts_with_direct(self, is_sized: bool) -> list[str]:
        if not is_sized:
            return ["`trainer.kind` 'direct' only trades, and needs `env.actions` to be 'sized'."]
        if isinstance(self.policy, Lstm | StackedLstm):
            return [f"`policy.kind` '{self.policy.kind}' needs `trainer.kind` 'ppo' or 'a2c'."]
        unread = []
        for name in UNREAD_BY_DIRECT:
            group, leaf = name.split(".")
            if getattr(getattr(self, group), leaf) != AGENT.fields[name].default:
                unread.append(f"`{name}` would have no effect under `trainer.kind` 'direct'.")
        return unread


@attrs.frozen(slots=False)
class Schema:
    """Groups of typed settings, and perhaps free ones that belong to the user's own code.

    A group with several classes has a `kind` setting, which picks one; the first is the default.
    `trainer.dqn.model_gamma` sets `trainer.model_gamma` only when the kind is 'dqn'.
    """

    groups: Mapping[str, tuple[Any, ...]]
    free_prefix: str | None = None
    """Any name that starts with this is a setting too."""
    immutable: tuple[str, ...] = ()
    """The free settings that cannot change during training."""
    all_immutable: bool = False
    deterministic: bool = False
    """Whether a point always scores the same, so that trying it twice is a waste."""

    @cached_property
    def fields(self) -> dict[str, Field]:
        """Every typed setting by dotted name, as the first kind that has it declares it."""
        found: dict[str, Field] = {}
        for group, classes in self.groups.items():
            for settings_class in classes:
                for name, field in self._class_fields(group, settings_class).items():
                    found.setdefault(name, field)
        return found

    def fields_in_use(self, values: Mapping[str, Any]) -> dict[str, Field]:
        """Return the typed settings of the kinds that `values` picks, by dotted name."""
        found: dict[str, Field] = {}
        for group in self.groups:
            found |= self._class_fields(group, self._class_for(group, values))
        return found

    def field(self, name: str) -> Field | None:
        general, kind = self.unqualify(name)
        if kind:
            return self.fields_in_use({f"{name.split('.')[0]}.kind": kind}).get(general)
        if name not in self.fields and self._is_free(name):
            mutable = not self.all_immutable and name not in self.immutable
            return Field(label=name, help="", name=name, mutable=mutable)
        return self.fields.get(name)

    def unqualify(self, name: str) -> tuple[str, str | None]:
        """Split `trainer.dqn.model_gamma` into `trainer.model_gamma` and 'dqn'."""
        group, *rest = name.split(".")
        if len(rest) == 2 and rest[0] in self.kinds(group):
            return f"{group}.{rest[1]}", rest[0]
        return name, None

    def kinds(self, group: str) -> tuple[str, ...]:
        classes = self.groups.get(group, ())
        return tuple(each.kind for each in classes) if len(classes) > 1 else ()

    def applies(self, name: str, values: Mapping[str, Any]) -> bool:
        """Whether the setting has any effect, given the kinds and other names in `values`."""
        general, kind = self.unqualify(name)
        group, _, leaf = general.partition(".")
        if not self.kinds(group) or leaf == "kind":
            return True
        chosen = self._class_for(group, values)
        if kind is None and f"{group}.{chosen.kind}.{leaf}" in values:
            return False
        return kind in (None, chosen.kind) and leaf in fields_of(chosen)

    def in_effect(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values that apply, under their general names."""
        return {
            self.unqualify(name)[0]: value
            for name, value in values.items()
            if self.applies(name, values)
        }

    def build(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return each group's settings object, or raise with every conflict among them."""
        arguments: dict[str, dict[str, Any]] = {group: {} for group in self.groups}
        fields = self.fields_in_use(values)
        for name, value in self.in_effect(values).items():
            group, _, leaf = name.partition(".")
            if name in fields and leaf != "kind":
                arguments[group][leaf] = coerce(name, fields[name], value)
        built = {g: self._class_for(g, values)(**arguments[g]) for g in self.groups}
        conflicts = [conflict for group in built.values() for conflict in group.conflicts()]
        if "policy" in built:
            conflicts += AgentSettings(**built).conflicts()
        if conflicts:
            raise TunevizError("\n".join(conflicts))
        return built

    def _is_free(self, name: str) -> bool:
        return self.free_prefix is not None and name.startswith(self.free_prefix)

    def _class_for(self, group: str, values: Mapping[str, Any]) -> Any:
        kind, kinds = values.get(f"{group}.kind"), self.kinds(group)
        return self.groups[group][kinds.index(kind) if kind in kinds else 0]

    def _class_fields(self, group: str, settings_class: type) -> dict[str, Field]:
        fields = fields_of(settings_class)
        if kinds := self.kinds(group):
            kind = Field(
                label=_KIND_LABELS[group],
                help=" ".join(f"{c.kind}: {c.__doc__}" for c in self.groups[group]),
                name="kind",
                type=Literal[kinds],
                default=kinds[0],
                common=True,
            )
            fields = {"kind": kind} | fields
        return {f"{group}.{name}": field for name, field in fields.items()}


_KIND_LABELS = {"env": "Problem", "policy": "Network", "trainer": "Learner"}

AGENT = Schema(
    {
        "env": (Trading, ToyMdp, Gymnasium),
        "policy": (Mlp, Conv, Lstm, StackedLstm),
        "trainer": (Ppo, A2c, Dqn, Direct),
        "evaluation": (Evaluation,),
    }
)
KERAS_AGENT = attrs.evolve(AGENT, free_prefix="network.", all_immutable=True)
STRATEGY = Schema(
    {"env": (Broker,), "evaluation": (Evaluation,)}, free_prefix="strategy.", deterministic=True
)


def own_trainer(immutable: tuple[str, ...] = ()) -> Schema:
    return Schema({}, free_prefix="", immutable=immutable)


def agent_settings(
    values: Mapping[str, Any], network: Any = None, metrics: Any = None
) -> AgentSettings:
    """`network` and `metrics` are the user's code, as `Experiment` takes it."""
    built = AGENT.build(values)
    built["evaluation"] = attrs.evolve(built["evaluation"], functions=metrics or {})
    if network:
        own = sorted((name, v) for name, v in values.items() if name.startswith("network."))
        built["policy"] = attrs.evolve(built["policy"], torso=Torso(network, tuple(own)))
    return AgentSettings(**built)
