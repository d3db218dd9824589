"""Stores where an experiment stands: who leads, who is left, and who is served."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from backend.results.lineup import read_lineup
from backend.storage import bulk
from backend.storage.arms import read_off_offer, read_statuses, read_withdrawn
from backend.storage.records import Decisions, ExperimentRecord, advised_arms
from backend.storage.tables import arms
from linbai.algorithm import Standing


def with_default_arm(
    connection: Connection, experiment: ExperimentRecord, decisions: Decisions, now: float
) -> Decisions:
    """Sets what an uncounted suggestion shows. It is on offer, and so is an open one's advice."""
    settings, claim = experiment.settings, experiment.result
    gone = set[int]()
    if decisions.arms_withdrawn or decisions.arms_unavailable:
        gone = read_off_offer(connection, experiment.id)
        void = read_withdrawn(connection, experiment.id) if claim else gone
        if void.intersection(advised_arms(decisions.advice)):
            decisions = replace(decisions, advice=None)
    wanted = [decisions.chosen_arm, *(decisions.leading if claim and claim.arm_ids else ())]
    ended = decisions.status == "closed" or experiment.limit_reached(now)
    advises = settings.method_version > 1 or settings.serve_after == "recommendation"
    if ended and decisions.advice and advises:
        if settings.serve_after == "control":
            wanted.append(settings.control)
        wanted += [a for a in advised_arms(decisions.advice) if a not in (decisions.suspects or ())]
    wanted += [settings.control, decisions.leader]
    served = next((arm for arm in wanted if arm is not None and arm not in gone), None)
    if served is None:
        served = int(read_lineup(connection, experiment.id, decisions)[0]) if gone else 0
    return replace(decisions, default_arm=served)


def store_standing(
    connection: Connection,
    experiment: ExperimentRecord,
    standing: Standing,
    statuses: NDArray[np.str_] | None = None,
) -> Decisions:
    """Writes the arms' statuses, and returns what follows for the experiment's row.

    `statuses` are the stored ones, if they have been read at this version.
    """
    before = np.array(read_statuses(connection, experiment.id)) if statuses is None else statuses
    withdrawn, away = before == "withdrawn", before == "unavailable"
    after = np.where(withdrawn | away, before, np.where(standing.active, "active", "eliminated"))
    changed = [(str(after[i]), experiment.id, int(i)) for i in np.flatnonzero(after != before)]
    bulk.assign(connection, arms, ("status",), ("experiment_id", "position"), changed)
    return replace(
        experiment.decisions,
        leader=None if standing.leader is None else int(standing.leader),
        leaders=[*map(int, standing.leaders)] or None if experiment.settings.top > 1 else None,
        held_by=standing.held_by,
        model_in_use=standing.model_in_use,
        arms_active=int(np.sum(after == "active")),
        arms_withdrawn=int(withdrawn.sum()),
        arms_unavailable=int(away.sum()),
        error_bound=float(standing.error_bound),
    )
