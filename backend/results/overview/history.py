"""How the field narrowed, and what happened on the way."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from backend.results.overview.field import Field
from backend.results.schemas import Event
from backend.schemas.base import as_time
from backend.storage import bulk
from backend.storage.arms import distinct_names
from backend.storage.tables import arms, events, phases

_MOST_PHASES = 400
_MOST_EVENTS = 40
MOST_CHANGED_ARMS = 3  # that are named for one event


@dataclass(frozen=True)
class Settled:
    suggestions: int
    arms_active: int
    at: datetime


@dataclass(frozen=True)
class History:
    settled: list[Settled]  # oldest first; evenly spaced phases, where there are very many
    events: list[Event]  # newest first
    names: dict[str, str]  # by id, of the arms that the events mention
    has_earlier_events: bool
    arms_at_start: int


def read_history(connection: Connection, field: Field) -> History:
    experiment = field.experiment
    own = events.c.experiment_id == experiment.id
    rows = connection.execute(
        select(events.c.at, events.c.type, events.c.data)
        .where(own)
        .order_by(events.c.id.desc())
        .limit(_MOST_EVENTS + 1)
    ).all()
    mentioned = {(experiment.id, arm) for row in rows for arm in _mentioned(row.data)}
    by = ("experiment_id", "arm_id")
    labels = bulk.fetch(connection, arms, (*by, "name"), by, mentioned)
    return History(
        settled=[
            Settled(
                round(row.stop / experiment.progress.slots_per_suggestion),
                row.arms_active,
                as_time(row.settled_at),
            )
            for row in connection.execute(
                select(phases.c.stop, phases.c.arms_active, phases.c.settled_at)
                .where(phases.c.experiment_id == experiment.id)
                .where(phases.c.number.in_(spaced_phases(experiment.decisions.settled_phases)))
                .order_by(phases.c.number)
            )
        ],
        events=[
            Event(at=as_time(row.at), type=row.type, data=row.data) for row in rows[:_MOST_EVENTS]
        ],
        names=distinct_names(connection, {row.arm_id: row for row in labels}),
        has_earlier_events=len(rows) > _MOST_EVENTS,
        arms_at_start=experiment.settings.arms_total - experiment.settings.arms_added,
    )


def _mentioned(data: dict[str, Any]) -> set[str]:
    before, after = data.get("before", {}), data.get("after", {})
    single = {data.get("arm_id"), before.get("default_arm_id"), after.get("default_arm_id")}
    return {*list(after.get("arms", ()))[:MOST_CHANGED_ARMS], *filter(None, single)}


def spaced_phases(last: int) -> list[int]:
    """The phase numbers up to `last`, thinned to a bounded count."""
    return [round(number) for number in np.linspace(1, last, min(last, _MOST_PHASES))]
