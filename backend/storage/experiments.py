"""Finding, locking and changing an experiment's row."""

import re
from typing import Any, Protocol

from sqlalchemy import Connection, bindparam, or_, select, update

from backend.errors import NotFound
from backend.storage.bulk import AnyRow
from backend.storage.tables import experiments

ExperimentRow = AnyRow

ID_PREFIX = "exp_"
DELETING = "deleting"  # a status that no user sees: the rows are being removed
_REFERENCE = re.compile(r"[A-Za-z0-9_-]{1,100}")

# Statements that every step runs are built once: building one costs more than running it.
_VISIBLE = select(experiments).where(experiments.c.status != DELETING)
_BY_ID = _VISIBLE.where(experiments.c.id == bindparam("reference"))
_BY_NAME = _VISIBLE.where(
    or_(
        experiments.c.public_id == bindparam("reference"),
        experiments.c.slug == bindparam("reference"),
    )
)
_LOCKING = {query: query.with_for_update(key_share=True) for query in (_BY_ID, _BY_NAME)}
_DECIDE = update(experiments).where(experiments.c.id == bindparam("experiment"))


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def unknown_experiment(reference: str | int) -> NotFound:
    return NotFound(f"No experiment has the id or slug {str(reference)[:100]!r}.")


def find(connection: Connection, reference: str | int, *, lock: bool = False) -> ExperimentRow:
    """By row id, public id or slug. Every write starts with `lock=True`."""
    if isinstance(reference, str) and not is_reference(reference):
        raise unknown_experiment(reference)
    query = _BY_ID if isinstance(reference, int) else _BY_NAME
    row = connection.execute(_LOCKING[query] if lock else query, {"reference": reference}).first()
    if row is None:
        raise unknown_experiment(reference)
    return row


def decide(connection: Connection, experiment: ExperimentRow, **values: Any) -> None:
    """Changes a locked experiment, so that a step computed from its old version is dropped."""
    changes = {"experiment": experiment.id, "version": experiment.version + 1, **values}
    connection.execute(_DECIDE, changes)


def due_now(experiment: ExperimentRow, now: float) -> float:
    """The new `due_at` for fresh work. Older work keeps its age, which shows the worker's lag."""
    return now if experiment.due_at is None else min(float(experiment.due_at), now)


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
