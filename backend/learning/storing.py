"""How a step stores its update, with the events that follow from it."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, bindparam, update
from sqlalchemy.types import UserDefinedType

from backend.experiments.checkpoints import worded_notices
from backend.experiments.closing import close
from backend.experiments.events import announce_warnings, record_event
from backend.experiments.standing import store_standing, with_default_arm
from backend.learning.expiry import must_cut_phase, next_expiry
from backend.learning.metrics import next_watch
from backend.learning.snapshot import basis_of
from backend.learning.update import Plan, Update
from backend.results.sample_ratio import sample_ratio_warnings
from backend.results.warnings import findings, uneven_exclusions, uneven_response
from backend.sources.warnings import source_warnings
from backend.storage import tables
from backend.storage.arms import ArmCounts
from backend.storage.experiments import decide
from backend.storage.records import Decisions, ExperimentRecord, Work

# A refresh that is put off waits in a worker's memory. Should that worker die, it is due again.
_OWED_SECONDS = 20


class _JsonText(UserDefinedType[str]):
    """Goes to a JSON column as it is."""

    cache_ok = True


STORE_MOMENTS = update(tables.moments).where(
    tables.moments.c.experiment_id == bindparam("experiment")
)
_STORE_CHECKPOINT = (
    update(tables.checkpoints)
    .where(tables.checkpoints.c.experiment_id == bindparam("experiment"))
    .values(design=bindparam("design_json", type_=_JsonText()))
)
_STORE_SETTLEMENT = update(tables.phases).where(
    tables.phases.c.experiment_id == bindparam("experiment"),
    tables.phases.c.number == bindparam("phase"),
)


def store_update(
    connection: Connection, experiment: ExperimentRecord, new: Update, now: float
) -> None:
    """`experiment` is the locked row: the snapshot's version, with any traffic since."""
    if has_newer_moments(experiment, new):
        connection.execute(STORE_MOMENTS, moments_row(new, now))
    times = next_expiry(connection, experiment.id), next_watch(connection, experiment)
    before, work = experiment.decisions, work_after(experiment, new, *times)
    decisions = _store_plan(connection, experiment, new.seen, new.plan, now) if new.plan else before
    if experiment.result is None:
        warnings = traffic_warnings(connection, new.seen, new.counts, new.notices)
        warnings += source_warnings(connection, new.seen, new.taken_at)
        decisions = replace(decisions, warnings=warnings)
    experiment = decide(connection, experiment, decisions, work)

    if decisions.model_in_use != before.model_in_use:
        record_event(connection, experiment.id, now, "model_changed", model=decisions.model_in_use)
    announce_warnings(connection, experiment.id, findings(experiment, now), now)
    if experiment.result is not None:
        return
    standing, limit = new.plan and new.plan.checkpoint.standing, experiment.limit_reached(now)
    if standing and standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winners)
    elif limit and decisions.settled_phases == experiment.progress.phase:
        close(connection, experiment, limit, now)


def has_newer_moments(experiment: ExperimentRecord, new: Update) -> bool:
    """A routine step raises no version, and may have stored later ones meanwhile."""
    return new.moments is not None and new.seen.progress.resolved > experiment.work.stepped


def moments_row(new: Update, now: float) -> dict[str, object]:
    return {
        "experiment": new.seen.id,
        "observations": int(new.counts.observations.sum()),
        "updated_at": now,
        "arrays": new.moments,
    }


def _store_plan(
    connection: Connection,
    experiment: ExperimentRecord,
    seen: ExperimentRecord,
    plan: Plan,
    now: float,
) -> Decisions:
    own, checkpoint = {"experiment": experiment.id}, plan.checkpoint
    if plan.settlements:
        rows = [own | each | {"settled_at": now} for each in plan.settlements]
        connection.execute(_STORE_SETTLEMENT, rows)
    basis = {"basis": basis_of(seen.progress)}
    connection.execute(_STORE_CHECKPOINT, own | checkpoint.columns | basis)
    advice = checkpoint.advice if seen.progress.answered else None
    if experiment.settings.segments:
        return experiment.decisions  # they follow the segments'
    if claim := experiment.result:
        # Its decisions stand. One that closed before there were recommendations is given one.
        if experiment.decisions.advice or claim.reason == "no_rewards":
            return experiment.decisions
        advised = replace(experiment.decisions, advice=advice)
        served = experiment.decisions.default_arm
        return replace(with_default_arm(connection, experiment, advised, now), default_arm=served)
    decisions = replace(
        store_standing(connection, experiment, checkpoint.standing, plan.statuses),
        advice=advice,
        settled_phases=experiment.decisions.settled_phases + len(plan.settlements),
        forecast=plan.forecast,
    )
    return with_default_arm(connection, experiment, decisions, now)


def traffic_warnings(
    connection: Connection,
    experiment: ExperimentRecord,
    counts: ArmCounts,
    notices: list[dict[str, Any]],
) -> list[dict[str, str]]:
    warnings = worded_notices(connection, experiment.id, notices)
    if experiment.settings.missing == "drop":
        warnings += [w.model_dump() for w in uneven_response(counts.rewarded, counts.expired)]
    if experiment.progress.excluded:
        warnings += [w.model_dump() for w in uneven_exclusions(connection, experiment.id)]
    warnings += [w.model_dump() for w in sample_ratio_warnings(connection, experiment, counts)]
    return warnings


def work_after(experiment: ExperimentRecord, new: Update, *timers: float | None) -> Work:
    """`timers` are when the locked `experiment` next has something to expire or watch."""
    stepped = max(experiment.work.stepped, new.seen.progress.resolved)
    due_at = _next_due(experiment, new, list(timers))
    return replace(experiment.work, stepped=stepped, due_at=due_at, failures=0, retry_at=None)


def _next_due(experiment: ExperimentRecord, new: Update, times: list[float | None]) -> float | None:
    seen, taken_at, is_open = new.seen, new.taken_at, experiment.result is None
    missed_traffic = (
        experiment.progress.resolved > seen.progress.resolved
        or experiment.progress.revisions > seen.progress.revisions
        or experiment.progress.skipped > seen.progress.skipped
        or experiment.progress.mismatched > seen.progress.mismatched
    )
    if missed_traffic or (is_open and must_cut_phase(experiment, taken_at)):
        return taken_at
    if is_open and (experiment.settings.ends_at or 0) > taken_at:
        times.append(experiment.settings.ends_at)
    if new.owes_refresh:
        times.append(taken_at + _OWED_SECONDS)
    # Never before this step: a worker that is getting through old expiries has not stalled.
    return min((max(time, taken_at) for time in times if time is not None), default=None)
