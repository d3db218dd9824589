"""Reading an experiment's arms."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from sqlalchemy import Connection, bindparam, case, func, select

from backend.errors import Invalid
from backend.schemas.terms import Prior
from backend.storage import bulk
from backend.storage.bulk import AnyRow
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms
from linbai.arrays import FloatArray, IntArray
from linbai.priors import Priors

Key = TypeVar("Key")
STATUS = case(
    (arms.c.available | (arms.c.status == "withdrawn"), arms.c.status), else_="unavailable"
)


def find_arm(connection: Connection, experiment_id: int, arm_id: str, field: str) -> AnyRow:
    row = connection.execute(
        select(arms).where(arms.c.experiment_id == experiment_id, arms.c.arm_id == arm_id)
    ).first()
    if row is None:
        raise Invalid(f"the experiment has no arm {arm_id!r}", field)
    return row


def arm_ids(connection: Connection, experiment_id: int) -> Sequence[str]:
    """Every arm's id, by position."""
    query = select(arms.c.arm_id).where(arms.c.experiment_id == experiment_id)
    return connection.scalars(query.order_by(arms.c.position)).all()


def arm_labels(
    connection: Connection, keys: Collection[tuple[int, int]]
) -> dict[tuple[int, int], AnyRow]:
    """The `arm_id` and `name` of a few arms, by (experiment, position)."""
    by = ("experiment_id", "position")
    rows = bulk.fetch(connection, arms, (*by, "arm_id", "name"), by, keys)
    return {(row.experiment_id, row.position): row for row in rows}


def distinct_names(connection: Connection, rows: Mapping[Key, AnyRow]) -> dict[Key, str]:
    """The names of a few arms, each with its id if another arm of its experiment has that name."""
    if not rows:
        return {}
    repeated = (
        select(arms.c.experiment_id, arms.c.name)
        .where(arms.c.experiment_id.in_({row.experiment_id for row in rows.values()}))
        .where(arms.c.name.in_({row.name for row in rows.values()}))
        .group_by(arms.c.experiment_id, arms.c.name)
        .having(func.count() > 1)
    )
    shared = set(map(tuple, connection.execute(repeated)))
    return {
        key: name_with_id(row) if (row.experiment_id, row.name) in shared else row.name
        for key, row in rows.items()
    }


def name_with_id(row: AnyRow) -> str:
    return f"{row.name} ({row.arm_id})"


def prior_columns(prior: Prior | None) -> dict[str, float | None]:
    mean, weight = (prior.mean, prior.weight) if prior else (None, None)
    return {"prior_mean": mean, "prior_weight": weight}


def read_priors(connection: Connection, experiment: ExperimentRecord) -> Priors | None:
    own = (arms.c.experiment_id == experiment.id, arms.c.prior_weight > 0)
    query = select(arms.c.position, arms.c.prior_mean, arms.c.prior_weight).where(*own)
    given = {
        arm: {"mean": mean, "weight": weight} for arm, mean, weight in connection.execute(query)
    }
    return (
        Priors.of([given.get(arm) for arm in range(experiment.settings.arms_total)])
        if given
        else None
    )


def read_statuses(connection: Connection, experiment_id: int) -> list[str]:
    query = select(STATUS).where(arms.c.experiment_id == experiment_id)
    return list(connection.scalars(query.order_by(arms.c.position)))


def read_withdrawn(connection: Connection, experiment_id: int) -> set[int]:
    gone = (arms.c.experiment_id == experiment_id, arms.c.status == "withdrawn")
    return set(connection.scalars(select(arms.c.position).where(*gone)))


def read_off_offer(connection: Connection, experiment_id: int) -> set[int]:
    """The arms that are withdrawn or unavailable."""
    gone = (
        arms.c.experiment_id == experiment_id,
        ~arms.c.available | (arms.c.status == "withdrawn"),
    )
    return set(connection.scalars(select(arms.c.position).where(*gone)))


_ARM_COUNTS = (
    select(arms.c.rewarded, arms.c.expired, arms.c.total)
    .where(arms.c.experiment_id == bindparam("experiment"))
    .order_by(arms.c.position)
)


class ArmCounts(NamedTuple):
    """By position: the running sums of the tallies, which traffic keeps on each arm's row."""

    rewarded: IntArray
    expired: IntArray
    observations: IntArray
    totals: FloatArray


def read_arm_counts(connection: Connection, experiment: ExperimentRecord) -> ArmCounts:
    rows = connection.execute(_ARM_COUNTS, {"experiment": experiment.id}).all()
    rewarded, expired, totals = map(np.array, zip(*rows, strict=True))
    observations = experiment.settings.observations(rewarded, expired)
    return ArmCounts(rewarded, expired, observations, totals)
