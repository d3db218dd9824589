"""Reads an experiment's history, phase by phase."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from sqlalchemy import select

from backend.results.schemas import ArmTally, Phase, SegmentPageQuery
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.service import Service
from backend.storage.arms import arm_ids
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find
from backend.storage.paging import read_page, within_size
from backend.storage.records import ExperimentRecord
from backend.storage.segments import require_one_segment
from backend.storage.skips import read_skips
from backend.storage.tables import phases
from backend.storage.tallies import read_tallies
from linbai.phase import Phase as Plan
from linbai.tally import Tally

_PAGE_BYTES = 2**20
_PLAN_BYTES = _PAGE_BYTES // 2  # a stored plan is shorter than its phase's answer


class PhasesQuery(SegmentPageQuery):
    by_arm: bool = Field(default=True, description="False makes `allocation` and `tally` null")


class ListedPhase(Phase):
    allocation: dict[str, int] | None = Field(  # type: ignore[assignment]
        description="Planned slots by arm id"
    )
    tally: dict[str, ArmTally] | None  # type: ignore[assignment]


def list_phases(service: Service, reference: str | int, query: PhasesQuery) -> Page[ListedPhase]:
    """Oldest first. With many arms a page ends early, though never within a phase."""
    with service.database.read() as connection:
        experiment, key = find(connection, reference), phases.c.number
        require_one_segment(experiment, "phases")
        columns = [column for column in phases.c if query.by_arm or column is not phases.c.plan]
        own = select(*columns).where(phases.c.experiment_id == experiment.id)
        page: PageQuery = query
        if query.by_arm:
            page = within_size(connection, own, key, query, phases.c.plan, _PLAN_BYTES)
        rows, cursor = read_page(connection, own, key, page)
        ids, after = arm_ids(connection, experiment.id), query.cursor or 0
        tallies = {}
        if rows and query.by_arm:
            tallies = read_tallies(connection, experiment.id, after + 1, after + len(rows))
        skips = read_skips(connection, experiment, after, len(rows))
    items: list[ListedPhase] = []
    size = 0
    for row in rows:
        skipped = int(skips.pop(row.number, np.zeros(1)).sum())
        item = _describe(row, tallies.get(row.number), skipped, ids, experiment)
        size += len(item.model_dump_json())
        if items and size > _PAGE_BYTES:
            return Page(items=items, next_cursor=str(items[-1].number))
        items.append(item)
    return Page(items=items, next_cursor=cursor)


def _describe(
    row: AnyRow, tally: Tally | None, skipped: int, ids: Sequence[str], experiment: ExperimentRecord
) -> ListedPhase:
    issued = min(row.stop, experiment.progress.issued) - row.start
    closed = experiment.decisions.status == "closed"
    return ListedPhase(
        number=row.number,
        status="settled"
        if row.settled_at
        else "unused"
        if closed
        else "waiting"
        if row.ended_at
        else "issuing",
        issued=issued - skipped,
        pending=issued - row.resolved,
        opened_at=as_time(row.opened_at),
        ended_at=optional_time(row.ended_at),
        settled_at=optional_time(row.settled_at),
        allocation=None if tally is None else _allocation(Plan.from_dict(row.plan), ids),
        tally=None if tally is None else _by_arm(tally, ids),
        eliminated=[ids[arm] for arm in row.eliminated or ()],
        restored=[ids[arm] for arm in row.restored or ()],
        arms_active=row.arms_active,
        leader=None if row.leader is None else ids[row.leader],
        model_in_use=row.model_in_use,
    )


def _allocation(plan: Plan, ids: Sequence[str]) -> dict[str, int]:
    return {ids[arm]: int(n) for arm, n in zip(plan.arms, plan.slots, strict=True)}


def _by_arm(tally: Tally, ids: Sequence[str]) -> dict[str, ArmTally]:
    counts, totals = tally.counts(len(ids)), tally.totals(len(ids))
    squares = np.bincount(tally.arm, tally.scatter + tally.total**2 / tally.count, len(ids))
    return {
        ids[arm]: ArmTally(count=counts[arm], sum=totals[arm], sum_of_squares=squares[arm])
        for arm in np.flatnonzero(counts).tolist()
    }
