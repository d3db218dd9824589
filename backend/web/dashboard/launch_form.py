"""Who takes part and for how long they are remembered: fields of both the New and Edit forms."""

from collections.abc import Callable, Mapping
from typing import Any

from backend.experiments.schemas import MAX_RETENTION_DAYS
from backend.web.dashboard.typed_numbers import as_typed, typed_number

Form = Mapping[str, str]


def fields_of(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        "traffic_share": as_typed(settings["traffic_share"], percent=True),
        "public": settings["public"] or "",
        "retention_days": as_typed(settings["retention_days"]),
    }


def traffic_share_of(form: Form) -> float:
    if not form["traffic_share"].strip():
        return 1
    wanted = "a number from 0 to 100"
    share = typed_number(form, "traffic_share", wanted, lambda n: 0 <= n <= 100, percent=True)
    return float(share / 100)


def _retention_days(form: Form) -> float | None:
    if not form["retention_days"].strip():
        return None
    wanted = f"a number of days from 0 to {MAX_RETENTION_DAYS}"
    return float(
        typed_number(form, "retention_days", wanted, lambda n: 0 <= n <= MAX_RETENTION_DAYS)
    )


READERS: dict[str, Callable[[Form], Any]] = {
    "traffic_share": traffic_share_of,
    "public": lambda form: form["public"] or None,
    "retention_days": _retention_days,
}
DEFAULTS = dict.fromkeys(READERS, "")
