"""Reads an experiment's arms, with what is known of each."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection, select

from backend.results.metrics import PREFIX, describe_metrics
from backend.results.schemas import Arm, Interval, Lift
from backend.schemas.base import Page, PageQuery
from backend.schemas.terms import Prior
from backend.service import Service
from backend.storage.arms import distinct_names, find_arm
from backend.storage.arrays import unpack
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find
from backend.storage.paging import read_page, within_size
from backend.storage.records import ExperimentRecord
from backend.storage.segments import parts_of
from backend.storage.tables import arms, checkpoints
from linbai.arrays import FloatArray

_PAGE_BYTES = 2**21  # of payloads


def list_arms(service: Service, reference: str | int, query: PageQuery) -> Page[Arm]:
    """In the order in which they were registered."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        parts, described = parts_of(connection, experiment), []
        labelled = select(arms).where(arms.c.experiment_id == experiment.id)
        query = within_size(
            connection, labelled, arms.c.position, query, arms.c.payload, _PAGE_BYTES
        )
        for part in parts:
            own = select(arms).where(arms.c.experiment_id == part.id)
            rows, cursor = read_page(connection, own, arms.c.position, query)
            described.append(describe_arms(part, read_report(connection, part.id), rows))
    if not experiment.settings.segments:
        return Page(items=described[0], next_cursor=cursor)
    issued = sum(part.progress.served for part in parts)
    items = [_added_up(same, issued) for same in zip(*described, strict=True)]
    return Page(items=items, next_cursor=cursor)


def _added_up(same: Sequence[Arm], issued: int) -> Arm:
    """One arm over all segments. Each serves it in other shares, so a pooled mean would mislead."""
    served, statuses = sum(arm.served for arm in same), [arm.status for arm in same]
    answered = sum((arm.response_rate or 0) * arm.served for arm in same)
    unknown = (
        "estimate",
        "interval",
        "lift",
        "observed_mean",
        "chance_best",
        "predicted",
        "evidence",
        "progress",
    )
    return same[0].model_copy(
        update=dict.fromkeys(unknown)
        | {
            "status": next(
                (one for one in ("active", "eliminated") if one in statuses), statuses[0]
            ),
            "served": served,
            "excluded": sum(arm.excluded for arm in same),
            "observations": sum(arm.observations for arm in same),
            "response_rate": answered / served if served else None,
            "provisional": any(arm.provisional for arm in same),
            "planned_share": sum(arm.planned_share for arm in same) / len(same),
            "served_share": served / issued if issued else 0,
            "metrics": {},
        }
    )


def get_arm(service: Service, reference: str, arm_id: str) -> tuple[Arm, str]:
    """An arm, and a name that tells it from the others."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        row = find_arm(connection, experiment.id, arm_id, "arm_id")
        arm = _describe(experiment, read_report(connection, experiment.id), row)
        return arm, distinct_names(connection, {arm_id: row})[arm_id]


def describe_arms(
    experiment: ExperimentRecord, report: dict[str, FloatArray], rows: Sequence[AnyRow]
) -> list[Arm]:
    return [_describe(experiment, report, row) for row in rows]


def _describe(experiment: ExperimentRecord, report: dict[str, FloatArray], row: AnyRow) -> Arm:
    def known(name: str) -> float | None:
        value = float(report[name][row.position]) if name in report else math.nan
        return value if math.isfinite(value) else None

    level = float(report["level"])
    low, high, lift_low, lift_high = map(known, ("low", "high", "lift_low", "lift_high"))
    answered = row.rewarded + row.accruing
    so_far = experiment.settings.observations(answered, row.served - answered)
    observations = experiment.settings.observations(row.rewarded, row.expired)
    is_withdrawn = row.status == "withdrawn"
    serving = experiment.decisions.status != "closed" and row.available and not is_withdrawn
    return Arm(
        id=row.arm_id,
        name=row.name,
        payload=row.payload,
        prior=None
        if row.prior_weight is None
        else Prior(mean=row.prior_mean, weight=row.prior_weight),
        status=row.status if row.available or is_withdrawn else "unavailable",
        available=row.available,
        served=row.served,
        excluded=row.excluded,
        observations=observations,
        response_rate=answered / row.served if row.served else None,
        estimate=known("estimate"),
        interval=None if low is None or high is None else Interval(low=low, high=high, level=level),
        lift=None
        if lift_low is None or lift_high is None
        else Lift(estimate=known("lift"), low=lift_low, high=lift_high, level=level),
        observed_mean=(row.total + (row.accrued if row.accruing else 0)) / so_far
        if so_far
        else None,
        provisional=row.served > row.rewarded + row.expired,
        chance_best=known("chance_best") if experiment.decisions.advice else None,
        predicted=known("predicted"),
        evidence=known("evidence"),
        progress=known("progress"),
        planned_share=float(report["planned_share"][row.position]) if serving else 0,
        served_share=row.served / experiment.progress.served if experiment.progress.served else 0,
        metrics=describe_metrics(experiment.settings, report, row.position),
    )


def read_report(connection: Connection, experiment_id: int) -> dict[str, FloatArray]:
    """Arrays by arm position, with NaN for what is unknown, and the intervals' `level`."""
    own = checkpoints.c.experiment_id == experiment_id
    stored = connection.execute(
        select(checkpoints.c.report, checkpoints.c.metric_report).where(own)
    )
    report, metrics = stored.one()
    by_metric = unpack(metrics) if metrics else {}
    return unpack(report) | {PREFIX + name: array for name, array in by_metric.items()}
