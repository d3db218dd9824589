"""Pauses, resumes and stops an experiment."""

from dataclasses import replace

from sqlalchemy import Connection

from backend.errors import Conflict
from backend.experiments.closing import close
from backend.experiments.events import record_event
from backend.experiments.segments import steering
from backend.experiments.staleness import STATE, require_unchanged
from backend.experiments.standing import with_default_arm
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.schemas.terms import Status
from backend.service import Service
from backend.storage.arms import find_arm
from backend.storage.experiments import decide
from backend.storage.records import ExperimentRecord


def pause(service: Service, reference: str | int) -> Experiment:
    return _switch(service, reference, "paused", "paused")


def resume(service: Service, reference: str | int) -> Experiment:
    return _switch(service, reference, "running", "resumed")


def stop(
    service: Service, reference: str | int, serve_arm_id: str | None = None, seen: int | None = None
) -> Experiment:
    """Closes with no winner. Stopping again may choose another arm to serve."""
    with steering(service, reference) as (connection, rows):
        for experiment in rows:
            require_unchanged(connection, experiment.id, seen, {STATE, "default_arm_id"})
        if not _is_stopped(rows[0]):
            require_open(rows[0], "stopped")
        for experiment in rows:
            if experiment.result is None or _is_stopped(experiment):
                _stop(connection, experiment, serve_arm_id, service.clock())
    return get_experiment(service, rows[0].id)


def _is_stopped(experiment: ExperimentRecord) -> bool:
    return experiment.result is not None and experiment.result.reason == "stopped"


def _stop(
    connection: Connection, experiment: ExperimentRecord, serve_arm_id: str | None, now: float
) -> None:
    if serve_arm_id is not None:
        chosen = choose_arm(connection, experiment, serve_arm_id, "serve_arm_id")
        decisions = replace(experiment.decisions, chosen_arm=chosen)
        decisions = with_default_arm(connection, experiment, decisions, now)
        experiment = decide(connection, experiment, decisions)
    if experiment.result is None:
        close(connection, experiment, "stopped", now)


def choose_arm(
    connection: Connection, experiment: ExperimentRecord, arm_id: str | None, field: str
) -> int | None:
    """The position of an arm that a person wants served."""
    if arm_id is None:
        return None
    arm = find_arm(connection, experiment.id, arm_id, field)
    if arm.status == "withdrawn":
        where = f" in {experiment.settings.segment!r}" if experiment.settings.segment else ""
        raise Conflict(f"{arm_id!r} is withdrawn{where}", field)
    if not arm.available:
        raise Conflict(f"{arm_id!r} is unavailable", field)
    return int(arm.position)


def _switch(service: Service, reference: str | int, status: Status, event: str) -> Experiment:
    with steering(service, reference) as (connection, rows):
        require_open(rows[0], event)
        for experiment in rows:
            if experiment.decisions.status not in (status, "closed"):
                decide(connection, experiment, replace(experiment.decisions, status=status))
                record_event(connection, experiment.id, service.clock(), event)
    return get_experiment(service, rows[0].id)


def require_open(experiment: ExperimentRecord, action: str) -> None:
    if experiment.is_draft:
        raise Conflict(f"The experiment is a draft, so it cannot be {action}. /start starts it.")
    if experiment.result:
        raise Conflict(
            f"The experiment is closed ({experiment.result.reason}), so it cannot be {action}."
        )
