"""Every arm's figures as arrays. Names are read only for the few arms that a page shows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from backend.results.arms import read_report
from backend.storage.arms import arm_labels
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms
from linbai.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Field:
    experiment: ExperimentRecord
    report: dict[str, FloatArray]
    active: BoolArray
    withdrawn: BoolArray
    served: IntArray
    observations: IntArray
    totals: FloatArray

    def names(self, connection: Connection, positions: Iterable[int]) -> dict[int, str]:
        labels = arm_labels(connection, {(self.experiment.id, int(arm)) for arm in positions})
        return {position: label.name for (_, position), label in labels.items()}


def read_field(connection: Connection, experiment: ExperimentRecord) -> Field:
    rows = connection.execute(
        select(arms.c.status, arms.c.served, arms.c.rewarded, arms.c.expired, arms.c.total)
        .where(arms.c.experiment_id == experiment.id)
        .order_by(arms.c.position)
    ).all()
    status, served, rewarded, expired, totals = map(np.array, zip(*rows, strict=True))
    return Field(
        experiment=experiment,
        report=read_report(connection, experiment.id),
        active=status == "active",
        withdrawn=status == "withdrawn",
        served=served,
        observations=experiment.settings.observations(rewarded, expired),
        totals=totals,
    )
