"""Withdraws an arm, so that it is never served again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, update

from backend.errors import Conflict
from backend.experiments.closing import end_open_phase
from backend.experiments.draft_edits import remove_arm
from backend.experiments.drafts import draft_id
from backend.experiments.events import record_event
from backend.experiments.evidence import adopt_state, load_state, replay_point
from backend.experiments.offer import with_gaps
from backend.experiments.segments import steering
from backend.experiments.staleness import STATE, require_unchanged
from backend.experiments.standing import with_default_arm
from backend.results.arms import read_report
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import find_arm, read_statuses
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide
from backend.storage.records import Claim, ExperimentRecord, advised_arms
from backend.storage.tables import arms
from linbai.algorithm import Algorithm
from linbai.arrays import BoolArray


def withdraw(
    service: Service, reference: str | int, arm_id: str, seen: int | None = None
) -> Experiment:
    if draft := draft_id(service, reference):
        return remove_arm(service, draft, arm_id, seen)
    service.methods.prepare(service.database, reference)
    with steering(service, reference) as (connection, rows):
        experiment = rows[0]
        algorithm = service.methods.get(connection, experiment).algorithm
        for row in rows:
            arm = find_arm(connection, row.id, arm_id, "arm_id")
            if arm.status != "withdrawn":
                require_unchanged(connection, row.id, seen, {STATE})
                _require_no_guardrail(row, arm.position)
                withdraw_locked(connection, row, algorithm, arm, service.clock())
    for row in rows:
        service.nudge(row.id)
    return get_experiment(service, experiment.id)


def _require_no_guardrail(experiment: ExperimentRecord, position: int) -> None:
    settings, claim = experiment.settings, experiment.result
    if (
        position == settings.control
        and settings.has_guardrails
        and (claim is None or claim.can_reopen)
    ):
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
    gone = withdrawn | (statuses == "unavailable")
    if gone.all():
        raise Conflict("is the last arm on offer, and the site needs one to show", "arm_id")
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
        leaders = [one for one in experiment.decisions.leaders or () if one != position]
        decisions = replace(
            experiment.decisions,
            leader=leaders[0]
            if leaders
            else _leader_after_close(connection, experiment, withdrawn),
            leaders=leaders or None,
            arms_active=active,
            arms_withdrawn=int(withdrawn.sum()),
            arms_unavailable=int(np.sum(gone & ~withdrawn)),
        )
        named = arm_id in claim.arm_ids or position in advised_arms(claim.advice)
        if arm_id in claim.arm_ids:
            claim = _without_winner(claim, arm_id)
        elif named:
            caveats = [code for code in claim.caveats if code != "guardrail_at_risk"]
            claim = claim.model_copy(
                update={"advice": None, "advised_name": None, "caveats": caveats}
            )
        off_offer = set(np.flatnonzero(gone).tolist())
        claim = with_gaps(replace(experiment, decisions=decisions), claim, off_offer)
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
    state = load_state(connection, experiment, algorithm)
    state = algorithm.withdraw(state, position, experiment.progress.phase + 1)
    adopt_state(connection, experiment, algorithm, state, now)


def _without_winner(claim: Claim, arm_id: str) -> Claim:
    """Any other winners are still among the best."""
    kept = {i: name for i, name in zip(claim.arm_ids, claim.arm_names, strict=True) if i != arm_id}
    reason = claim.reason if kept else "withdrawn"
    return claim.model_copy(
        update={"reason": reason, "arm_ids": list(kept), "arm_names": list(kept.values())}
    )


def _leader_after_close(
    connection: Connection, experiment: ExperimentRecord, withdrawn: BoolArray
) -> int | None:
    leader = experiment.decisions.leader
    if leader is None or not withdrawn[leader]:
        return leader
    estimates = np.where(withdrawn, np.nan, read_report(connection, experiment.id)["estimate"])
    return None if np.isnan(estimates).all() else int(np.nanargmax(estimates))
