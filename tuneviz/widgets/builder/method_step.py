"""The third step: the method, its budget and where it runs."""

from functools import partial

import ipywidgets

from tuneviz.search.foreign import OwnObject
from tuneviz.search.methods import METHODS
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


class MethodStep(ipywidgets.Box):
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._chips = {
            kind: button(method.__name__, partial(draft.set_method, kind), "tv-chip")
            for kind, method in METHODS.items()
        }
        self._about, self._own, self._problem = Note(), Note(), Note()
        self._all = make(ipywidgets.Checkbox, description="Show all options", indent=False)
        self._options, self._budget, self._resources = Form(draft), Form(draft), Form(draft)
        self._start, self._place_problem = Form(draft), Note()
        choice = row(*self._chips.values(), self._all)
        super().__init__(
            [
                card("Method", choice, self._about, self._own, self._problem, self._options),
                card(
                    "Budget",
                    self._budget,
                    self._start,
                    hint="More can be added while the study runs, or after.",
                ),
                card(
                    "Where it runs",
                    self._place_problem,
                    self._resources,
                    hint="In the background, apart from the kernel.",
                ),
            ],
            **plain(ipywidgets.Box, "tv-column"),
        )
        on_edit(self._all, self.sync)

    def sync(self) -> None:
        draft, kind = self._draft, self._draft.method
        for each, chip in self._chips.items():
            set_class(chip, "tv-chosen", each == kind)
        self._about.say((METHODS[kind].__doc__ or "").partition("\n")[0])
        self._problem.warn(draft.problem("method"))
        show_if(not all(field.common for field in draft.fields(kind).values()), self._all)
        values, options = draft.values[kind], draft.options()
        own = [name for name in options if isinstance(values.get(name), OwnObject)]
        self._own.say(
            " ".join(f"{draft.field(kind, n).label}: `{values[n]}`, from Python." for n in own)
        )
        self._options.show(
            kind,
            lambda name, field: (
                name in options
                and name not in own
                and (self._all.value or field.common or draft.get(kind, name) != field.default)
            ),
        )
        self._budget.show("budget")
        self._start.show("start", lambda *_: draft.problem_class.makes_agents)
        self._place_problem.warn(draft.problem("resources"))
        self._resources.show("resources")
