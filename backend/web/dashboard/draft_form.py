"""A draft in the New form. Only edited fields are read: the API can set more than they say."""

import json
from collections.abc import Iterable, Set
from datetime import datetime
from typing import Any

from backend.experiments.drafts import Body
from backend.web.dashboard import experiment_form, launch_form
from backend.web.dashboard.edit_form import one_line
from backend.web.dashboard.reward_form import METRIC_ROWS, Form, rows_in_use
from backend.web.dashboard.typed_numbers import as_typed
from backend.web.dashboard.upload import Upload

_MOST_TYPED_ARMS = 200
# By field, the parts of the reward or of a metric that it sets.
_PARTS = {
    "lowest": ["min"],
    "highest": ["max"],
    "cap": ["max"],
    "sigma": ["sigma"],
    "window": ["window_seconds"],
    "combine": ["combine"],
    "currency": ["currency", "rates"],
    "rates": ["currency", "rates"],
    "key": ["key"],
    "guardrail": ["guardrail"],
    "margin": ["guardrail"],
}
_FIELDS = {  # of each setting that has no field of its own name, or more than that
    "reward": ["kind", *_PARTS],
    "metrics": [row + field for row in METRIC_ROWS for field in ("kind", *_PARTS)],
    "delta": ["confidence"],
    "epsilon": ["epsilon", "kind"],  # a rate's is typed in percentage points
    "segments": ["segment_key", "segment_values"],
}


def fields_of(draft: Body, sent: Form = experiment_form.DEFAULTS) -> dict[str, str]:
    """The last day is in the time zone of the form that was `sent`."""
    reward, segments, ends_at = draft["reward"], draft["segments"], draft["ends_at"]
    fields = experiment_form.DEFAULTS | _arm_fields(draft) | _measure_fields(reward)
    for row, metric in zip(METRIC_ROWS, draft["metrics"], strict=False):
        fields |= {row + name: text for name, text in _metric_fields(metric).items()}
    if segments:
        fields |= {"segment_key": segments["key"], "segment_values": _listed(segments["values"])}
    if ends_at:
        zone = experiment_form.zone_of(sent)
        fields["ends_at"] = datetime.fromisoformat(ends_at).astimezone(zone).date().isoformat()
    rates = (reward["rates"] or {}).items()
    return fields | {
        "name": one_line(draft["name"]),
        "window": as_typed(reward["window_seconds"]),
        "combine": reward["combine"],
        "currency": reward["currency"] or "",
        "rates": "\n".join(f"{code} {as_typed(rate)}" for code, rate in rates),
        "confidence": as_typed(round(1 - draft["delta"], 14), percent=True),
        "epsilon": as_typed(draft["epsilon"] or None, percent=reward["type"] == "binary"),
        "control_share": as_typed(draft["control_share"], percent=True),
        "sticky": "on" if draft["sticky"] else "",
        **{n: as_typed(draft[n]) for n in ("top", "min_duration_seconds", "max_suggestions")},
        **{n: draft[n] or "" for n in ("slug", "goal", "model", "serve_after")},
        **{n: draft[n] or "" for n in ("control_arm_id", "default_arm_id")},
        **launch_form.fields_of(draft),
    }


def edited_fields(draft: Body, form: Form) -> set[str]:
    shown = fields_of(draft, form)
    # A browser sends every line break as CRLF.
    return {name for name in shown if form[name].splitlines() != shown[name].splitlines()}


def settings_of(draft: Body, form: Form, upload: Upload | None) -> Body:
    """Those that were edited. `upload` has the arms that replace the draft's."""
    edited, settings = edited_fields(draft, form), _new_arms(draft, upload)
    if "arms" in settings:
        edited.add("control_arm_id")
    for setting, read in experiment_form.readers((draft | settings)["arms"]).items():
        if edited.intersection(_FIELDS.get(setting, [setting])):
            settings[setting] = read(form)
    if "reward" in settings:
        settings["reward"] = _merged(draft["reward"], settings["reward"], edited)
    if "metrics" in settings:
        before = dict(zip(METRIC_ROWS, draft["metrics"], strict=False))
        settings["metrics"] = [
            _merged(before[row], metric, edited, row) if row in before else metric
            for row, metric in zip(rows_in_use(form), settings["metrics"], strict=True)
        ]
    if "slug" in edited and form["slug"].strip():
        settings["slug"] = form["slug"].strip()
    if "default_arm_id" in edited:
        settings["default_arm_id"] = form["default_arm_id"] or None
    return settings


def _new_arms(draft: Body, upload: Upload | None) -> Body:
    if upload is None or upload.catalog is None:
        return {}
    arms = upload.catalog.arms
    if not (upload.is_table or upload.factors):  # a name that is still there keeps its payload
        known = {arm["id"]: arm | {"features": None} for arm in draft["arms"]}
        arms = [known.get(arm["id"], arm) for arm in arms]
    return {"arms": arms, "factors": upload.factors}


def _merged(before: Body, read: Body, edited: Set[str], row: str = "") -> Body:
    if f"{row}kind" in edited:
        return read
    parts = (part for field in _PARTS if row + field in edited for part in _PARTS[field])
    return before | {part: read.get(part) for part in parts}


def _arm_fields(draft: Body) -> dict[str, str]:
    """Arms that could have been typed can be edited as text."""
    if factors := draft["factors"]:
        lines = (f"{name}: {_listed(levels)}" for name, levels in factors.items())
        return {"factors": "\n".join(lines)}
    arms = draft["arms"]
    are_names = all(
        one_line(arm["id"]).strip() == arm["id"] == (arm["name"] or arm["id"])
        and not arm["features"]
        for arm in arms
    )
    is_typed = are_names and len(arms) <= _MOST_TYPED_ARMS
    return {"names": "\n".join(arm["id"] for arm in arms)} if is_typed else {}


def _measure_fields(measure: Body) -> dict[str, str]:
    if measure["type"] == "binary":
        return {"kind": "clicks"}
    if measure["type"] == "gaussian":
        return {"kind": "other", "sigma": as_typed(measure["sigma"])}
    low, high = as_typed(measure["min"]), as_typed(measure["max"])
    if measure["min"] == 0 and measure["missing"] == "zero":
        return {"kind": "revenue", "cap": high}
    return {"kind": "ratings", "lowest": low, "highest": high}


def _metric_fields(metric: Body) -> dict[str, str]:
    fields = _measure_fields(metric) | {"key": metric["key"]}
    if rule := metric["guardrail"]:
        margin = as_typed(rule["margin"], percent=metric["type"] == "binary")
        fields |= {"guardrail": rule["direction"], "margin": margin}
    return fields


def _listed(levels: Iterable[Any]) -> str:
    texts = [one_line(one) if isinstance(one, str) else json.dumps(one) for one in levels]
    return (" | " if any("," in text for text in texts) else ", ").join(texts)
