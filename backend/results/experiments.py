"""Reads experiments."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from backend.results.claim import CAVEATS, condition_of, joined, word_advice, word_result
from backend.results.forecast import current_ending, current_forecast
from backend.results.schemas import Counts, Experiment, ExperimentQuery, Recommendation, WaitingOn
from backend.results.search import matching
from backend.results.segments import whole
from backend.results.warnings import current_warnings
from backend.schemas.base import Page, as_time, optional_time
from backend.schemas.terms import RewardSettings, Segments
from backend.service import Service
from backend.storage import bulk
from backend.storage.arms import arm_labels, distinct_names
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, find
from backend.storage.paging import read_page
from backend.storage.records import ExperimentRecord, advised_arms
from backend.storage.segments import read_segments, shown_name
from backend.storage.tables import experiments, phases


def get_experiment(service: Service, reference: str | int) -> Experiment:
    with service.database.read() as connection:
        return describe(connection, reference, service.clock())


def describe(connection: Connection, reference: str | int, now: float) -> Experiment:
    return _describe_all(connection, [find(connection, reference)], now)[0]


def list_experiments(service: Service, query: ExperimentQuery) -> Page[Experiment]:
    """Newest first."""
    columns = experiments.c
    wanted = select(experiments).where(columns.status != DELETING, columns.parent_id.is_(None))
    if query.status:
        wanted = wanted.where(columns.status == query.status)
    with service.database.read() as connection:
        if query.search:
            labels = wanted.with_only_columns(columns.id, columns.name, columns.slug)
            found = sorted(matching(query.search, connection.execute(labels)), reverse=True)
            ahead = [key for key in found if query.cursor is None or key < query.cursor]
            wanted = wanted.where(columns.id.in_(ahead[: query.limit + 1]))
        rows, cursor = read_page(connection, wanted, columns.id, query, newest_first=True)
        items = _describe_all(connection, list(map(ExperimentRecord.of, rows)), service.clock())
    return Page(items=items, next_cursor=cursor)


def _describe_all(
    connection: Connection, wanted: Sequence[ExperimentRecord], now: float
) -> list[Experiment]:
    segments = read_segments(connection, [row.id for row in wanted if row.settings.segments])
    rows = [*wanted, *segments]
    named = {
        (row.id, arm)
        for row in rows
        for arm in (
            row.decisions.leader,
            *row.decisions.leading,
            row.settings.control,
            row.decisions.default_arm,
            *advised_arms(row.decisions.advice),
        )
        if arm is not None
    }
    labels = arm_labels(connection, named)
    advised = distinct_names(
        connection,
        {
            (row.id, arm): labels[row.id, arm]
            for row in rows
            for arm in advised_arms(row.decisions.advice)
        },
    )
    by = ("experiment_id", "number")
    oldest_unsettled = [
        (row.id, row.decisions.settled_phases + 1)
        for row in rows
        if row.decisions.status != "closed"
    ]
    columns = (*by, "start", "stop", "resolved", "ended_at")
    waiting = {
        phase.experiment_id: phase
        for phase in bulk.fetch(connection, phases, columns, by, oldest_unsettled)
        if phase.ended_at is not None
    }
    described = {row.id: _describe(row, labels, advised, waiting.get(row.id), now) for row in rows}
    for row in wanted:
        if own := [
            (described[part.id], labels[part.id, part.decisions.default_arm].name)
            for part in segments
            if part.settings.parent_id == row.id
        ]:
            described[row.id] = whole(described[row.id], own)
    return [described[row.id] for row in wanted]


def _describe(
    row: ExperimentRecord,
    labels: dict[tuple[int, int], AnyRow],
    advised: dict[tuple[int, int], str],
    waiting: AnyRow | None,
    now: float,
) -> Experiment:
    def arm_id(position: int | None) -> str | None:
        return None if position is None else labels[row.id, position].arm_id

    settings, decisions, progress = row.settings, row.decisions, row.progress
    result = word_result(row.result, settings) if row.result else None
    leader = decisions.leader if progress.answered else None
    return Experiment(
        id=shown_name(row.public_id),
        slug=shown_name(settings.slug),
        name=settings.name,
        reward=RewardSettings(
            type=settings.reward_type,
            min=settings.reward_min,
            max=settings.reward_max,
            sigma=settings.sigma,
            clip=settings.clip,
            missing=settings.missing,
            window_seconds=settings.window_seconds,
            combine=settings.combine,
            currency=settings.currency,
            rates=settings.rates,
        ),
        delta=settings.delta,
        epsilon=settings.epsilon,
        algorithm=settings.algorithm,
        method_version=settings.method_version,
        model=settings.model,
        alpha=settings.alpha,
        sticky=settings.sticky,
        control_arm_id=arm_id(settings.control),
        max_suggestions=settings.max_suggestions,
        ends_at=optional_time(settings.ends_at),
        goal=settings.goal,
        min_duration_seconds=settings.min_duration_seconds,
        control_share=settings.control_share,
        serve_after=settings.serve_after,
        public=settings.public,
        traffic_share=settings.traffic_share,
        retention_days=settings.retention_days,
        forgotten_at=optional_time(row.work.forgotten_at),
        metrics=settings.metric_list,
        factors=row.factors,
        segments=Segments.model_validate(settings.segments) if settings.segments else None,
        segment=settings.segment,
        by_segment=[],
        unsegmented=progress.unsegmented,
        seed=settings.seed,
        created_at=as_time(row.created_at),
        started_at=None if row.is_draft else as_time(row.started_at),
        status=decisions.status,
        leader=arm_id(leader),
        leader_name=None if leader is None else labels[row.id, leader].name,
        winner=result.arm_ids[0] if result and result.certified else None,
        leaders=[labels[row.id, arm].arm_id for arm in decisions.leading if progress.answered],
        winners=result.arm_ids if result else [],
        default_arm_id=labels[row.id, decisions.default_arm].arm_id,
        recommendation=_recommendation(row, labels, advised),
        held_by=decisions.held_by,
        ending=current_ending(row, now),
        result=result,
        closed_reason=result.reason if result else None,
        closed_at=result.closed_at if result else None,
        certified=result is not None and result.certified,
        condition=condition_of(row.result),
        error_bound=decisions.error_bound,
        model_in_use=decisions.model_in_use,
        top=settings.top,
        arms_total=settings.arms_total,
        arms_active=decisions.arms_active,
        arms_withdrawn=decisions.arms_withdrawn,
        arms_unavailable=decisions.arms_unavailable,
        dimension=row.dimension,
        phase=progress.phase,
        counts=Counts(
            issued=progress.served,
            pending=progress.served - progress.resolved,
            rewarded=progress.rewarded,
            expired=progress.expired,
            late=progress.late + progress.late_events,
            unmatched=progress.unmatched,
        ),
        answered=progress.answered,
        waiting_on=None
        if waiting is None
        else WaitingOn(
            phase=waiting.number,
            pending=waiting.stop - waiting.start - waiting.resolved,
            until=as_time(waiting.ended_at + settings.window_seconds),
        ),
        forecast=current_forecast(row, now),
        warnings=current_warnings(row, now),
    )


def _recommendation(
    row: ExperimentRecord,
    labels: dict[tuple[int, int], AnyRow],
    advised: dict[tuple[int, int], str],
) -> Recommendation | None:
    if (advice := row.decisions.advice) is None:
        return None
    arm, keys = labels[row.id, advice["arm"]], [(row.id, one) for one in advised_arms(advice)]
    if row.result and row.result.arm_ids:
        summary = word_result(row.result, row.settings).summary
    else:
        names = joined([advised[key] for key in keys])
        clause = word_advice(advice, names, row.decisions.error_bound, row.settings)
        is_suspect = not set(advised_arms(advice)).isdisjoint(row.decisions.suspects or ())
        doubt = f", though {CAVEATS['guardrail_at_risk'][0]}" if is_suspect else ""
        summary = f"{clause}{doubt}."
    return Recommendation(
        arm_id=arm.arm_id,
        arm_name=arm.name,
        arm_ids=[labels[key].arm_id for key in keys],
        chance_best=advice["chance_best"],
        expected_shortfall=advice["expected_shortfall"],
        shortfall_bound=advice["shortfall_bound"],
        provisional=advice["provisional"],
        summary=summary,
    )
