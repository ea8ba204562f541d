"""Events as the JSON that the database holds."""

import json
from typing import Any

import attrs

from tuneviz.search import events
from tuneviz.search.events import Change, Event, Result, Segment, SegmentId

_KINDS: dict[str, type] = {
    "segment": Segment,
    "result": Result,
    "end_trial": events.EndTrial,
    "stop_trial": events.StopTrial,
    "clone_trial": events.CloneTrial,
    "edit_trial": events.EditTrial,
    "add_budget": events.AddBudget,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def to_json(event: Event) -> tuple[str, str]:
    """Return the event's kind and its body."""
    body = json.dumps(event, separators=(",", ":"), default=_plain)
    return _NAMES[type(event)], body


def from_json(kind: str, body: str) -> Event:
    fields = with_tuples(json.loads(body))
    if "parts" in fields:  # its name in format 1
        fields["subscores"] = fields.pop("parts")
    if "id" in fields:
        fields["id"] = SegmentId(*fields["id"])
    if kind == "segment":
        fields["parent"] = fields["parent"] and SegmentId(*fields["parent"])
        fields["opponents"] = tuple(SegmentId(*each) for each in fields["opponents"])
        fields["changes"] = tuple(Change(**change) for change in fields["changes"])
    return _KINDS[kind](**fields)


def _plain(value: Any) -> Any:
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False, filter=lambda field, _: field.name != "suspect")
    # Commands can hold NumPy numbers, such as a trial's number taken from a table.
    return value.tolist()


def with_tuples(value: Any) -> Any:
    """Undo what JSON does to tuples; no event holds a list."""
    if isinstance(value, list):
        return tuple(map(with_tuples, value))
    if isinstance(value, dict):
        return {name: with_tuples(item) for name, item in value.items()}
    return value
