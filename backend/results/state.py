"""Reads A, b and the active arms, as the worker has stored them."""

import numpy as np
from sqlalchemy import select

from backend.errors import NotFound
from backend.results.least_squares import Moments, moments_of, theta_of
from backend.results.schemas import State
from backend.schemas.base import optional_time
from backend.service import Service
from backend.storage import tables
from backend.storage.arms import arm_ids
from backend.storage.arrays import unpack
from backend.storage.experiments import find
from backend.storage.segments import parts_of, require_one_segment
from backend.storage.tallies import read_tallies
from linbai.limits import MAX_FEATURES


def get_state(service: Service, reference: str | int, phase: int | None = None) -> State:
    """Over every observation so far, in all segments, or over those of one phase."""
    arms, features, stored = tables.arms.c, tables.features.c, tables.moments.c
    with service.database.read() as connection:
        experiment = find(connection, reference)
        parts = [part.id for part in parts_of(connection, experiment)]
        is_active = (arms.experiment_id.in_(parts), arms.status == "active")
        active = set(connection.scalars(select(arms.arm_id).where(*is_active)))
        ids = arm_ids(connection, experiment.id)
        if phase is not None:
            require_one_segment(experiment, "phases")
        columns = connection.execute(
            select(features["columns"]).where(features.experiment_id == experiment.id)
        ).scalar_one()
        if phase is None:
            rows = connection.execute(
                select(tables.moments).where(stored.experiment_id.in_(parts))
            ).all()
            observations = sum(row.observations for row in rows)
            updated_at = max(row.updated_at for row in rows)
            sums = [unpack(row.arrays) for row in rows]
            moments = Moments(
                *(np.sum([own[name] for own in sums], axis=0) for name in Moments._fields)
            )
        elif phase > experiment.progress.phase:
            raise NotFound(f"the experiment has {experiment.progress.phase} phases so far", "phase")
        else:
            tally = read_tallies(connection, experiment.id, phase, phase)[phase]
            matrix, count = service.methods.get(connection, experiment).matrix, len(ids)
            moments = moments_of(matrix, tally.counts(count), tally.totals(count))
            observations, updated_at = int(tally.count.sum()), None
    gram = None
    if len(moments.b) <= MAX_FEATURES:
        gram = (moments.A if moments.A.ndim == 2 else np.diag(moments.A)).tolist()
    return State(
        A=gram,
        b=moments.b.tolist(),
        theta=theta_of(moments).tolist(),
        columns=[column["label"] for column in columns] or list(ids),
        observations=observations,
        active_arms=[arm_id for arm_id in ids if arm_id in active],
        phase=phase,
        updated_at=optional_time(updated_at),
    )
