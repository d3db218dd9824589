"""Changes, pauses, resumes and stops an experiment."""

from typing import Any

from sqlalchemy import Connection, update
from sqlalchemy.exc import IntegrityError

from backend.errors import Conflict, Invalid
from backend.experiments.creation import require_free_slug
from backend.experiments.events import record_event
from backend.experiments.schemas import ArmChange, ExperimentChange
from backend.experiments.standing import closing, end_open_phase
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import arm_ids, find_arm
from backend.storage.experiments import ExperimentRow, decide, due_now, find
from backend.storage.tables import arms


def change_experiment(service: Service, reference: str, change: ExperimentChange) -> Experiment:
    sent = change.model_fields_set
    values: dict[str, Any] = {}
    for name in sent & {"name", "slug"}:
        if getattr(change, name) is None:
            raise Invalid("must not be null", name)
        values[name] = getattr(change, name)
    if "max_suggestions" in sent:
        values["max_suggestions"] = change.max_suggestions
    if "ends_at" in sent:
        values["ends_at"] = change.ends_at and change.ends_at.timestamp()
    try:
        with service.database.write() as connection:
            experiment = find(connection, reference, lock=True)
            if sent & {"max_suggestions", "ends_at"}:
                _require_open(experiment, "given new limits")
            if change.slug not in (None, experiment.slug):
                require_free_slug(connection, values["slug"])
            _relabel_arms(connection, experiment, change.arms)
            decide(connection, experiment, due_at=due_now(experiment, service.clock()), **values)
    except IntegrityError as error:
        raise Conflict(f"another experiment already has {change.slug!r}", "slug") from error
    service.nudge(experiment.id)
    return get_experiment(service, experiment.id)


def pause(service: Service, reference: str) -> Experiment:
    return _switch(service, reference, "paused", "paused")


def resume(service: Service, reference: str) -> Experiment:
    return _switch(service, reference, "running", "resumed")


def stop(service: Service, reference: str, serve_arm_id: str | None = None) -> Experiment:
    """Closes with no winner. Stopping again may choose another arm to serve."""
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        now, again = service.clock(), experiment.closed_reason == "stopped"
        values = {}
        if not again:
            _require_open(experiment, "stopped")
            end_open_phase(connection, experiment, now)
            values = closing("stopped", now)
        if serve_arm_id is not None:
            arm = find_arm(connection, experiment.id, serve_arm_id, "serve_arm_id")
            if arm.status == "withdrawn":
                raise Conflict(f"{serve_arm_id!r} is withdrawn", "serve_arm_id")
            values["default_arm"] = arm.position
        decide(connection, experiment, **values)
        if not again:
            record_event(connection, experiment.id, now, "closed", reason="stopped")
    return get_experiment(service, experiment.id)


def _switch(service: Service, reference: str, status: str, event: str) -> Experiment:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        _require_open(experiment, event)
        if experiment.status != status:
            decide(connection, experiment, status=status)
            record_event(connection, experiment.id, service.clock(), event)
    return get_experiment(service, experiment.id)


def _require_open(experiment: ExperimentRow, action: str) -> None:
    if experiment.status == "closed":
        raise Conflict(
            f"The experiment is closed ({experiment.closed_reason}), so it cannot be {action}."
        )


def _relabel_arms(
    connection: Connection, experiment: ExperimentRow, changes: list[ArmChange]
) -> None:
    known = set(arm_ids(connection, experiment.id)) if changes else set()
    for index, change in enumerate(changes):
        if change.id not in known:
            detail = f"the experiment has no arm {change.id!r}, and arms cannot be added"
            raise Conflict(detail, f"arms.{index}.id")
        values = {"name": change.name or change.id, "payload": change.payload}
        if sent := {name: values[name] for name in change.model_fields_set & values.keys()}:
            this_arm = (arms.c.experiment_id == experiment.id, arms.c.arm_id == change.id)
            connection.execute(update(arms).where(*this_arm).values(sent))
