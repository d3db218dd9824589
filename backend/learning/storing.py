"""How a step stores its update, with the events that follow from it."""

from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from backend.experiments.checkpoints import worded_notices
from backend.experiments.events import record_event
from backend.experiments.standing import closing, end_open_phase, store_standing
from backend.learning.expiry import next_expiry
from backend.learning.snapshot import Snapshot
from backend.learning.update import Update
from backend.results.forecast import stored_forecast
from backend.results.schemas import ExperimentWarning
from backend.results.warnings import traffic_warnings, uneven_response
from backend.sources.delivery_log import rejection_warnings
from backend.sources.management import payment_warnings
from backend.storage import tables
from backend.storage.arrays import pack
from backend.storage.experiments import ExperimentRow, decide, limit_reached

_STORE_MOMENTS = update(tables.moments).where(
    tables.moments.c.experiment_id == bindparam("experiment")
)


def store_update(
    connection: Connection, experiment: ExperimentRow, snapshot: Snapshot, new: Update, now: float
) -> None:
    """`experiment` is the locked row: the snapshot's version, with any traffic since."""
    seen = snapshot.experiment
    values: dict[str, Any] = {
        "stepped": seen.rewarded + seen.expired,
        "settled_phases": seen.settled_phases + len(new.settlements),
        "failures": 0,
        "retry_at": None,
    }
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
    values |= _store_settlements(connection, experiment, snapshot, new, now)

    was_open = experiment.status != "closed"
    limit = limit_reached(experiment, now)
    if (
        was_open
        and "status" not in values
        and limit
        and values["settled_phases"] == experiment.phase
    ):
        values |= closing(limit, now)
    closes = was_open and "status" in values
    if closes:
        end_open_phase(connection, experiment, now)
    warnings = _warnings(connection, snapshot, new)
    due_at = _next_due(connection, experiment, snapshot, is_open=was_open and not closes)
    decide(connection, experiment, warnings=warnings, due_at=due_at, **values)

    if values.get("model_in_use", experiment.model_in_use) != experiment.model_in_use:
        record_event(connection, experiment.id, now, "model_changed", model=values["model_in_use"])
    current = [ExperimentWarning(**warning) for warning in warnings] + traffic_warnings(
        experiment, now
    )
    announce_warnings(connection, experiment.id, current, now)
    if closes:
        record_event(connection, experiment.id, now, "closed", reason=values["closed_reason"])


def announce_warnings(
    connection: Connection, experiment_id: int, warnings: list[ExperimentWarning], now: float
) -> None:
    """An event for each kind of warning, the first time that it appears."""
    if not warnings:
        return
    events = tables.events.c
    earlier = connection.scalars(
        select(events.data).where(events.experiment_id == experiment_id, events.type == "warning")
    )
    announced = {data["code"] for data in earlier}
    for warning in warnings:
        if warning.code not in announced:
            record_event(connection, experiment_id, now, "warning", **warning.model_dump())


def _store_settlements(
    connection: Connection, experiment: ExperimentRow, snapshot: Snapshot, new: Update, now: float
) -> dict[str, Any]:
    backlog, checkpoint, phases = snapshot.backlog, new.checkpoint, tables.phases
    if backlog is None or checkpoint is None:
        return {}
    for settlement in new.settlements:
        connection.execute(
            update(phases)
            .where(phases.c.experiment_id == experiment.id, phases.c.number == settlement["number"])
            .values(settled_at=now, **settlement)
        )
    own = tables.checkpoints.c.experiment_id == experiment.id
    connection.execute(update(tables.checkpoints).where(own), checkpoint.columns)
    if experiment.status == "closed":
        return {}  # only the report was stale: a closed experiment's decisions stand
    forecast = stored_forecast(
        snapshot.experiment, checkpoint.forecast, backlog.settled_suggestions, backlog.pace_since
    )
    return store_standing(connection, experiment, checkpoint.standing, now) | {"forecast": forecast}


def _warnings(connection: Connection, snapshot: Snapshot, new: Update) -> list[dict[str, str]]:
    experiment, counts = snapshot.experiment, snapshot.counts
    notices = new.checkpoint.columns["notices"] if new.checkpoint else snapshot.notices
    warnings = worded_notices(connection, experiment.id, notices)
    if experiment.missing == "drop":
        warnings += [w.model_dump() for w in uneven_response(counts.rewarded, counts.expired)]
        warnings += payment_warnings(connection, experiment.id)
    return warnings + rejection_warnings(connection, experiment.id)


def _next_due(
    connection: Connection, experiment: ExperimentRow, snapshot: Snapshot, *, is_open: bool
) -> float | None:
    seen, taken_at = snapshot.experiment, snapshot.taken_at
    missed_traffic = experiment.rewarded + experiment.expired > seen.rewarded + seen.expired
    to_cut = experiment.issued < experiment.phase_stop and limit_reached(experiment, taken_at)
    if missed_traffic or (is_open and (snapshot.more_phases or to_cut)):
        return taken_at
    times = [next_expiry(connection, experiment.id)]
    if is_open and experiment.ends_at is not None and experiment.ends_at > taken_at:
        times.append(experiment.ends_at)
    return min((time for time in times if time is not None), default=None)
