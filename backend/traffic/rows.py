"""The rows that traffic works on, held in memory for the length of one transaction."""

from dataclasses import dataclass, fields
from typing import Any

from backend.schemas.terms import Status


@dataclass(slots=True, eq=False)
class LockedExperiment:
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


EXPERIMENT_COLUMNS = tuple(field.name for field in fields(LockedExperiment))
ENTRY_COLUMNS = tuple(field.name for field in fields(Entry))
