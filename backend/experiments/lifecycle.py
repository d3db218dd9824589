"""Pauses, resumes and stops an experiment."""

from dataclasses import replace

from backend.errors import Conflict
from backend.experiments.closing import close
from backend.experiments.events import record_event
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.schemas.terms import Status
from backend.service import Service
from backend.storage.arms import find_arm
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord


def pause(service: Service, reference: str) -> Experiment:
    return _switch(service, reference, "paused", "paused")


def resume(service: Service, reference: str) -> Experiment:
    return _switch(service, reference, "running", "resumed")


def stop(service: Service, reference: str, serve_arm_id: str | None = None) -> Experiment:
    """Closes with no winner. Stopping again may choose another arm to serve."""
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        again = experiment.result is not None and experiment.result.reason == "stopped"
        if not again:
            require_open(experiment, "stopped")
        if serve_arm_id is not None:
            arm = find_arm(connection, experiment.id, serve_arm_id, "serve_arm_id")
            if arm.status == "withdrawn":
                raise Conflict(f"{serve_arm_id!r} is withdrawn", "serve_arm_id")
            experiment = decide(
                connection, experiment, replace(experiment.decisions, default_arm=arm.position)
            )
        if not again:
            close(connection, experiment, "stopped", service.clock())
    return get_experiment(service, experiment.id)


def _switch(service: Service, reference: str, status: Status, event: str) -> Experiment:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        require_open(experiment, event)
        if experiment.decisions.status != status:
            decide(connection, experiment, replace(experiment.decisions, status=status))
            record_event(connection, experiment.id, service.clock(), event)
    return get_experiment(service, experiment.id)


def require_open(experiment: ExperimentRecord, action: str) -> None:
    if experiment.result:
        raise Conflict(
            f"The experiment is closed ({experiment.result.reason}), so it cannot be {action}."
        )
