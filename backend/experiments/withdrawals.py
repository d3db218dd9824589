"""Withdraws an arm, so that it is never served again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from backend.errors import Conflict
from backend.experiments.closing import close, end_open_phase
from backend.experiments.events import record_event
from backend.experiments.staleness import STATE, require_unchanged
from backend.experiments.standing import store_standing, with_default_arm
from backend.experiments.unsettled import read_unsettled
from backend.results.arms import read_report
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import find_arm, read_statuses
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms, checkpoints
from linbai.algorithm import Algorithm
from linbai.arrays import BoolArray
from linbai.phase import Design


def withdraw(service: Service, reference: str, arm_id: str, seen: int | None = None) -> Experiment:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        method = service.methods.get(connection, experiment)
    algorithm = method.algorithm  # built outside the lock: it factorises the features
    with service.database.write() as connection:
        experiment = find(connection, experiment.id, lock=True)
        arm = find_arm(connection, experiment.id, arm_id, "arm_id")
        if arm.status != "withdrawn":
            require_unchanged(connection, experiment.id, seen, {STATE})
            _require_no_guardrail(experiment, arm.position)
            withdraw_locked(connection, experiment, algorithm, arm, service.clock())
    service.nudge(experiment.id)
    return get_experiment(service, experiment.id)


def _require_no_guardrail(experiment: ExperimentRecord, position: int) -> None:
    settings, claim = experiment.settings, experiment.result
    is_guarded = any(metric.guardrail for metric in settings.metric_list)
    if position == settings.control and is_guarded and (claim is None or claim.can_reopen):
        detail = "is the control, which the guardrails compare with. To take it off the site, stop "
        raise Conflict(detail + "the experiment and choose another arm to serve", "arm_id")


def withdraw_locked(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    arm: AnyRow,
    now: float,
    breach: str | None = None,
) -> None:
    """`breach` is the metric whose guardrail the arm broke, where no person withdrew it."""
    position, arm_id = arm.position, arm.arm_id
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
    if breach is not None:
        event = partial(event, guardrail=breach)
        detail = f"{arm.name} was withdrawn: its {breach} is worse than the guardrail allows."
        warning = {"code": "guardrail_breached", "detail": detail}
        record_event(connection, experiment.id, now, "warning", **warning)
    if claim := experiment.result:
        active = int(np.sum((statuses == "active") & ~withdrawn))
        decisions = replace(
            experiment.decisions,
            leader=_leader_after_close(connection, experiment, withdrawn),
            arms_active=active,
            arms_withdrawn=int(withdrawn.sum()),
        )
        named = arm_id in claim.arm_ids or (claim.advice and claim.advice["arm"] == position)
        if arm_id in claim.arm_ids:
            claim = claim.model_copy(update={"reason": "withdrawn", "arm_ids": [], "arm_names": []})
        elif named:
            caveats = [code for code in claim.caveats if code != "guardrail_at_risk"]
            claim = claim.model_copy(
                update={"advice": None, "advised_name": None, "caveats": caveats}
            )
        # The evidence stays as it was. Only what is named and served can change.
        served = with_default_arm(connection, replace(experiment, result=claim), decisions, now)
        if position != decisions.default_arm:
            served = replace(served, default_arm=decisions.default_arm)
        decide(connection, experiment, served, claim)
        event()
        if named:
            record_event(connection, experiment.id, now, "closed", reason=claim.reason)
        return
    experiment = end_open_phase(connection, experiment, now, by_hand=True)
    event(**replay_point(experiment))
    withdraw_from_evidence(connection, experiment, algorithm, [position], now)


def replay_point(experiment: ExperimentRecord) -> dict[str, int]:
    """What `linbai verify` needs to repeat a withdrawal at the same point."""
    settled, newest = experiment.decisions.settled_phases, experiment.progress.phase
    return {"settled_phases": settled, "next_phase": newest + 1}


def withdraw_from_evidence(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    positions: list[int],
    now: float,
) -> None:
    """For an open experiment, and arms that are already marked as withdrawn. It may close."""
    own = checkpoints.c.experiment_id == experiment.id
    stored = connection.execute(select(checkpoints.c.state, checkpoints.c.design).where(own)).one()
    state = algorithm.load(stored.state)
    for position in positions:
        state = algorithm.withdraw(state, position, experiment.progress.phase + 1)
    standing = algorithm.standing(state, read_unsettled(connection, experiment, now).situation())
    if standing.closed_reason:
        state = algorithm.conclude(state)
    withdrawn = np.array(read_statuses(connection, experiment.id)) == "withdrawn"
    design = Design.from_dict(stored.design).without(withdrawn)
    connection.execute(
        update(checkpoints)
        .where(own)
        .values(state=algorithm.dump(state), design=design.to_dict(), stale=True)
    )
    decisions = store_standing(connection, experiment, standing)
    if standing.closed_reason:
        decisions = replace(decisions, advice=None)  # the next step gives it anew
    decisions = with_default_arm(connection, experiment, decisions, now)
    experiment = decide(connection, experiment, decisions, experiment.due_now(now))
    if standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winner)


def _leader_after_close(
    connection: Connection, experiment: ExperimentRecord, withdrawn: BoolArray
) -> int | None:
    leader = experiment.decisions.leader
    if leader is None or not withdrawn[leader]:
        return leader
    estimates = np.where(withdrawn, np.nan, read_report(connection, experiment.id)["estimate"])
    return None if np.isnan(estimates).all() else int(np.nanargmax(estimates))
