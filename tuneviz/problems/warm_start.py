"""Earlier weights and settings, as a study that begins from them keeps them."""

import base64
import io
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import plain, to_data
from tuneviz.settings.evaluation import COSTS
from tuneviz.settings.presets import IMPLIED
from tuneviz.settings.schema import AGENT

if TYPE_CHECKING:
    import pandas as pd

    from tuneviz.agent.trained import TrainedPolicy
    from tuneviz.settings.periods import Periods

_SHAPING = ("policy.", "network.", "trainer.kind", "env.observation", "env.actions", "env.time_dim")
"""The settings that give the weights their meaning."""


def _plain_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in settings.items()}


@attrs.frozen(kw_only=True)
class WarmStart:
    """All of it is plain data, so that a study needs its source no more."""

    source: str | None
    """The folder that it came from, if any."""
    settings: Mapping[str, Any] = attrs.field(converter=_plain_values, repr=False)
    seen: tuple[str, ...] = attrs.field(converter=plain)
    """The times of the first and the last bar that had a part in the weights."""
    feature_columns: tuple[str, ...] = attrs.field(converter=plain)
    symbols: tuple[str, ...] = attrs.field(default=(), converter=plain)
    has_network: bool
    npy: str = attrs.field(repr=False)
    """The weights, a row for each member, in base 64."""

    @staticmethod
    def of(agent: "TrainedPolicy", source: str | None) -> "WarmStart":
        import numpy as np

        np.save(file := io.BytesIO(), np.atleast_2d(agent.weights))
        settings = {n: v for n, v in agent.settings.items() if not n.startswith("evaluation.")}
        # What a trial trained with may be below what trading costs.
        scored = {f"env.{name}": getattr(agent.env, name) for name in COSTS}
        return WarmStart(
            source=source,
            settings={name: to_data(value) for name, value in (settings | scored).items()},
            seen=[time.isoformat() for time in agent.seen],
            feature_columns=agent.feature_columns,
            symbols=agent.symbols,
            has_network=agent.network is not None,
            npy=base64.b64encode(file.getvalue()).decode(),
        )

    def weights(self, trial: int) -> Any:
        """The members of a committee are dealt out to the trials in turn."""
        import numpy as np

        members = np.load(io.BytesIO(base64.b64decode(self.npy)), allow_pickle=False)
        return members[trial % len(members)]

    def inherited(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the earlier settings that are not given and would not go without saying."""
        named = {AGENT.unqualify(name)[0]: value for name, value in given.items()}
        for name, value in named.items():
            if name.startswith(_SHAPING) and plain(value) != self.settings.get(name):
                raise TunevizError(
                    f"`{name}` must stay {self.settings.get(name)!r}, as it was for the weights in "
                    "`start_from`."
                )
        usual = {name: field.default for name, field in AGENT.fields_in_use(self.settings).items()}
        return {
            name: value
            for name, value in self.settings.items()
            if name not in named
            and (name in (*IMPLIED, "trainer.kind") or value != usual.get(name, ...))
        }

    def check(self, bars: "pd.DataFrame", periods: "Periods", *, has_network: bool) -> None:
        """`bars` are those before the test period."""
        from tuneviz.market.basket import symbols_of
        from tuneviz.market.features import feature_columns

        if {*(symbols := symbols_of(bars))} != {*self.symbols}:
            raise TunevizError(_other_assets(self.symbols, symbols))
        if (columns := tuple(feature_columns(bars))) != self.feature_columns:
            raise TunevizError(
                f"The weights in `start_from` need the features {list(self.feature_columns)}, and "
                f"this experiment has {list(columns)}. Pass the same `features`."
            )
        if has_network != self.has_network:
            raise TunevizError(
                f"The weights in `start_from` need {'the same' if self.has_network else 'no'} "
                "`network`."
            )
        if periods.test and (last := datetime.fromisoformat(self.seen[1])) > bars.index[-1]:
            raise TunevizError(
                f"The weights in `start_from` have seen the bars up to {last}, so those cannot be "
                "test bars. Set `evaluation.test_start` to a later date, and bring bars from after "
                "it."
            )

    def has_seen(self, bars: "pd.DataFrame") -> int:
        """Count those of the bars that lie in the period that it has seen."""
        return len(bars.loc[slice(*map(datetime.fromisoformat, self.seen))])


def _other_assets(earlier: tuple[str, ...], given: tuple[str, ...]) -> str:
    from tuneviz.market.reading.description import summarise_names

    if not earlier:
        return "The weights in `start_from` trade one asset, and these bars are a basket."
    lacking, added = [s for s in earlier if s not in given], [s for s in given if s not in earlier]
    fault = f"lack {summarise_names(lacking)}" if lacking else f"add {summarise_names(added)}"
    return (
        f"The weights in `start_from` trade a basket of {len(earlier)}, and these bars {fault}. "
        "Bring the bars of the same symbols."
    )
