"""Turns settings into a form's text, and the fields that a person edited into a change."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from backend.errors import Invalid, ServiceError
from backend.experiments.schemas import ExperimentChange, Limits
from backend.results.schemas import Arm, Experiment
from backend.web.api.problems import BadFields
from backend.web.dashboard import launch_form
from backend.web.dashboard.formats import plural
from backend.web.dashboard.typed_numbers import typed_count

Form = Mapping[str, str]

_SLUG = "Use up to 100 letters, digits, hyphens and underscores, and start with a letter or digit."


def limit_fields(experiment: Experiment) -> dict[str, str]:
    return {
        "max_suggestions": str(experiment.max_suggestions or ""),
        "ends_at": f"{experiment.ends_at:%Y-%m-%dT%H:%M}" if experiment.ends_at else "",
    }


def experiment_fields(experiment: Experiment, chosen_arm_id: str | None) -> dict[str, str]:
    return {
        **limit_fields(experiment),
        **launch_form.fields_of(dict(experiment)),
        "name": one_line(experiment.name),
        "slug": experiment.slug,
        "serve_after": experiment.serve_after,
        "default_arm_id": chosen_arm_id or "",
    }


def arm_fields(arm: Arm) -> dict[str, str]:
    payload = "" if arm.payload is None else json.dumps(arm.payload, ensure_ascii=False, indent=2)
    return {
        "name": one_line(arm.name),
        "payload": payload,
        "available": "yes" if arm.available else "no",
    }


def edits_in(form: Form) -> dict[str, str]:
    """Only these are saved, so that an old page does not put back the rest."""
    shown = {name[4:]: text for name, text in form.items() if name.startswith("was_")}
    return {name: form[name] for name in shown if form.get(name, shown[name]) != shown[name]}


def read_edits(edits: Form) -> dict[str, Any]:
    return {name: _read(edits, name) for name in edits}


def why_it_would_end(limits: Limits, experiment: Experiment, now: datetime) -> str | None:
    issued = max(
        (part.counts.issued for part in experiment.by_segment), default=experiment.counts.issued
    )
    if limits.max_suggestions is not None and limits.max_suggestions <= issued:
        subject = "A segment" if experiment.segments else "It"
        return (
            f"{subject} has issued {plural(issued, 'suggestion')}, so a budget of "
            f"{limits.max_suggestions:,} is already spent."
        )
    if limits.ends_at is not None and limits.ends_at <= now:
        return "That deadline has already passed."
    return None


def would_forget(change: ExperimentChange, experiment: Experiment, now: datetime) -> bool:
    """Whether the retention period that it sets is already over."""
    days, closed_at = change.retention_days, experiment.closed_at
    if days is None or closed_at is None or experiment.forgotten_at:
        return False
    return now - closed_at >= timedelta(days=days)


def changed_by_another(name: str, text: str | None) -> str:
    value = f" to “{text}”" if text and name in ("name", "slug", "max_suggestions") else ""
    return f"Someone else has changed this{value}. Saving again replaces that."


def errors_by_field(error: ServiceError) -> dict[str, str]:
    errors = {}
    for cause in error.causes if isinstance(error, BadFields) else [error]:
        field = (cause.field or "").removeprefix("arms.0.")
        is_malformed_slug = field == "slug" and isinstance(error, BadFields)
        detail = cause.detail.removesuffix(".")
        errors[field] = _SLUG if is_malformed_slug else f"{detail[:1].upper()}{detail[1:]}."
    return errors


def _read(edits: Form, name: str) -> Any:
    text = edits[name].strip()
    if name == "default_arm_id":
        return edits[name] or None
    if name in launch_form.READERS:
        return launch_form.READERS[name](edits)
    if not text:
        if name in ("name", "slug"):
            raise Invalid(f"Enter a {name}.", name)
        return None
    match name:
        case "max_suggestions":
            return typed_count(edits, name)
        case "ends_at":
            return _time(text)
        case "available":
            return text == "yes"
        case "payload":
            return _json(text)
    return text


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise Invalid("Choose a day and a time.", "ends_at") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        detail = f'Enter JSON, such as {{"url": "/sale"}}. {error}'
        raise Invalid(detail, "payload") from None


def one_line(text: str) -> str:
    """A text field would drop a line break, and so seem edited."""
    return " ".join(text.splitlines())
