"""The second step: which settings are fixed, and which are searched."""

from functools import partial

import ipywidgets

from tuneviz.settings.env import EXITS
from tuneviz.settings.evaluation import STARTS
from tuneviz.settings.fields import Field
from tuneviz.settings.presets import PRESETS
from tuneviz.settings.schema import AGENT
from tuneviz.widgets.builder.data_step import ON_DATA_STEP
from tuneviz.widgets.builder.form import Form
from tuneviz.widgets.components.parts import (
    Note,
    button,
    card,
    make,
    on_edit,
    plain,
    row,
    set_class,
    show_if,
)
from tuneviz.widgets.state.draft import Draft

_GROUPS = {
    "": ("Your settings", ""),
    "trainer": ("Learner", "How the agent learns"),
    "policy": ("Network", "What turns observations into actions"),
    "env": ("Environment", "The problem, as the agent meets it in training"),
    "rules": ("Rules of the account", "They hold in training, in the score and in the verdict"),
    "evaluation": ("Score", "The same for every trial"),
}
_RULES = {f"env.{name}" for name in ("long_only", "lot_size", *EXITS)}
_BASKET_RULES = {"env.max_weight", "env.max_gross", "env.max_net"}
_STEADIER = "evaluation.folds", "evaluation.seeds", "evaluation.max_drawdown"


class SpaceStep(ipywidgets.Box):
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._presets = {
            name: button(name, partial(self._apply, name), "tv-chip") for name in PRESETS
        }
        self._filter = make(
            ipywidgets.Text,
            "tv-wide",
            description="Find",
            placeholder="a name, or a word of its help",
        )
        self._all = make(ipywidgets.Checkbox, description="Show all settings", indent=False)
        self._note, self._problem = Note(), Note()
        self._forms = {group: Form(draft) for group in _GROUPS}
        self._cards = {
            group: card(title, self._forms[group], hint=hint)
            for group, (title, hint) in _GROUPS.items()
        }
        self._preset_row = row(*self._presets.values())
        top = card(
            "What to search",
            self._preset_row,
            row(self._filter, self._all),
            self._note,
            self._problem,
            hint="Give any setting a range or choices.",
        )
        super().__init__([top, *self._cards.values()], **plain(ipywidgets.Box, "tv-column"))
        on_edit(self._filter, self.sync)
        on_edit(self._all, self.sync)

    def sync(self) -> None:
        for group, form in self._forms.items():
            form.show("settings", partial(self._is_shown, group))
            show_if(form.children, self._cards[group])
        is_empty = not any(form.children for form in self._forms.values())
        self._note.say("No setting matches." if is_empty else "")
        self._problem.warn(self._draft.problem("settings"))
        show_if(self._draft.schema is AGENT, self._preset_row)
        for name, chip in self._presets.items():
            is_chosen = self._draft.values["settings"] == self._draft.with_preset(name)
            set_class(chip, "tv-chosen", is_chosen)

    def _is_shown(self, group: str, name: str, field: Field) -> bool:
        draft, prefix = self._draft, name.partition(".")[0]
        home = "rules" if name in _RULES | _BASKET_RULES else prefix
        if group != (home if prefix in draft.schema.groups else ""):
            return False
        if ("settings", name) in draft.problems:
            return True
        if name == "evaluation.holdout":  # Only a refit turns it off.
            return name in draft.values["settings"]
        if words := self._filter.value.lower().split():
            return all(word in f"{name} {field.label} {field.help}".lower() for word in words)
        if name in (*ON_DATA_STEP, *STARTS) and draft.needs_bars:
            return self._all.value or draft.is_searched(name)
        if name in (*_STEADIER, *_RULES) and draft.needs_bars:
            return True
        if name in _BASKET_RULES and draft.is_basket:
            return True
        is_given = name in draft.values["settings"] or ("settings", name) in draft.entries
        return self._all.value or field.common or is_given

    def _apply(self, name: str) -> None:
        draft = self._draft
        draft.set_settings(draft.with_preset(name))
        typed = ", ".join(draft.field("settings", each).label for each in draft.typed_settings())
        self._note.say(typed and f"What you typed stays: {typed}. Empty a field to let it go.")
