"""Loads and stores the algorithm's state, for the changes that are made between steps."""

from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from backend.experiments.checkpoints import require_new_plan
from backend.experiments.closing import close
from backend.experiments.standing import store_standing, with_default_arm
from backend.experiments.unsettled import read_unsettled
from backend.storage.arms import read_off_offer
from backend.storage.experiments import decide
from backend.storage.records import ExperimentRecord
from backend.storage.tables import checkpoints
from linbai.algorithm import Algorithm
from linbai.phase import Design


def replay_point(experiment: ExperimentRecord) -> dict[str, int]:
    """What `linbai verify` needs to repeat a change at the same point."""
    settled, newest = experiment.decisions.settled_phases, experiment.progress.phase
    point = {"settled_phases": settled, "next_phase": newest + 1}
    concluded = experiment.result is not None and not experiment.result.can_reopen
    return point | ({"concluded": True} if concluded else {})


def load_state(
    connection: Connection, experiment: ExperimentRecord, algorithm: Algorithm[Any]
) -> Any:
    own = select(checkpoints.c.state).where(checkpoints.c.experiment_id == experiment.id)
    return algorithm.load(connection.execute(own).scalar_one())


def store_state(
    connection: Connection, experiment: ExperimentRecord, algorithm: Algorithm[Any], state: Any
) -> None:
    """Until the next plan, the design in hand goes on without the arms that are off offer."""
    own = checkpoints.c.experiment_id == experiment.id
    design = Design.from_dict(
        connection.execute(select(checkpoints.c.design).where(own)).scalar_one()
    )
    gone = np.zeros(experiment.settings.arms_total, np.bool_)
    gone[list(read_off_offer(connection, experiment.id))] = True
    stored = {"state": algorithm.dump(state), "design": design.without(gone).to_dict()}
    connection.execute(update(checkpoints).where(own).values(stored))


def adopt_state(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    state: Any,
    now: float,
) -> None:
    """For an open experiment whose arms' rows already show the change. It may close."""
    standing = algorithm.standing(state, read_unsettled(connection, experiment, now).situation())
    if standing.closed_reason:
        state = algorithm.conclude(state)
    store_state(connection, experiment, algorithm, state)
    require_new_plan(connection, experiment.id)
    decisions = store_standing(connection, experiment, standing)
    if standing.closed_reason:
        decisions = replace(decisions, advice=None)  # the next step gives it anew
    decisions = with_default_arm(connection, experiment, decisions, now)
    experiment = decide(connection, experiment, decisions, experiment.due_now(now))
    if standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winners)
