"""How a step stores its update, with the events that follow from it."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, update

from backend.experiments.checkpoints import worded_notices
from backend.experiments.closing import close
from backend.experiments.events import announce_warnings, record_event
from backend.experiments.standing import store_standing, with_default_arm
from backend.learning.expiry import must_cut_phase, next_expiry
from backend.learning.metrics import next_watch
from backend.learning.snapshot import Snapshot, basis_of
from backend.learning.update import Update
from backend.results.forecast import stored_forecast
from backend.results.warnings import findings, uneven_exclusions, uneven_response
from backend.sources.warnings import source_warnings
from backend.storage import tables
from backend.storage.arrays import pack
from backend.storage.experiments import decide
from backend.storage.records import Decisions, ExperimentRecord

_STORE_MOMENTS = update(tables.moments).where(
    tables.moments.c.experiment_id == bindparam("experiment")
)


def store_update(
    connection: Connection,
    experiment: ExperimentRecord,
    snapshot: Snapshot,
    new: Update,
    now: float,
) -> None:
    """`experiment` is the locked row: the snapshot's version, with any traffic since."""
    if new.moments is not None:
        connection.execute(
            _STORE_MOMENTS,
            {
                "experiment": experiment.id,
                "observations": int(snapshot.counts.observations.sum()),
                "updated_at": now,
                "arrays": pack(**new.moments._asdict()),
            },
        )
    before, due_at = experiment.decisions, _next_due(connection, experiment, snapshot)
    decisions = _store_settlements(connection, experiment, snapshot, new, now)
    if experiment.result is None:
        decisions = replace(decisions, warnings=_warnings(connection, snapshot, new))
    stepped = snapshot.experiment.progress.resolved
    work = replace(experiment.work, stepped=stepped, due_at=due_at, failures=0, retry_at=None)
    experiment = decide(connection, experiment, decisions, work)

    if decisions.model_in_use != before.model_in_use:
        record_event(connection, experiment.id, now, "model_changed", model=decisions.model_in_use)
    announce_warnings(connection, experiment.id, findings(experiment, now), now)
    if experiment.result is not None:
        return
    standing, limit = new.checkpoint and new.checkpoint.standing, experiment.limit_reached(now)
    if standing and standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winners)
    elif limit and decisions.settled_phases == experiment.progress.phase:
        close(connection, experiment, limit, now)


def _store_settlements(
    connection: Connection,
    experiment: ExperimentRecord,
    snapshot: Snapshot,
    new: Update,
    now: float,
) -> Decisions:
    backlog, checkpoint, phases = snapshot.backlog, new.checkpoint, tables.phases
    if backlog is None or checkpoint is None:
        return experiment.decisions
    for settlement in new.settlements:
        connection.execute(
            update(phases)
            .where(phases.c.experiment_id == experiment.id, phases.c.number == settlement["number"])
            .values(settled_at=now, **settlement)
        )
    own = tables.checkpoints.c.experiment_id == experiment.id
    basis = {"basis": basis_of(snapshot.experiment.progress)}
    connection.execute(update(tables.checkpoints).where(own), checkpoint.columns | basis)
    advice = checkpoint.advice if snapshot.experiment.progress.answered else None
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
        store_standing(connection, experiment, checkpoint.standing),
        advice=advice,
        settled_phases=experiment.decisions.settled_phases + len(new.settlements),
        forecast=stored_forecast(
            snapshot.experiment,
            checkpoint.outlook,
            backlog.pace_since,
            backlog.unsettled.started_at,
        ),
    )
    return with_default_arm(connection, experiment, decisions, now)


def _warnings(connection: Connection, snapshot: Snapshot, new: Update) -> list[dict[str, str]]:
    experiment, counts = snapshot.experiment, snapshot.counts
    notices = new.checkpoint.columns["notices"] if new.checkpoint else snapshot.notices
    warnings = worded_notices(connection, experiment.id, notices)
    if experiment.settings.missing == "drop":
        warnings += [w.model_dump() for w in uneven_response(counts.rewarded, counts.expired)]
    if experiment.progress.excluded:
        warnings += [w.model_dump() for w in uneven_exclusions(connection, experiment.id)]
    return warnings + source_warnings(connection, experiment, snapshot.taken_at)


def _next_due(
    connection: Connection, experiment: ExperimentRecord, snapshot: Snapshot
) -> float | None:
    seen, taken_at, is_open = snapshot.experiment, snapshot.taken_at, experiment.result is None
    missed_traffic = (
        experiment.progress.resolved > seen.progress.resolved
        or experiment.progress.revisions > seen.progress.revisions
        or experiment.progress.skipped > seen.progress.skipped
    )
    to_cut = must_cut_phase(experiment, taken_at)
    if missed_traffic or (is_open and to_cut):
        return taken_at
    times = [next_expiry(connection, experiment.id), next_watch(connection, experiment)]
    if (
        is_open
        and experiment.settings.ends_at is not None
        and experiment.settings.ends_at > taken_at
    ):
        times.append(experiment.settings.ends_at)
    return min((time for time in times if time is not None), default=None)
