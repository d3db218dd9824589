"""Reads A, b and the active arms, as the worker has stored them."""

import numpy as np
from sqlalchemy import select

from backend.errors import NotFound
from backend.results.least_squares import Moments, moments_of, theta_of
from backend.results.schemas import State
from backend.schemas.base import optional_time
from backend.service import Service
from backend.storage import tables
from backend.storage.arrays import unpack
from backend.storage.experiments import find
from backend.storage.tallies import read_tallies
from linbai.limits import MAX_FEATURES


def get_state(service: Service, reference: str, phase: int | None = None) -> State:
    """Over every observation so far, or over those of one phase."""
    arms, features, stored = tables.arms.c, tables.features.c, tables.moments.c
    with service.database.read() as connection:
        experiment = find(connection, reference)
        statuses = connection.execute(
            select(arms.arm_id, arms.status)
            .where(arms.experiment_id == experiment.id)
            .order_by(arms.position)
        ).all()
        columns = connection.execute(
            select(features["columns"]).where(features.experiment_id == experiment.id)
        ).scalar_one()
        if phase is None:
            observations, updated_at, arrays = connection.execute(
                select(stored.observations, stored.updated_at, stored.arrays).where(
                    stored.experiment_id == experiment.id
                )
            ).one()
            moments = Moments(**unpack(arrays))
        elif phase > experiment.progress.phase:
            raise NotFound(f"the experiment has {experiment.progress.phase} phases so far", "phase")
        else:
            tally = read_tallies(connection, experiment.id, phase, phase)[phase]
            matrix, count = service.methods.get(connection, experiment).matrix, len(statuses)
            moments = moments_of(matrix, tally.counts(count), tally.totals(count))
            observations, updated_at = int(tally.count.sum()), None
    gram = None
    if len(moments.b) <= MAX_FEATURES:
        gram = (moments.A if moments.A.ndim == 2 else np.diag(moments.A)).tolist()
    return State(
        A=gram,
        b=moments.b.tolist(),
        theta=theta_of(moments).tolist(),
        columns=[column["label"] for column in columns] or [arm.arm_id for arm in statuses],
        observations=observations,
        active_arms=[arm.arm_id for arm in statuses if arm.status == "active"],
        phase=phase,
        updated_at=optional_time(updated_at),
    )
