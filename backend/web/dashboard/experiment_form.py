"""Turns the plain words of the form into an experiment's settings, and its errors back."""

import math
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from backend.errors import Invalid, ServiceError
from backend.experiments.schemas import NewExperiment
from backend.web.api.problems import BadFields
from backend.web.dashboard.forms import checked

WINDOWS = (60, 600, 3600, 86_400, 7 * 86_400, 30 * 86_400)
DEFAULTS = {
    "name": "",
    "id_column": "",
    "sheet": "",
    "decimal": "",
    "kind": "clicks",
    "lowest": "1",
    "highest": "5",
    "cap": "",
    "sigma": "",
    "window": "3600",
    "confidence": "95",
    "epsilon": "",
    "control_arm_id": "",
    "model": "auto",
    "max_suggestions": "",
    "ends_at": "",
    "sticky": "on",
}
_FIELD_OF_SETTING = {
    "reward.min": "lowest",
    "reward.max": "highest",
    "reward.sigma": "sigma",
    "reward.window_seconds": "window",
    "delta": "confidence",
}

Form = Mapping[str, str]


def new_experiment(form: Form, arms: list[dict[str, Any]]) -> NewExperiment:
    if not form["name"].strip():
        raise Invalid("Give the experiment a name.", "name")
    confidence = _number(form, "confidence")
    if not 50 <= confidence < 100:
        raise Invalid("Enter a number from 50 to below 100.", "confidence")
    epsilon = _number(form, "epsilon") if form["epsilon"] else Decimal(0)
    budget = int(_number(form, "max_suggestions")) if form["max_suggestions"] else None
    settings = {
        "name": form["name"].strip(),
        "arms": arms,
        "reward": _reward(form) | {"window_seconds": float(_number(form, "window"))},
        "delta": float(1 - confidence / 100),
        "epsilon": float(epsilon / 100 if form["kind"] == "clicks" else epsilon),
        "model": form["model"],
        "sticky": bool(form["sticky"]),
        "control_arm_id": form["control_arm_id"] or None,
        "max_suggestions": budget,
        "ends_at": f"{form['ends_at']}T23:59:59Z" if form["ends_at"] else None,
    }
    return checked(NewExperiment, settings)


def errors_by_field(error: ServiceError, form: Form) -> dict[str, str]:
    """What concerns no field of the form is about the arms, and goes beside the catalog."""
    errors = {}
    for cause in error.causes if isinstance(error, BadFields) else [error]:
        field = _FIELD_OF_SETTING.get(cause.field or "", cause.field or "")
        if field == "highest" and form["kind"] == "revenue":
            field = "cap"
        if field in DEFAULTS or field == "catalog":
            errors[field] = cause.detail[:1].upper() + cause.detail[1:]
        else:
            errors["catalog"] = str(cause)
    return errors


def _reward(form: Form) -> dict[str, Any]:
    match form["kind"]:
        case "clicks":
            return {"type": "binary"}
        case "ratings":
            lowest, highest = float(_number(form, "lowest")), float(_number(form, "highest"))
            if highest <= lowest:
                raise Invalid("Enter a number above the lowest rating.", "highest")
            return {"type": "bounded", "min": lowest, "max": highest, "missing": "drop"}
        case "revenue":
            if (cap := float(_number(form, "cap"))) <= 0:
                raise Invalid("Enter an amount above 0.", "cap")
            return {"type": "bounded", "min": 0, "max": cap, "clip": True, "missing": "zero"}
        case "other":
            return {"type": "gaussian", "sigma": float(_number(form, "sigma"))}
    raise Invalid("Choose what a reward is.", "kind")


def _number(form: Form, field: str) -> Decimal:
    """A decimal, so that 95% confidence is a delta of exactly 0.05."""
    try:
        number = Decimal(form[field])
        if math.isfinite(number):
            return number
    except (InvalidOperation, ValueError):
        pass
    raise Invalid("Enter a number.", field)
