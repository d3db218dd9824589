"""Every arm's figures as arrays. Names are read only for the few arms that a page shows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, case, select

from backend.results.arms import read_report
from backend.storage.arms import STATUS, arm_labels, distinct_names
from backend.storage.records import ExperimentRecord, advised_arms
from backend.storage.tables import arms
from linbai.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Field:
    experiment: ExperimentRecord
    report: dict[str, FloatArray]
    active: BoolArray
    withdrawn: BoolArray  # or unavailable
    served: IntArray
    observations: IntArray  # so far: where no reward means 0, what is pending counts as 0
    totals: FloatArray  # with the totals so far of what is pending

    @property
    def front(self) -> int | None:
        """The winner, else the recommended arm. No arm is in front before a reward."""
        decisions, claim = self.experiment.decisions, self.experiment.result
        if claim and claim.arm_ids:
            return decisions.leader
        return decisions.advice["arm"] if decisions.advice else None

    @property
    def fronts(self) -> list[int]:
        """All `top` of them."""
        decisions, claim = self.experiment.decisions, self.experiment.result
        return decisions.leading if claim and claim.arm_ids else advised_arms(decisions.advice)

    def ranking(self) -> IntArray:
        """The arm in front; then active, eliminated and withdrawn arms, each by estimate."""
        group = np.where(self.active, 1, np.where(self.withdrawn, 3, 2))
        if self.front is not None:
            group[self.fronts] = 0
            group[self.front] = -1
        if not self.experiment.progress.answered:
            return np.argsort(group, kind="stable")
        return np.lexsort((np.nan_to_num(-self.report["estimate"], nan=np.inf), group))

    def names(self, connection: Connection, positions: Iterable[int]) -> dict[int, str]:
        labels = arm_labels(connection, {(self.experiment.id, int(arm)) for arm in positions})
        return distinct_names(connection, {row.position: row for row in labels.values()})


def read_field(connection: Connection, experiment: ExperimentRecord) -> Field:
    # With nothing accruing, `accrued` is rounding error.
    total = arms.c.total + case((arms.c.accruing > 0, arms.c.accrued), else_=0)
    rows = connection.execute(
        select(STATUS, arms.c.served, arms.c.rewarded + arms.c.accruing, total)
        .where(arms.c.experiment_id == experiment.id)
        .order_by(arms.c.position)
    ).all()
    status, served, answered, totals = map(np.array, zip(*rows, strict=True))
    return Field(
        experiment=experiment,
        report=read_report(connection, experiment.id),
        active=status == "active",
        withdrawn=(status == "withdrawn") | (status == "unavailable"),
        served=served,
        observations=experiment.settings.observations(answered, served - answered),
        totals=totals,
    )
