"""The rows that an experiment begins with. A draft's are written anew at each change."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sqlalchemy import Column, Connection, DefaultClause, delete, insert, select, update

from backend.experiments.checkpoints import worded_notices
from backend.experiments.closing import close
from backend.experiments.events import record_event
from backend.experiments.evidence import replay_point
from backend.experiments.growth import insert_arms
from backend.experiments.preparation import Prepared, unavailable_in
from backend.experiments.schemas import NewExperiment
from backend.experiments.segments import follow_segments
from backend.experiments.standing import store_standing, with_default_arm
from backend.results.least_squares import moments_of
from backend.schemas.base import MAX_INTEGER
from backend.storage import bulk, tables
from backend.storage.arrays import pack
from backend.storage.event_tables import early_events
from backend.storage.experiments import ID_PREFIX, decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.segments import hidden_name

_REWRITTEN = (
    *(tables.arms, tables.features, tables.checkpoints, tables.moments),
    *(tables.rejections, early_events),  # of rewards that were sent to a draft
)


def insert_rows(connection: Connection, new: NewExperiment, prepared: Prepared, now: float) -> int:
    kept = {"public_id": ID_PREFIX + secrets.token_hex(10), "created_at": now}
    experiment_id = _insert(connection, kept | _columns(new, prepared, now))
    record_event(connection, experiment_id, now, "created", **{"draft": True} if new.draft else {})
    _fill_all(connection, experiment_id, kept, new, prepared, now, "created")
    return experiment_id


def rewrite_rows(
    connection: Connection,
    rows: Sequence[ExperimentRecord],
    new: NewExperiment,
    prepared: Prepared,
    now: float,
) -> None:
    """`rows` are a locked draft and its segments. It keeps its id, its events and its sources."""
    draft, experiments = rows[0], tables.experiments
    # Other processes cache by public id and version, and a new segment may take an old one's id.
    version = 1 + max(row.version for row in rows)
    kept = {"public_id": draft.public_id, "created_at": draft.created_at, "version": version}
    given = kept | _columns(new, prepared, now) | {"id": draft.id}
    # Whoever was served by the draft may yet be rewarded by user id, which must not be an error.
    served = select(experiments.c.served_uncounted).where(
        experiments.c.id.in_([row.id for row in rows])
    )
    given["served_uncounted"] = any(connection.scalars(served).all())
    blank = {one.name: _blank(one) for one in experiments.columns if one.name not in given}
    connection.execute(delete(experiments).where(experiments.c.parent_id == draft.id))
    for table in _REWRITTEN:
        connection.execute(delete(table).where(table.c.experiment_id == draft.id))
    del given["id"]  # to set it would lock out the rows that refer to it
    connection.execute(update(experiments).where(experiments.c.id == draft.id), blank | given)
    _fill_all(connection, draft.id, kept, new, prepared, now, "started")


def _blank(column: Column[Any]) -> Any:
    default = column.server_default
    return column.type.python_type(default.arg) if isinstance(default, DefaultClause) else None


def _columns(new: NewExperiment, prepared: Prepared, now: float) -> dict[str, Any]:
    return vars(prepared.settings) | {
        "dimension": prepared.dimension,
        "factors": new.factors,
        "started_at": now,
        "status": "draft" if new.draft else "running",
        "default_arm": 0,
        "chosen_arm": prepared.chosen_arm,
        "model_in_use": prepared.checkpoint.standing.model_in_use,
        "arms_active": len(new.arms),
        "error_bound": new.delta,
        "warnings": [],
        "served_uncounted": False,
        "due_at": now,  # the first step announces the warnings, and notes the deadline
    }


def _insert(connection: Connection, row: dict[str, Any]) -> int:
    added = insert(tables.experiments).returning(tables.experiments.c.id)
    return int(connection.execute(added, row).scalar_one())


def _fill_all(
    connection: Connection,
    experiment_id: int,
    kept: dict[str, Any],
    new: NewExperiment,
    prepared: Prepared,
    now: float,
    first_event: str,
) -> None:
    """All that hangs on the experiment's row: its arms and its method, and its segments."""
    _fill(connection, experiment_id, new, prepared, now)
    if new.segments is None:
        return
    settings = prepared.settings
    for number, value in enumerate(new.segments.values, 1):
        own = replace(
            settings,
            slug=hidden_name(settings.slug, number),
            seed=(settings.seed + number) % (MAX_INTEGER + 1),
            segments=None,
            parent_id=experiment_id,
            segment=value,
            segment_number=number,
        )
        part = prepared._replace(settings=own, draft=None)
        named = kept | {"public_id": hidden_name(kept["public_id"], number)}
        segment_id = _insert(connection, named | _columns(new, part, now))
        if not new.draft:
            record_event(connection, segment_id, now, first_event)
        _fill(connection, segment_id, new, part, now)
    follow_segments(connection, experiment_id, now)


def _fill(
    connection: Connection, experiment_id: int, new: NewExperiment, prepared: Prepared, now: float
) -> None:
    encoded, checkpoint = prepared.encoded, prepared.checkpoint
    standing, count = checkpoint.standing, len(new.arms)
    own = {"experiment_id": experiment_id}
    insert_arms(connection, experiment_id, new.arms, 0)
    if away := unavailable_in(new):
        rows = [(False, experiment_id, arm) for arm in away]
        bulk.assign(connection, tables.arms, ("available",), ("experiment_id", "position"), rows)
    connection.execute(
        insert(tables.features).values(own),
        {
            "columns": [asdict(column) for column in encoded.columns],
            "matrix": None if encoded.matrix is None else pack(matrix=encoded.matrix),
            "given": [arm.features for arm in new.arms],
            "draft": prepared.draft,
        },
    )
    connection.execute(insert(tables.checkpoints).values(own), checkpoint.columns)
    empty = moments_of(encoded.matrix, np.zeros(count, np.int64), np.zeros(count))
    connection.execute(
        insert(tables.moments).values(own),
        {"observations": 0, "updated_at": now, "arrays": pack(**empty._asdict())},
    )
    experiment = find(connection, experiment_id)
    decisions = store_standing(connection, experiment, standing)
    warnings = worded_notices(connection, experiment_id, checkpoint.columns["notices"])
    decisions = with_default_arm(connection, experiment, replace(decisions, warnings=warnings), now)
    experiment = decide(connection, experiment, decisions)
    if new.draft:
        return
    if away:
        changes = {"added": 0, "available": [], "unavailable": away, **replay_point(experiment)}
        record_event(connection, experiment_id, now, "catalog_changed", **changes)
    if standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winners)
