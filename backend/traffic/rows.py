"""The rows that traffic works on, held in memory for the length of one transaction."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from backend.schemas.terms import Status
from backend.storage.records import ExperimentSettings, columns_of
from backend.traffic.schemas import ShownArm


@dataclass(slots=True, eq=False)
class LockedExperiment:
    """The part of an experiment's row that traffic reads."""

    settings: ExperimentSettings
    id: int
    public_id: str
    version: int
    status: Status
    result: dict[str, Any] | None
    default_arm: int
    arms_active: int
    watched_phases: int
    forgotten_at: float | None
    issued: int
    skipped: int
    excluded: int
    slates: int
    slate_places: int
    slate_size: int | None
    rewarded: int
    expired: int
    late: int
    unmatched: int
    mismatched: int
    browser_rewards: int
    accruing: int
    revisions: int
    late_events: int
    placeholder_users: int
    unsegmented: int
    currencies: str | None
    rejection: str | None
    last_issued_at: float | None
    served_uncounted: bool
    phase: int
    phase_start: int
    phase_stop: int
    phase_digest: str
    due_at: float | None

    @property
    def owner_id(self) -> int:
        """The experiment that users know: for a segment, its parent."""
        return self.settings.parent_id or self.id

    @property
    def has_slates(self) -> bool:
        """Whether any user can have a row in `slates`."""
        return bool(self.slates or self.excluded)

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


class Arm(NamedTuple):
    shown: ShownArm
    is_on_offer: bool


class Place(NamedTuple):
    """An arm that a visitor is given, and its suggestion's number if it is counted."""

    arm: int
    sequence: int | None


class Slate(NamedTuple):
    """A visitor's places, in the experiment or segment that gave them."""

    home: LockedExperiment
    places: list[Place]


EXPERIMENT_COLUMNS = columns_of(LockedExperiment)[1:]  # those besides its settings
ENTRY_COLUMNS = columns_of(Entry)
