"""An experiment's events and milestones, in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from backend.results.claim import WHY_UNCERTIFIED
from backend.results.overview.history import MOST_CHANGED_ARMS, History
from backend.results.schemas import Event, Experiment
from backend.web.dashboard.formats import count, plural

Words = list[str | datetime]  # a time is kept as one, so that it is shown in the reader's zone

_CERTIFIED = {
    "single_survivor": "Closed: one arm was left",
    "within_epsilon": "Closed: the leader was close enough to every arm left",
    "identical_features": "Closed: the arms left had the same features",
}
_SETTINGS = {
    "max_suggestions": "the budget",
    "ends_at": "the deadline",
    "serve_after": "what is shown if there is no winner",
    "default_arm_id": "the arm that uncounted visitors see",
    "traffic_share": "the share of visitors who enter",
    "retention_days": "the retention period",
}
_PUBLIC = {"suggestions": "ask for suggestions", "rewards": "ask for suggestions and send rewards"}
_MODEL_CHANGES = {
    "direct": "Began to compare arms on their own rewards",
    "linear": "Began to compare arms through their features",
}
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Entry:
    at: datetime
    words: Words
    is_warning: bool = False


def timeline_of(experiment: Experiment, history: History) -> list[Entry]:
    """Newest first."""
    since = history.events[-1].at if history.has_earlier_events else experiment.created_at
    milestones = [entry for entry in _milestones(experiment, history) if entry.at >= since]
    entries = [
        Entry(event.at, _words(index, experiment, history), _is_warning(event))
        for index, event in enumerate(history.events)
        if event.data.get("code") != "guardrail_breached"  # its withdrawal says the same
    ]
    return sorted(entries + milestones[::-1], key=lambda entry: entry.at, reverse=True)


def _is_warning(event: Event) -> bool:
    return event.type == "warning" or "guardrail" in event.data


def _words(index: int, experiment: Experiment, history: History) -> Words:
    event = history.events[index]
    data: dict[str, Any] = event.data
    match event.type:
        case "created" if data.get("draft"):
            return ["Saved as a draft"]
        case "draft_changed":
            return [f"Edited the draft: {', '.join(data['settings'])}"]
        case "created" | "started":
            return [f"Started with {plural(history.arms_at_start, 'arm')}"]
        case "catalog_changed":
            counts = {
                "added": data["added"],
                "unavailable": len(data["unavailable"]),
                "available again": len(data["available"]),
            }
            parts = (f"{plural(n, 'arm')} {words}" for words, n in counts.items() if n)
            return [f"Catalog: {', '.join(parts)}"]
        case "closed":
            later, earlier = history.events[:index][::-1], history.events[index + 1 :]
            return [_close(data["reason"], experiment, _next_turn(earlier), _next_turn(later))]
        case "reopened":
            return _joined([["Reopened"], *_changes(data, history.names)])
        case "changed":
            return _joined(list(_changes(data, history.names)))
        case "model_changed":
            return [_MODEL_CHANGES[data["model"]]]
        case "withdrawn" if key := data.get("guardrail"):
            return [f"Withdrew {history.names[data['arm_id']]}: it broke the guardrail on {key}"]
        case "withdrawn":
            return [f"Withdrew {history.names[data['arm_id']]}"]
        case "warning":
            return [f"Warning: {data['detail']}"]
    return [event.type.replace("_", " ").capitalize()]


def _next_turn(events: list[Event]) -> str | None:
    return next((event.type for event in events if event.type in ("closed", "reopened")), None)


def _close(reason: str, experiment: Experiment, before: str | None, after: str | None) -> str:
    """Only the close that stands has its claim repeated."""
    if experiment.result and after is None:
        revised = "Result revised. " if before == "closed" else ""
        closed = "Closed. " if experiment.certified else ""
        return f"{revised or closed}{experiment.result.summary}"
    if before == "closed":
        text = "Result revised"
    elif reason in _CERTIFIED and experiment.top > 1:
        text = f"Closed: the best {experiment.top} were found"
    else:
        text = _CERTIFIED.get(reason) or f"Closed with no winner: {WHY_UNCERTIFIED[reason]}"
    return f"{text} (since {'reopened' if after == 'reopened' else 'revised'})"


def _changes(data: dict[str, Any], names: Mapping[str, str]) -> Iterator[Words]:
    before, after = data["before"], data["after"]
    for setting in (name for name in after if name != "arms"):
        old, new = (_value(setting, side[setting], names) for side in (before, after))
        subject = _SETTINGS.get(setting, f"the {setting}")
        if setting == "public":
            yield [f"Let browsers {new}" if new else "Shut browsers out"]
        elif before[setting] is None:
            yield [f"Set {subject} to ", new]
        elif after[setting] is None:
            yield [f"Removed {subject} of ", old]
        else:
            yield [f"Changed {subject} from ", old, " to ", new]
    arms = after.get("arms", {})
    for arm in list(arms)[:MOST_CHANGED_ARMS]:
        if "name" in arms[arm]:
            old, new = (_quoted(side["arms"][arm]["name"]) for side in (before, after))
            yield [f"Renamed the arm {old} to {new}"]
        if "payload" in arms[arm]:
            yield [f"Changed the payload of {names[arm]}"]
    if (more := len(arms) - MOST_CHANGED_ARMS) > 0:
        yield [f"Changed {plural(more, 'more arm')}"]


def _value(setting: str, value: Any, names: Mapping[str, str]) -> str | datetime:
    if value is None:
        return ""
    match setting:
        case "ends_at":
            return datetime.fromisoformat(value)
        case "max_suggestions":
            return plural(value, "suggestion")
        case "serve_after":
            return f"the {value}"
        case "default_arm_id":
            return names[value]
        case "public":
            return _PUBLIC[value]
        case "traffic_share":
            return f"{100 * value:g}%"
        case "retention_days":
            return f"{value:g} day{'' if value == 1 else 's'}"
    return _quoted(value)


def _quoted(name: str) -> str:
    return f"“{name}”" if len(name) <= _LONGEST_NAME else f"“{name[: _LONGEST_NAME - 1]}…”"


def _joined(sentences: list[Words]) -> Words:
    return [part for sentence in sentences for part in (". ", *sentence)][1:]


def _milestones(experiment: Experiment, history: History) -> Iterator[Entry]:
    """Each time that the field halves."""
    before = experiment.arms_total
    for settled in history.settled:
        if 1 < settled.arms_active <= before / 2:
            before = settled.arms_active
            after = f"after {count(settled.suggestions)} suggestions"
            yield Entry(settled.at, [f"Down to {plural(before, 'arm')}, {after}"])
