"""The common step, for many experiments at once: new rewards change A and b, and decide nothing.

They share one read and one write. No version rises, so a plan being computed meanwhile stands.
An experiment that needs anything more is left as it is, for `advance`.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from sqlalchemy import Connection, Double, Select, bindparam, case, exists, func, select

from backend.errors import Unavailable
from backend.learning.expiry import NEXT_EXPIRY, expire_piece
from backend.learning.snapshot import SUMMARY, has_news, must_plan
from backend.learning.storing import (
    STORE_MOMENTS,
    has_newer_moments,
    moments_row,
    traffic_warnings,
    work_after,
)
from backend.learning.update import Update, packed_moments
from backend.results.warnings import findings
from backend.service import Service
from backend.sources.warnings import source_warnings
from backend.storage import bulk
from backend.storage.arm_sums import arm_sums, counts_of
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING
from backend.storage.records import ExperimentRecord, Progress, Work, columns_of, part_of
from backend.storage.tables import events, experiments
from backend.storage.webhook_tables import sources

logger = logging.getLogger(__name__)

MOST_AT_ONCE = 100
# A plan's cost grows with arms x features, and with each open phase. Past this it takes about a
# tenth of a second.
_LARGE = 20_000
_MASS_EXPIRY, _BEHIND_SECONDS = 10_000, 1
_PHASE_ARMS = 100  # a phase costs as much as this many more arms would

_WANTED = experiments.c.id.in_(bindparam("ids"))
_FEATURES = case((experiments.c.dimension < experiments.c.arms_total, experiments.c.dimension))
_SIZE = experiments.c.arms_total * func.coalesce(_FEATURES, 10)
# Skipping what is locked, it waits for no experiment, and needs no lock order.
_LOCK_IDS = (
    select(experiments.c.id).where(_WANTED).with_for_update(key_share=True, skip_locked=True)
)
# All that can change without a new version.
_MOVING = ("version", "status", *columns_of(Progress), *columns_of(Work))
_LOCK = _LOCK_IDS.add_columns(*(experiments.c[name] for name in _MOVING))
_ANNOUNCED = select(events.c.experiment_id, events.c.data).where(
    events.c.experiment_id.in_(bindparam("ids")), events.c.type == "warning"
)


@dataclass
class Rest:
    """What is left for `advance`."""

    steps: list[int] = field(default_factory=list)
    refreshes: list[int] = field(default_factory=list)  # they can wait: A and b are stored
    large: set[int] = field(default_factory=set)  # those of either that are slow to plan


def advance_routine(service: Service, ids: Sequence[int], room: int) -> Rest:
    """Up to `room` experiments whose plans want a refresh are left whole, to be stepped once.

    Raises only Unavailable. After any other failure each is left to meet it alone.
    """
    rest = Rest()
    try:
        _advance(service, ids, room, rest)
    except Unavailable:
        raise
    except Exception:
        logger.exception("A step of several experiments failed")
        return Rest(steps=list(ids), large=rest.large)
    return rest


def _advance(service: Service, ids: Sequence[int], room: int, rest: Rest) -> None:
    now = service.clock()
    if overdue := _advance_current(service, ids, now, room, rest):
        with service.database.write() as connection:
            if free := connection.scalars(_LOCK_IDS, {"ids": overdue}).all():
                expire_piece(connection, service.clock, free)
        still_overdue = _advance_current(service, overdue, now, room, rest)
        rest.steps += still_overdue


def _advance_current(
    service: Service, ids: Sequence[int], now: float, room: int, rest: Rest
) -> list[int]:
    """Returns those that must first expire what was overdue at `now`."""
    updates, overdue, expiries = [], [], {}
    with service.database.read() as connection:
        query, taken_at = _due(service.database.is_sqlite), service.clock()
        for row in connection.execute(query, {"ids": list(ids), "now": taken_at}).all():
            experiment = ExperimentRecord.of(row)
            if _is_slow(experiment, row, now):
                rest.large.add(row.id)
            if not _is_routine(experiment, row, taken_at):
                rest.steps.append(row.id)
            elif row.next_expiry is not None and row.next_expiry < now:
                overdue.append(row.id)
            elif has_news(experiment, row) and len(rest.steps) < room:
                rest.steps.append(row.id)
            elif new := _update(service, connection, experiment, row, taken_at):
                updates.append(new)
                expiries[row.id] = row.next_expiry
            else:
                rest.steps.append(row.id)
        announced = _announced(connection, [n.seen.id for n in updates if findings(n.seen, now)])
    stored = _store(service, updates, expiries, announced) if updates else set()
    rest.steps += [new.seen.id for new in updates if new.seen.id not in stored]
    rest.refreshes += [new.seen.id for new in updates if new.seen.id in stored and new.owes_refresh]
    return overdue


@cache
def _due(sqlite: bool) -> Select[*tuple[Any, ...]]:
    now = bindparam("now", type_=Double)
    return SUMMARY.add_columns(
        experiments,
        NEXT_EXPIRY,
        _SIZE.label("size"),
        case((_SIZE <= _LARGE, arm_sums(sqlite=sqlite))).label("sums"),
        exists().where(sources.c.experiment_id == experiments.c.id).label("has_sources"),
    ).where(_WANTED, experiments.c.due_at <= now, func.coalesce(experiments.c.retry_at, 0) <= now)


def _is_slow(experiment: ExperimentRecord, row: AnyRow, now: float) -> bool:
    progress = experiment.progress
    open_phases = row.phase - row.settled_phases if row.result is None else 0
    # A mass expiry is step after step with no pause, each of which settles and plans.
    is_behind = row.next_expiry is not None and row.next_expiry < now - _BEHIND_SECONDS
    if is_behind and progress.served - progress.resolved > _MASS_EXPIRY:
        return True
    return bool(row.size + (row.arms_total + _PHASE_ARMS) * open_phases > _LARGE)


def _is_routine(experiment: ExperimentRecord, row: AnyRow, now: float) -> bool:
    settings = experiment.settings
    return not (
        row.status == DELETING
        or row.failures
        or row.size > _LARGE
        or settings.metrics
        or settings.parent_id
        or must_plan(experiment, row)
        or (experiment.result is None and experiment.limit_reached(now))
    )


def _update(
    service: Service, connection: Connection, experiment: ExperimentRecord, row: AnyRow, now: float
) -> Update | None:
    """None if its warnings have changed."""
    counts = counts_of(row.sums, experiment.settings)
    if experiment.result is None:
        warnings = traffic_warnings(connection, experiment, counts, row.notices)
        if row.has_sources:
            warnings += source_warnings(connection, experiment, now)
        if warnings != experiment.decisions.warnings:
            return None
    moments = None
    if experiment.progress.resolved > experiment.work.stepped:
        moments = packed_moments(service.methods.get(connection, experiment), counts)
    return Update(experiment, now, counts, row.notices, moments, None, has_news(experiment, row))


def _announced(connection: Connection, ids: Collection[int]) -> defaultdict[int, set[str]]:
    codes = defaultdict[int, set[str]](set)
    for experiment_id, data in connection.execute(_ANNOUNCED, {"ids": ids}) if ids else ():
        codes[experiment_id].add(data["code"])
    return codes


def _store(
    service: Service,
    updates: list[Update],
    expiries: dict[int, float | None],
    announced: defaultdict[int, set[str]],
) -> set[int]:
    """Returns the ids of those that were free, unchanged, and have no warning to announce."""
    by_id, moments, works = {new.seen.id: new for new in updates}, [], []
    with service.database.write() as connection:
        rows, now = connection.execute(_LOCK, {"ids": list(by_id)}).all(), service.clock()
        for row in rows:
            new, progress = by_id[row.id], part_of(Progress, row)
            experiment = replace(new.seen, progress=progress, work=part_of(Work, row))
            if row.status == DELETING or row.version != new.seen.version:
                continue
            if any(each.code not in announced[row.id] for each in findings(experiment, now)):
                continue
            if has_newer_moments(experiment, new):
                moments.append(moments_row(new, now))
            work = work_after(experiment, new, expiries[row.id], _unseen_expiry(experiment, new))
            works.append((work.stepped, work.due_at, row.id))
        if moments:
            connection.execute(STORE_MOMENTS, moments)
        bulk.assign(connection, experiments, ("stepped", "due_at"), ("id",), works)
    return {experiment_id for *_, experiment_id in works}


def _unseen_expiry(experiment: ExperimentRecord, new: Update) -> float | None:
    """No suggestion issued since the read expires before this."""
    if experiment.progress.issued == new.seen.progress.issued:
        return None
    last = new.seen.progress.last_issued_at
    return new.taken_at if last is None else last + experiment.settings.window_seconds
