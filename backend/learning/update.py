"""What a step computes from its snapshot. No transaction is open meanwhile."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backend.experiments.checkpoints import Checkpoint, checkpoint_of
from backend.learning.snapshot import Backlog, Snapshot
from backend.results.forecast import stored_forecast
from backend.results.least_squares import moments_of
from backend.storage.arms import ArmCounts
from backend.storage.arrays import pack
from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord
from linbai.algorithm import Algorithm
from linbai.phase import Design
from linbai.situation import Situation


@dataclass(frozen=True)
class Plan:
    settlements: list[dict[str, Any]]  # each has a `phase`, and columns of its row
    checkpoint: Checkpoint
    forecast: dict[str, Any] | None
    statuses: NDArray[np.str_]  # of the arms, before it


@dataclass(frozen=True)
class Update:
    """All that storing needs, so that another process can compute it."""

    seen: ExperimentRecord
    taken_at: float
    counts: ArmCounts
    notices: list[dict[str, Any]]
    moments: bytes | None  # None where nothing was observed since the last step
    plan: Plan | None
    owes_refresh: bool


def compute_update(snapshot: Snapshot) -> Update:
    experiment, counts, backlog = snapshot.experiment, snapshot.counts, snapshot.backlog
    is_new = experiment.progress.resolved > experiment.work.stepped
    plan = _plan(experiment, snapshot.method.algorithm, backlog) if backlog else None
    return Update(
        seen=experiment,
        taken_at=snapshot.taken_at,
        counts=counts,
        notices=plan.checkpoint.columns["notices"] if plan else snapshot.notices,
        moments=packed_moments(snapshot.method, counts) if is_new else None,
        plan=plan,
        owes_refresh=snapshot.owes_refresh,
    )


def packed_moments(method: Method, counts: ArmCounts) -> bytes:
    return pack(**moments_of(method.matrix, counts.observations, counts.totals)._asdict())


def _plan(experiment: ExperimentRecord, algorithm: Algorithm[Any], backlog: Backlog) -> Plan:
    unsettled, claim = backlog.unsettled, experiment.result
    state, design = algorithm.load(backlog.state), Design.from_dict(backlog.design)
    if claim:  # only its report is stale
        situation = Situation(may_close=not claim.can_reopen)
        checkpoint = _written(checkpoint_of(algorithm, state, situation, design))
        return Plan([], checkpoint, None, backlog.statuses)

    standing, settlements = algorithm.standing(state), []
    for each in unsettled.phases[: unsettled.complete]:
        phase, before = each.phase, standing.active
        state = algorithm.settle(state, phase, each.tally)
        standing = algorithm.standing(state)
        settlements.append(
            {
                "phase": phase.number,
                "arms_active": int(standing.active.sum()),
                "leader": None if standing.leader is None else int(standing.leader),
                "model_in_use": standing.model_in_use,
                "eliminated": np.flatnonzero(before & ~standing.active).tolist(),
                "restored": np.flatnonzero(~before & standing.active).tolist(),
            }
        )
    situation = unsettled.situation(unsettled.complete)
    if backlog.other_segments:
        lent = list(map(algorithm.load, backlog.other_segments))
        situation = replace(situation, borrowed=algorithm.borrow(lent))
    checkpoint = _written(checkpoint_of(algorithm, state, situation, design))
    forecast = stored_forecast(
        experiment, checkpoint.outlook, backlog.pace_since, unsettled.started_at
    )
    return Plan(settlements, checkpoint, forecast, backlog.statuses)


def _written(checkpoint: Checkpoint) -> Checkpoint:
    """With its design as `design_json`: a large one is too slow to write out under a lock."""
    columns = dict(checkpoint.columns)
    columns["design_json"] = json.dumps(columns.pop("design"))
    return replace(checkpoint, columns=columns)
