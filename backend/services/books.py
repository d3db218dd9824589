"""The rows that traffic works on, held in memory for the length of one transaction."""

import re
from dataclasses import dataclass, fields
from typing import Any, Protocol

from backend.schemas.experiments import Status

_SUGGESTION_ID = re.compile(r"s_([0-9a-f]{1,7})_([0-9a-f]{1,15})_([0-9a-f]{32})")


@dataclass(slots=True, eq=False)
class Book:
    """The part of an experiment's row that traffic reads."""

    id: int
    public_id: str
    slug: str
    status: Status
    reward_type: str
    reward_min: Any
    reward_max: Any
    sigma: Any
    clip: bool
    missing: str
    window_seconds: float
    sticky: bool
    seed: int
    max_suggestions: int | None
    ends_at: float | None
    winner: int | None
    default_arm: int
    model_in_use: str
    arms_active: int
    warnings: list[dict[str, str]]
    issued: int
    rewarded: int
    expired: int
    late: int
    unmatched: int
    last_issued_at: float | None
    served_uncounted: bool
    phase: int
    phase_start: int
    phase_stop: int
    phase_digest: str
    due_at: float | None

    def due_by(self, time: float) -> None:
        self.due_at = time if self.due_at is None else min(self.due_at, time)


@dataclass(slots=True, eq=False)
class Entry:
    """A suggestion's row."""

    experiment_id: int
    sequence: int
    token: str
    phase: int
    arm: int
    user_id: str | None
    sticky: bool
    issued_at: float
    expires_at: float
    status: str = "pending"
    value: float | None = None
    rewarded_at: float | None = None
    resolution: int | None = None
    next_sequence: int | None = None


BOOK_COLUMNS = tuple(field.name for field in fields(Book))
ENTRY_COLUMNS = tuple(field.name for field in fields(Entry))


class Limits(Protocol):
    issued: int
    max_suggestions: int | None
    ends_at: float | None


def limit_reached(experiment: Limits, now: float) -> str | None:
    """Why no more suggestions may be issued, as a `closed_reason`."""
    if experiment.max_suggestions is not None and experiment.issued >= experiment.max_suggestions:
        return "budget"
    if experiment.ends_at is not None and now >= experiment.ends_at:
        return "deadline"
    return None


def suggestion_id(experiment_id: int, sequence: int, token: str) -> str:
    """The first two parts locate the row, with no index on random text. The token proves it."""
    return f"s_{experiment_id:x}_{sequence:x}_{token}"


def parse_suggestion_id(text: str) -> tuple[int, int, str] | None:
    match = _SUGGESTION_ID.fullmatch(text)
    return (int(match[1], 16), int(match[2], 16), match[3]) if match else None
