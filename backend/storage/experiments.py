"""Finding, locking and changing an experiment's row."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, bindparam, or_, select, update

from backend.errors import NotFound
from backend.storage.records import (
    Claim,
    Decisions,
    ExperimentRecord,
    ExperimentSettings,
    Progress,
    Work,
)
from backend.storage.tables import experiments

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
_PARTS = {
    ExperimentSettings: "settings",
    Decisions: "decisions",
    Progress: "progress",
    Work: "work",
    Claim: "result",
}
_DECIDE = update(experiments).where(experiments.c.id == bindparam("experiment"))


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def unknown_experiment(reference: str | int) -> NotFound:
    return NotFound(f"No experiment has the id or slug {str(reference)[:100]!r}.")


def find(connection: Connection, reference: str | int, *, lock: bool = False) -> ExperimentRecord:
    """By row id, public id or slug. Every write starts with `lock=True`."""
    if isinstance(reference, str) and not is_reference(reference):
        raise unknown_experiment(reference)
    query = _BY_ID if isinstance(reference, int) else _BY_NAME
    row = connection.execute(_LOCKING[query] if lock else query, {"reference": reference}).first()
    if row is None:
        raise unknown_experiment(reference)
    return ExperimentRecord.of(row)


def lock_rows(connection: Connection, experiment_ids: Collection[int]) -> None:
    """Hidden ones too. A parent's id is lower than its segments'."""
    these = select(experiments.c.id).where(experiments.c.id.in_(experiment_ids))
    connection.execute(these.order_by(experiments.c.id).with_for_update(key_share=True)).all()


def decide(
    connection: Connection,
    before: ExperimentRecord,
    *parts: ExperimentSettings | Decisions | Progress | Work | Claim,
) -> ExperimentRecord:
    """Changes a locked experiment, so that a step computed from its old version is dropped."""
    changed: dict[str, Any] = {_PARTS[type(part)]: part for part in parts}
    columns: dict[str, Any] = {"version": before.version + 1}
    for name, part in changed.items():
        columns |= {name: part.model_dump()} if name == "result" else vars(part)
    connection.execute(_DECIDE, {"experiment": before.id, **columns})
    return replace(before, version=before.version + 1, **changed)
