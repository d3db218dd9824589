"""Turns the plain words of the form into an experiment's settings, and its errors back."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

from backend.errors import Invalid, ServiceError
from backend.experiments.schemas import NewExperiment
from backend.schemas.base import LAST_TIME
from backend.web.api.problems import BadFields
from backend.web.dashboard import launch_form, reward_form, segment_form
from backend.web.dashboard.forms import checked
from backend.web.dashboard.rendering import now
from backend.web.dashboard.reward_form import Form
from backend.web.dashboard.typed_numbers import typed_count, typed_number

WINDOWS: tuple[float, ...] = (60, 600, 3600, 86_400, 7 * 86_400, 30 * 86_400)
MINIMUMS: tuple[float, ...] = tuple(days * 86_400 for days in (1, 7, 14, 28))
DEFAULTS = {
    "name": "",
    "slug": "",
    "default_arm_id": "",
    "names": "",
    "factors": "",
    "components": "",
    "chosen": "",
    "sheet": "",
    "decimal": "",
    **reward_form.DEFAULTS,
    "confidence": "95",
    "epsilon": "",
    "top": "",
    "control_arm_id": "",
    "model": "auto",
    "max_suggestions": "",
    "ends_at": "",
    "utc_offset": "",
    "sticky": "on",
    "goal": "prove",
    "min_duration_seconds": "",
    "control_share": "",
    "serve_after": "",
    "arm_count": "",
    "daily_visitors": "",
    "days": "14",
    "base_rate": "",
    "spread": "",
    **segment_form.DEFAULTS,
    **launch_form.DEFAULTS,
}
_FIELD_OF_SETTING = {
    "reward.window_seconds": "window",
    "reward.combine": "combine",
    "reward.rates": "rates",
    "delta": "confidence",
    "segments.key": "segment_key",
    "segments.values": "segment_values",
    "priors": "prior_weight",
}


def new_experiment(form: Form, arms: list[dict[str, Any]], **more: object) -> NewExperiment:
    """`more` has the factors and the priors."""
    settings = {setting: read(form) for setting, read in readers(arms).items()}
    return checked(NewExperiment, {"arms": [] if more.get("factors") else arms} | settings | more)


def readers(arms: list[dict[str, Any]]) -> dict[str, Callable[[Form], Any]]:
    """What reads each setting, in the order of the page."""
    return {
        "reward": reward_form.reward_of,
        "metrics": reward_form.metrics_of,
        "goal": lambda form: form["goal"] or DEFAULTS["goal"],
        "delta": delta_of,
        "epsilon": lambda form: reward_form.typed_gap(form, "epsilon", reward_form.reward_of(form)),
        "top": lambda form: typed_count(form, "top") if form["top"].strip() else 1,
        "control_arm_id": lambda form: _control(form, arms),
        "model": lambda form: form["model"],
        "min_duration_seconds": _minimum,
        "max_suggestions": budget_of,
        "ends_at": end_of,
        "control_share": _control_share,
        "serve_after": lambda form: form["serve_after"] or None,
        "sticky": lambda form: bool(form["sticky"]),
        "segments": segment_form.segments_of,
        **launch_form.READERS,
        "name": _name,
    }


def _name(form: Form) -> str:
    if not (name := form["name"].strip()):
        raise Invalid("Give the experiment a name.", "name")
    return name


def errors_by_field(error: ServiceError) -> dict[str, str]:
    """What concerns no field of the form is about the arms, and goes beside the catalog."""
    errors = {}
    for cause in error.causes if isinstance(error, BadFields) else [error]:
        field = _FIELD_OF_SETTING.get(cause.field or "", cause.field or "")
        errors[field if field in DEFAULTS else "catalog"] = (
            cause.detail[:1].upper() + cause.detail[1:]
        )
    return errors


def delta_of(form: Form) -> float:
    wanted = "a number from 50 to below 100"
    confidence = typed_number(form, "confidence", wanted, lambda n: 50 <= n < 100, percent=True)
    return float(1 - confidence / 100)


def _control(form: Form, arms: list[dict[str, Any]]) -> str | None:
    # A browser sends every line break as CRLF, so an id is matched by its lines.
    wanted = form["control_arm_id"].splitlines()
    control = next((arm["id"] for arm in arms if arm["id"].splitlines() == wanted), None)
    if wanted and control is None:
        raise Invalid("That is no longer one of the arms. Choose again.", "control_arm_id")
    if control is None and reward_form.has_guardrail(form):
        raise Invalid("A guardrail compares with the control, so choose one.", "control_arm_id")
    return control


def _control_share(form: Form) -> float | None:
    if not form["control_share"].strip():
        return None
    if not form["control_arm_id"]:
        raise Invalid("Choose a control first, or leave this empty.", "control_share")
    wanted = "a number above 0 and below 100"
    share = typed_number(form, "control_share", wanted, lambda n: 0 < n < 100, percent=True)
    return float(share / 100)


def _minimum(form: Form) -> int | None:
    if not form["min_duration_seconds"]:
        return None
    seconds, end = typed_count(form, "min_duration_seconds"), end_of(form)
    if end and seconds > (datetime.fromisoformat(end) - now()).total_seconds():
        problem = "That runs past the last day, so no winner could be named."
        raise Invalid(problem, "min_duration_seconds")
    return seconds


def budget_of(form: Form) -> int | None:
    return typed_count(form, "max_suggestions") if form["max_suggestions"].strip() else None


def end_of(form: Form) -> str | None:
    if not form["ends_at"]:
        return None
    with suppress(ValueError, OverflowError):
        end = datetime.combine(date.fromisoformat(form["ends_at"]), time(23, 59, 59), zone_of(form))
        if now() <= end and end.astimezone(UTC).date() < LAST_TIME.date():
            return f"{end.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    raise Invalid("Choose a day from today on.", "ends_at")


def zone_of(form: Form) -> timezone:
    try:
        return timezone(timedelta(minutes=float(form["utc_offset"] or 0)))
    except (ValueError, OverflowError):
        raise Invalid("Choose a day from today on.", "ends_at") from None
