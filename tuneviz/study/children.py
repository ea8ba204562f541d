"""Studies that belong to another, such as replays: same bars and code, in a subfolder."""

from typing import Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.study import folder as layout
from tuneviz.study import launch
from tuneviz.study.own_code import check_trust
from tuneviz.study.sizing import Resources
from tuneviz.study.store import DATABASE, Store
from tuneviz.study.study import Study

FOLDER = "children"


def child(parent: Study, name: str, trust: bool, changes: dict[str, Any]) -> Study:
    asked = {key: changes.pop(key) for key in attrs.fields_dict(Resources) if key in changes}
    experiment = attrs.evolve(parent.experiment, **changes)
    folder = parent.folder / FOLDER / name
    if (folder / DATABASE).exists():
        study = Study(folder)
        if layout.differences(study.experiment, experiment):
            raise TunevizError(f"{folder} holds a different study; move or delete it.")
        return study if study.status == "running" else study.resume(trust=trust, **asked)
    with Store(parent.folder) as store:
        check_trust(store, trust)
        resources = launch.resources_to_resume(store, asked)
        layout.check_vacant(folder)
        bars = layout.stored_bars(store)
        about_code = {fact: store.fact(fact) for fact in ("has_match", "origin")}
        layout.create(folder, experiment, bars, store.code(), about_code)
    with Store(folder) as store:
        launch.launch(store, resources)
    return Study(folder)
