"""The form's reward, its currency and its metrics, as settings."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from backend.errors import Invalid
from backend.schemas.terms import MAX_METRICS, Currency, MetricKey
from backend.web.dashboard.typed_numbers import typed_count, typed_number

Form = Mapping[str, str]
Settings = dict[str, Any]

METRIC_ROWS = [f"metric-{number}-" for number in range(1, MAX_METRICS + 1)]  # their fields' prefix
_MEASURE = {"kind": "clicks", "lowest": "1", "highest": "5", "cap": "", "sigma": ""}
_METRIC = _MEASURE | {"key": "", "guardrail": "", "margin": ""}
DEFAULTS = {
    **_MEASURE,
    "window": "3600",
    "combine": "first",
    "currency": "",
    "rates": "",
    **{row + name: value for row in METRIC_ROWS for name, value in _METRIC.items()},
}
_CURRENCY: TypeAdapter[str] = TypeAdapter(Currency)
_KEY: TypeAdapter[str] = TypeAdapter(MetricKey)
# JPY 0.0062, "JPY": 0.0062, or 1 JPY = 0.0062 USD
_RATE = re.compile(r"""(?:1\s*)?"?([A-Z]{3})"?[\s:=;,]+(\d.*?)\s*([A-Z]{3})?[,;]?""")


def reward_of(form: Form) -> Settings:
    reward = _measure(form) | {"window_seconds": typed_count(form, "window")}
    has_amounts = any(form[f"{row}kind"] == "revenue" for row in ("", *rows_in_use(form)))
    money = _money(form) if has_amounts else {}
    return reward | {"combine": form["combine"] or DEFAULTS["combine"]} | money


def rows_in_use(form: Form) -> list[str]:
    return [row for row in METRIC_ROWS if form[f"{row}key"].strip()]


def has_guardrail(form: Form) -> bool:
    return any(form[f"{row}guardrail"] for row in rows_in_use(form))


def metrics_of(form: Form) -> list[Settings]:
    metrics: list[Settings] = []
    for row in rows_in_use(form):
        wanted = "up to 64 letters, digits and _ . - with no spaces, from a letter: page_views"
        key = _checked(_KEY, form, f"{row}key", wanted)
        if any(key == earlier["key"] for earlier in metrics):
            raise Invalid("An earlier metric has that name.", f"{row}key")
        metric = _measure(form, row) | {"key": key}
        if direction := form[f"{row}guardrail"]:
            margin = typed_gap(form, f"{row}margin", metric)
            metric["guardrail"] = {"direction": direction, "margin": margin}
        metrics.append(metric)
    return metrics


def typed_gap(form: Form, field: str, measure: Settings) -> float:
    """A difference between two arms, which for a rate is typed in percentage points."""
    if not form[field].strip():
        return 0.0
    if measure["type"] == "gaussian":
        return float(typed_number(form, field, "a number from 0 up", lambda n: n >= 0))
    in_points = measure["type"] == "binary"
    span = (
        Decimal(100) if in_points else Decimal(str(measure["max"])) - Decimal(str(measure["min"]))
    )
    wanted = f"a number from 0 to below {span.normalize():f}, since no two arms can differ by more"
    gap = typed_number(form, field, wanted, lambda n: 0 <= n < span, percent=in_points)
    return float(gap / 100 if in_points else gap)


def _measure(form: Form, row: str = "") -> Settings:
    match form[f"{row}kind"]:
        case "clicks":
            return {"type": "binary"}
        case "ratings":
            low = typed_number(form, f"{row}lowest")
            top = typed_number(
                form, f"{row}highest", "a number above the lowest", lambda n: n > low
            )
            return {"type": "bounded", "min": float(low), "max": float(top), "missing": "drop"}
        case "revenue":
            cap = float(typed_number(form, f"{row}cap", "an amount above 0", lambda n: n > 0))
            return {"type": "bounded", "min": 0, "max": cap, "clip": True, "missing": "zero"}
        case "other":
            sigma = typed_number(form, f"{row}sigma", "a number above 0", lambda n: n > 0)
            return {"type": "gaussian", "sigma": float(sigma)}
    raise Invalid(f"Choose what a {'metric' if row else 'reward'} is.", f"{row}kind")


def _money(form: Form) -> Settings:
    if not (form["currency"].strip() or form["rates"].strip()):
        return {}
    currency = _checked(_CURRENCY, form, "currency", "a code of three letters, such as EUR")
    rates: dict[str, float] = {}
    for line in filter(None, map(str.strip, form["rates"].splitlines())):
        found = _RATE.fullmatch(line.upper())
        if found is None or found[3] not in (None, currency):
            wanted = f"a currency and what 1 of it is worth in {currency}, such as JPY 0.0062"
            raise Invalid(f"“{line[:60]}”: enter {wanted}.", "rates")
        try:
            rate = typed_number({"rates": found[2]}, "rates", "a rate above 0", lambda n: n > 0)
        except Invalid as error:
            raise Invalid(f"{found[1]}: {error.detail}", "rates") from None
        if rates.setdefault(found[1], float(rate)) != float(rate):
            raise Invalid(f"{found[1]} has two rates.", "rates")
    return {"currency": currency, "rates": rates or None}


def _checked(kind: TypeAdapter[str], form: Form, field: str, wanted: str) -> str:
    try:
        return kind.validate_python(form[field].strip())
    except ValidationError:
        raise Invalid(f"Enter {wanted}.", field) from None
