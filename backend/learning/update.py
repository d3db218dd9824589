"""What a step computes from its snapshot. No transaction is open meanwhile."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backend.experiments.checkpoints import Checkpoint, checkpoint_of
from backend.learning.snapshot import Snapshot
from backend.results.least_squares import Moments, moments_of
from linbai.phase import Design
from linbai.situation import Situation


@dataclass(frozen=True)
class Update:
    moments: Moments | None  # None where nothing was observed since the last step
    settlements: list[dict[str, Any]]  # columns of the `phases` table
    checkpoint: Checkpoint | None


def compute_update(snapshot: Snapshot) -> Update:
    experiment, counts, backlog = snapshot.experiment, snapshot.counts, snapshot.backlog
    moments = None
    if experiment.progress.resolved > experiment.work.stepped:
        moments = moments_of(snapshot.method.matrix, counts.observations, counts.totals)
    if backlog is None:
        return Update(moments, [], None)

    algorithm, unsettled, claim = snapshot.method.algorithm, backlog.unsettled, experiment.result
    state, design = algorithm.load(backlog.state), Design.from_dict(backlog.design)
    if claim:  # only its report is stale
        situation = Situation(may_close=not claim.can_reopen)
        return Update(moments, [], checkpoint_of(algorithm, state, situation, design))

    standing, settlements = algorithm.standing(state), []
    for each in unsettled.phases[: unsettled.complete]:
        phase, before = each.phase, standing.active
        state = algorithm.settle(state, phase, each.tally)
        standing = algorithm.standing(state)
        settlements.append(
            {
                "number": phase.number,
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
    checkpoint = checkpoint_of(algorithm, state, situation, design)
    return Update(moments, settlements, checkpoint)
