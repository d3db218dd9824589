"""Binds a request to what its sender saw: the experiment as of one of its events."""

from collections.abc import Set
from typing import Any

from sqlalchemy import Connection, func, select

from backend.errors import Conflict
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.segments import parts_of
from backend.storage.tables import events

# Whether it is closed, with what result, and which arms are on offer; and all of a draft.
STATE = "state"
_CHANGE_STATE = ("closed", "reopened", "withdrawn", "catalog_changed", "draft_changed", "started")


class Stale(Conflict):
    def __init__(self) -> None:
        super().__init__("The experiment has changed since this page was opened.")


def latest_event(service: Service, reference: str) -> tuple[str, int]:
    """The experiment's id, and its latest event's. Read this before what is shown."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        ids = {row.id for row in (experiment, *parts_of(connection, experiment))}
        latest = select(func.max(events.c.id)).where(events.c.experiment_id.in_(ids))
        return experiment.public_id, connection.scalar(latest) or 0


def require_unchanged(
    connection: Connection, experiment_id: int, seen: int | None, subjects: Set[str]
) -> None:
    """Under the experiment's lock. A subject is STATE, or one of `subjects_of` a change."""
    if seen is None:
        return
    later = select(events.c.type, events.c.data).where(
        events.c.experiment_id == experiment_id, events.c.id > seen
    )
    for kind, data in connection.execute(later).all():
        if subjects & subjects_of(data.get("after", {})):
            raise Stale
        if STATE in subjects and kind in _CHANGE_STATE:
            raise Stale


def subjects_of(after: dict[str, Any]) -> set[str]:
    arms = after.get("arms", {})
    return after.keys() - {"arms"} | {f"arms.{arm}.{name}" for arm in arms for name in arms[arm]}
