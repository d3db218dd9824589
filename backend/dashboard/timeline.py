"""An experiment's events and milestones, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from backend.dashboard.formats import count, plural
from backend.dashboard.verdict import WHY_UNCERTIFIED
from backend.schemas.experiments import Experiment
from backend.schemas.results import Event
from backend.services.overview.history import History

_CERTIFIED = {
    "single_survivor": "Closed: one arm was left",
    "within_epsilon": "Closed: the leader was close enough to every arm left",
    "identical_features": "Closed: the arms left had the same features",
}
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
        case "warning":
            text = f"Warning: {data['detail']}"
        case other:
            text = other.replace("_", " ").capitalize()
    return Entry(event.at, text, event.type == "warning")


def _milestones(experiment: Experiment, history: History) -> Iterator[Entry]:
    """Each time that the field halves."""
    before = experiment.arms_total
    for settled in history.settled:
        if 1 < settled.arms_active <= before / 2:
            before = settled.arms_active
            after = f"after {count(settled.suggestions)} suggestions"
            yield Entry(settled.at, f"Down to {plural(before, 'arm')}, {after}")
