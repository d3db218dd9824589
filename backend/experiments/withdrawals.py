"""Withdraws an arm, so that it is never served again."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from backend.errors import Conflict
from backend.experiments.events import record_event
from backend.experiments.standing import default_arm, end_open_phase, store_standing
from backend.results.arms import read_report
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import find_arm, read_statuses
from backend.storage.experiments import ExperimentRow, decide, due_now, find
from backend.storage.tables import arms, checkpoints
from linbai.algorithm import Algorithm
from linbai.arrays import BoolArray
from linbai.phase import Design


def withdraw(service: Service, reference: str, arm_id: str) -> Experiment:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        method = service.methods.get(connection, experiment)
    algorithm = method.algorithm  # built outside the lock: it factorises the features
    with service.database.write() as connection:
        experiment = find(connection, experiment.id, lock=True)
        arm = find_arm(connection, experiment.id, arm_id, "arm_id")
        if arm.status != "withdrawn":
            _withdraw(connection, experiment, algorithm, arm.position, arm_id, service.clock())
    service.nudge(experiment.id)
    return get_experiment(service, experiment.id)


def _withdraw(
    connection: Connection,
    experiment: ExperimentRow,
    algorithm: Algorithm[Any],
    position: int,
    arm_id: str,
    now: float,
) -> None:
    statuses = np.array(read_statuses(connection, experiment.id))
    withdrawn = statuses == "withdrawn"
    withdrawn[position] = True
    if withdrawn.all():
        raise Conflict("is the last arm, and the site needs one to show", "arm_id")
    this_arm = (arms.c.experiment_id == experiment.id, arms.c.position == position)
    connection.execute(update(arms).where(*this_arm).values(status="withdrawn"))

    replay: dict[str, int] = {}
    if experiment.status == "closed":
        values = _after_close(connection, experiment, position, withdrawn)
        values["arms_active"] = int(np.sum((statuses == "active") & ~withdrawn))
    else:
        values = _while_open(connection, experiment, algorithm, position, withdrawn, now)
        # What `linbai verify` needs to repeat this at the same point.
        replay = {"settled_phases": experiment.settled_phases, "next_phase": experiment.phase + 1}
    values["arms_withdrawn"] = int(withdrawn.sum())
    decide(connection, experiment, due_at=due_now(experiment, now), **values)
    record_event(
        connection, experiment.id, now, "withdrawn", arm_id=arm_id, position=position, **replay
    )
    if "closed_reason" in values:
        record_event(connection, experiment.id, now, "closed", reason=values["closed_reason"])


def _while_open(
    connection: Connection,
    experiment: ExperimentRow,
    algorithm: Algorithm[Any],
    position: int,
    withdrawn: BoolArray,
    now: float,
) -> dict[str, Any]:
    end_open_phase(connection, experiment, now)
    own = checkpoints.c.experiment_id == experiment.id
    stored = connection.execute(select(checkpoints.c.state, checkpoints.c.design).where(own)).one()
    state = algorithm.withdraw(algorithm.load(stored.state), position, experiment.phase + 1)
    design = Design.from_dict(stored.design).without(withdrawn)
    connection.execute(
        update(checkpoints)
        .where(own)
        .values(state=algorithm.dump(state), design=design.to_dict(), stale=True)
    )
    return store_standing(connection, experiment, algorithm.standing(state), now)


def _after_close(
    connection: Connection, experiment: ExperimentRow, position: int, withdrawn: BoolArray
) -> dict[str, Any]:
    """The evidence stays as it was. Only what is named and served can change."""
    values: dict[str, Any] = {}
    leader = experiment.leader
    if position == leader:
        estimates = np.where(withdrawn, np.nan, read_report(connection, experiment.id)["estimate"])
        leader = None if np.isnan(estimates).all() else int(np.nanargmax(estimates))
        values["leader"] = leader
    if position == experiment.default_arm:
        values["default_arm"] = default_arm(experiment.control, leader, withdrawn)
    if position == experiment.winner:
        values |= {"winner": None, "closed_reason": "withdrawn"}
    return values
