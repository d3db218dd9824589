"""Finding, locking and changing an experiment's row."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, or_, select, update

from backend.errors import Invalid, NotFound
from backend.schemas.base import Page
from backend.storage import bulk
from backend.storage.bulk import AnyRow
from backend.storage.tables import arms, experiments

ExperimentRow = AnyRow
Item = TypeVar("Item")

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


def find_arm(connection: Connection, experiment_id: int, arm_id: str, field: str) -> AnyRow:
    row = connection.execute(
        select(arms).where(arms.c.experiment_id == experiment_id, arms.c.arm_id == arm_id)
    ).first()
    if row is None:
        raise Invalid(f"the experiment has no arm {arm_id!r}", field)
    return row


def arm_ids(connection: Connection, experiment_id: int) -> Sequence[str]:
    """Every arm's id, by position."""
    query = select(arms.c.arm_id).where(arms.c.experiment_id == experiment_id)
    return connection.scalars(query.order_by(arms.c.position)).all()


def arm_labels(
    connection: Connection, keys: Collection[tuple[int, int]]
) -> dict[tuple[int, int], AnyRow]:
    """The `arm_id` and `name` of a few arms, by (experiment, position)."""
    by = ("experiment_id", "position")
    rows = bulk.fetch(connection, arms, (*by, "arm_id", "name"), by, keys)
    return {(row.experiment_id, row.position): row for row in rows}


def page_of(
    rows: Sequence[AnyRow],
    limit: int,
    cursor_column: str,
    render: Callable[[Sequence[AnyRow]], list[Item]],
) -> Page[Item]:
    """`rows` was read with one more than `limit`, to learn whether another page follows."""
    cursor = str(getattr(rows[limit - 1], cursor_column)) if len(rows) > limit else None
    return Page(items=render(rows[:limit]), next_cursor=cursor)
