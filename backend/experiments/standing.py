"""Stores where an experiment stands: who leads, who is left, and who is served."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from backend.storage import bulk
from backend.storage.arms import read_statuses, read_withdrawn
from backend.storage.records import Decisions, ExperimentRecord
from backend.storage.tables import arms
from linbai.algorithm import Standing


def with_default_arm(
    connection: Connection, experiment: ExperimentRecord, decisions: Decisions, now: float
) -> Decisions:
    """Sets what an uncounted suggestion shows. It is never a withdrawn arm, nor is the advice."""
    settings, claim = experiment.settings, experiment.result
    withdrawn = read_withdrawn(connection, experiment.id) if decisions.arms_withdrawn else set()
    if decisions.advice and decisions.advice["arm"] in withdrawn:
        decisions = replace(decisions, advice=None)
    wanted = [decisions.chosen_arm, decisions.leader if claim and claim.arm_ids else None]
    ended = decisions.status == "closed" or experiment.limit_reached(now)
    advises = settings.method_version > 1 or settings.serve_after == "recommendation"
    if ended and decisions.advice and advises:
        if settings.serve_after == "control":
            wanted.append(settings.control)
        if decisions.advice["arm"] not in (decisions.suspects or ()):
            wanted.append(decisions.advice["arm"])
    wanted += [settings.control, decisions.leader, *range(len(withdrawn) + 1)]
    served = next(arm for arm in wanted if arm is not None and arm not in withdrawn)
    return replace(decisions, default_arm=served)


def store_standing(
    connection: Connection, experiment: ExperimentRecord, standing: Standing
) -> Decisions:
    """Writes the arms' statuses, and returns what follows for the experiment's row."""
    before = np.array(read_statuses(connection, experiment.id))
    withdrawn = before == "withdrawn"
    after = np.where(withdrawn, "withdrawn", np.where(standing.active, "active", "eliminated"))
    changed = [(str(after[i]), experiment.id, int(i)) for i in np.flatnonzero(after != before)]
    bulk.assign(connection, arms, ("status",), ("experiment_id", "position"), changed)
    return replace(
        experiment.decisions,
        leader=None if standing.leader is None else int(standing.leader),
        held_by=standing.held_by,
        model_in_use=standing.model_in_use,
        arms_active=int(np.sum(after == "active")),
        arms_withdrawn=int(withdrawn.sum()),
        error_bound=float(standing.error_bound),
    )
