"""Carries a change to each segment, and keeps the parent in step with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import get_args

from sqlalchemy import Connection, update

from backend.experiments.events import record_event
from backend.experiments.standing import with_default_arm
from backend.schemas.terms import ClosedReason, Status
from backend.service import Service
from backend.storage.experiments import decide, find
from backend.storage.records import Claim, ExperimentRecord
from backend.storage.segments import lock_with_parent, read_segments
from backend.storage.tables import experiments


@contextmanager
def steering(
    service: Service, reference: str | int
) -> Iterator[tuple[Connection, list[ExperimentRecord]]]:
    """A write, with the locked rows that it bears on: the one named, and then its segments."""
    with service.database.write() as connection:
        named = lock_with_parent(connection, find(connection, reference))
        parents = [named.id] if named.settings.segments else []
        yield connection, [named, *read_segments(connection, parents, lock=True)]
        if parent_id := named.id if parents else named.settings.parent_id:
            follow_segments(connection, parent_id, service.clock())


def follow_segments(connection: Connection, parent_id: int, now: float) -> ExperimentRecord:
    """The locked parent is open while any segment is. Its leader is what the busiest serves."""
    parent, segments = find(connection, parent_id), read_segments(connection, [parent_id])
    statuses = {segment.decisions.status for segment in segments}
    status = min(statuses, key=get_args(Status).index)  # the earliest
    busiest = max(segments, key=lambda segment: segment.progress.issued)
    decisions = replace(parent.decisions, status=status, leader=busiest.decisions.default_arm)
    decisions, before = with_default_arm(connection, parent, decisions, now), parent.result
    if decisions != parent.decisions:
        parent = decide(connection, parent, decisions)
    if status == "closed":
        claim = _claim(parent, [segment.result for segment in segments if segment.result])
        if claim != before:
            parent = decide(connection, parent, claim)
            record_event(connection, parent.id, now, "closed", reason=claim.reason)
    elif before:
        connection.execute(
            update(experiments).where(experiments.c.id == parent.id).values(result=None)
        )
        record_event(
            connection, parent.id, now, "reopened", reason=before.reason, before={}, after={}
        )
        parent = replace(parent, result=None)
    return parent


def _claim(parent: ExperimentRecord, claims: list[Claim]) -> Claim:
    """It names no arm: each segment's own claim does."""
    in_order = sorted(claims, key=lambda claim: claim.closed_at, reverse=True)
    limits: list[ClosedReason] = [claim.reason for claim in in_order if claim.can_reopen]
    return Claim(
        reason=limits[0] if limits else "segments_closed",
        closed_at=in_order[0].closed_at,
        arm_ids=[],
        arm_names=[],
        model=parent.decisions.model_in_use,
        error_bound=max(claim.error_bound for claim in claims),
        assumptions=[],
        caveats=[],
    )
