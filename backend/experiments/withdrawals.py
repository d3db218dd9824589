"""Withdraws an arm, so that it is never served again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from backend.errors import Conflict
from backend.experiments.closing import close, end_open_phase
from backend.experiments.events import record_event
from backend.experiments.standing import default_arm, store_standing
from backend.results.arms import read_report
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import find_arm, read_statuses
from backend.storage.experiments import decide, find
from backend.storage.records import Decisions, ExperimentRecord
from backend.storage.tables import arms, checkpoints
from linbai.algorithm import Algorithm, Standing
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
    experiment: ExperimentRecord,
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

    event = partial(
        record_event, connection, experiment.id, now, "withdrawn", arm_id=arm_id, position=position
    )
    if claim := experiment.result:
        active = int(np.sum((statuses == "active") & ~withdrawn))
        decisions = replace(
            _after_close(connection, experiment, position, withdrawn), arms_active=active
        )
        experiment = decide(connection, experiment, decisions)
        event()
        if arm_id in claim.arm_ids:
            taken_back = {"reason": "withdrawn", "arm_ids": [], "arm_names": []}
            decide(connection, experiment, claim.model_copy(update=taken_back))
            record_event(connection, experiment.id, now, "closed", reason="withdrawn")
        return
    experiment = end_open_phase(connection, experiment, now)
    next_phase = experiment.progress.phase + 1
    standing = _withdraw_from_state(connection, experiment, algorithm, position, withdrawn)
    decisions = store_standing(connection, experiment, standing)
    experiment = decide(connection, experiment, decisions, experiment.due_now(now))
    # With what `linbai verify` needs to repeat this at the same point.
    event(settled_phases=decisions.settled_phases, next_phase=next_phase)
    if standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winner)


def _withdraw_from_state(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    position: int,
    withdrawn: BoolArray,
) -> Standing:
    own = checkpoints.c.experiment_id == experiment.id
    stored = connection.execute(select(checkpoints.c.state, checkpoints.c.design).where(own)).one()
    state = algorithm.withdraw(
        algorithm.load(stored.state), position, experiment.progress.phase + 1
    )
    design = Design.from_dict(stored.design).without(withdrawn)
    connection.execute(
        update(checkpoints)
        .where(own)
        .values(state=algorithm.dump(state), design=design.to_dict(), stale=True)
    )
    return algorithm.standing(state)


def _after_close(
    connection: Connection, experiment: ExperimentRecord, position: int, withdrawn: BoolArray
) -> Decisions:
    """The evidence stays as it was. Only what is named and served can change."""
    leader, served = experiment.decisions.leader, experiment.decisions.default_arm
    if position == leader:
        estimates = np.where(withdrawn, np.nan, read_report(connection, experiment.id)["estimate"])
        leader = None if np.isnan(estimates).all() else int(np.nanargmax(estimates))
    if position == served:
        served = default_arm(experiment.settings.control, leader, withdrawn)
    return replace(
        experiment.decisions, leader=leader, default_arm=served, arms_withdrawn=int(withdrawn.sum())
    )
