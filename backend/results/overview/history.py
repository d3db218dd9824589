"""How the field narrowed, and what happened on the way."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from backend.results.overview.field import Field
from backend.results.schemas import Event
from backend.schemas.base import as_time
from backend.storage.tables import events, phases

_MOST_PHASES = 400
_MOST_EVENTS = 40


@dataclass(frozen=True)
class Settled:
    suggestions: int
    arms_active: int
    at: datetime


@dataclass(frozen=True)
class History:
    settled: list[Settled]  # oldest first; evenly spaced phases, where there are very many
    events: list[Event]  # newest first; a withdrawal's data has the arm's `name`
    has_earlier_events: bool


def read_history(connection: Connection, field: Field) -> History:
    experiment = field.experiment
    own = events.c.experiment_id == experiment.id
    rows = connection.execute(
        select(events.c.at, events.c.type, events.c.data)
        .where(own)
        .order_by(events.c.id.desc())
        .limit(_MOST_EVENTS + 1)
    ).all()
    names = field.names(
        connection, (row.data["position"] for row in rows if "position" in row.data)
    )

    def named(data: dict[str, Any]) -> dict[str, Any]:
        return data | {"name": names[data["position"]]} if "position" in data else data

    return History(
        settled=[
            Settled(row.stop, row.arms_active, as_time(row.settled_at))
            for row in connection.execute(
                select(phases.c.stop, phases.c.arms_active, phases.c.settled_at)
                .where(phases.c.experiment_id == experiment.id)
                .where(phases.c.number.in_(spaced_phases(experiment.decisions.settled_phases)))
                .order_by(phases.c.number)
            )
        ],
        events=[
            Event(at=as_time(row.at), type=row.type, data=named(row.data))
            for row in rows[:_MOST_EVENTS]
        ],
        has_earlier_events=len(rows) > _MOST_EVENTS,
    )


def spaced_phases(last: int) -> list[int]:
    """The phase numbers up to `last`, thinned to a bounded count."""
    return [round(number) for number in np.linspace(1, last, min(last, _MOST_PHASES))]
