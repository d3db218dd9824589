"""An experiment's events and milestones, in words."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from backend.results.claim import WHY_UNCERTIFIED
from backend.results.overview.history import History
from backend.results.schemas import Event, Experiment
from backend.web.dashboard.formats import count, plural

_CERTIFIED = {
    "single_survivor": "Closed: one arm was left",
    "within_epsilon": "Closed: the leader was close enough to every arm left",
    "identical_features": "Closed: the arms left had the same features",
}
_SETTINGS = {"max_suggestions": "budget", "ends_at": "deadline"}
_MOST_CHANGES = 3
_MODEL_CHANGES = {
    "direct": "Began to compare arms on their own rewards",
    "linear": "Began to compare arms through their features",
}


@dataclass(frozen=True)
class Entry:
    at: datetime
    text: str
    is_warning: bool = False


def timeline_of(experiment: Experiment, history: History) -> list[Entry]:
    """Newest first."""
    since = history.events[-1].at if history.has_earlier_events else experiment.created_at
    milestones = [entry for entry in _milestones(experiment, history) if entry.at >= since]
    entries = [_entry(event, experiment) for event in history.events] + milestones[::-1]
    return sorted(entries, key=lambda entry: entry.at, reverse=True)


def _entry(event: Event, experiment: Experiment) -> Entry:
    data = {name: str(value) for name, value in event.data.items()}
    match event.type:
        case "created":
            text = f"Started with {plural(experiment.arms_total, 'arm')}"
        case "closed":
            reason = data["reason"]
            text = _CERTIFIED.get(reason) or f"Closed with no winner: {WHY_UNCERTIFIED[reason]}"
        case "model_changed":
            text = _MODEL_CHANGES[data["model"]]
        case "withdrawn":
            text = f"Withdrew {data['name']}"
        case "changed":
            text = "; ".join(_changes(event.data["before"], event.data["after"]))
        case "warning":
            text = f"Warning: {data['detail']}"
        case other:
            text = other.replace("_", " ").capitalize()
    return Entry(event.at, text, event.type == "warning")


def _changes(before: Any, after: Any, whose: str = "the") -> Iterator[str]:
    for name in after:
        if name == "arms":
            for arm in list(after[name])[:_MOST_CHANGES]:
                yield from _changes(before[name][arm], after[name][arm], f"{arm}'s")
            if (more := len(after[name]) - _MOST_CHANGES) > 0:
                yield f"and {plural(more, 'more arm')}"
        else:
            old, new = (_value(side[name]) for side in (before, after))
            yield f"Changed {whose} {_SETTINGS.get(name, name)} from {old} to {new}"


def _milestones(experiment: Experiment, history: History) -> Iterator[Entry]:
    """Each time that the field halves."""
    before = experiment.arms_total
    for settled in history.settled:
        if 1 < settled.arms_active <= before / 2:
            before = settled.arms_active
            after = f"after {count(settled.suggestions)} suggestions"
            yield Entry(settled.at, f"Down to {plural(before, 'arm')}, {after}")


def _value(value: Any) -> str:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:79]}…"
