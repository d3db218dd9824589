"""Reads an experiment's history, phase by phase."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from backend.results.schemas import ArmTally, Phase
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.service import Service
from backend.storage.arms import arm_ids
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find
from backend.storage.paging import read_page
from backend.storage.records import ExperimentRecord
from backend.storage.segments import require_one_segment
from backend.storage.skips import read_skips
from backend.storage.tables import phases
from backend.storage.tallies import read_tallies
from linbai.phase import Phase as Plan
from linbai.tally import Tally


def list_phases(service: Service, reference: str | int, query: PageQuery) -> Page[Phase]:
    """Oldest first."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        require_one_segment(experiment, "phases")
        own = select(phases).where(phases.c.experiment_id == experiment.id)
        rows, cursor = read_page(connection, own, phases.c.number, query)
        ids, after = arm_ids(connection, experiment.id), query.cursor or 0
        tallies = (
            read_tallies(connection, experiment.id, after + 1, after + len(rows)) if rows else {}
        )
        skips = read_skips(connection, experiment, after, len(rows))
    items = [
        _describe(row, tallies[row.number], int(skips[row.number].sum()), ids, experiment)
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)


def _describe(
    row: AnyRow, tally: Tally, skipped: int, ids: Sequence[str], experiment: ExperimentRecord
) -> Phase:
    plan = Plan.from_dict(row.plan)
    issued = min(row.stop, experiment.progress.issued) - row.start
    closed = experiment.decisions.status == "closed"
    counts, totals = tally.counts(len(ids)), tally.totals(len(ids))
    squares = np.bincount(tally.arm, tally.scatter + tally.total**2 / tally.count, len(ids))
    return Phase(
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
        allocation={ids[arm]: int(n) for arm, n in zip(plan.arms, plan.slots, strict=True)},
        tally={
            ids[arm]: ArmTally(count=counts[arm], sum=totals[arm], sum_of_squares=squares[arm])
            for arm in np.flatnonzero(counts).tolist()
        },
        eliminated=[ids[arm] for arm in row.eliminated or ()],
        restored=[ids[arm] for arm in row.restored or ()],
        arms_active=row.arms_active,
        leader=None if row.leader is None else ids[row.leader],
        model_in_use=row.model_in_use,
    )
