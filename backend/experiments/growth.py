"""Makes room for new arms in all that is stored by arm or by feature."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, insert, select, update

from backend.errors import Invalid
from backend.experiments.schemas import NewArm
from backend.storage import tables
from backend.storage.arms import prior_columns
from backend.storage.arrays import pack, unpack
from backend.storage.experiments import decide
from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord, ExperimentSettings
from linbai.algorithm import Algorithm
from linbai.encoding import Encoded, EncodedColumn, extend
from linbai.errors import InputError
from linbai.limits import MAX_ARMS
from linbai.priors import Priors


@dataclass(frozen=True)
class Growth:
    """The arms to add, with the features and the algorithm of the whole catalog after that."""

    arms: Sequence[NewArm]
    encoded: Encoded
    algorithm: Algorithm[Any]
    width_before: int

    @property
    def width(self) -> int:
        return len(self.encoded.columns)


def read_columns(connection: Connection, experiment_id: int) -> list[EncodedColumn]:
    features = tables.features.c
    stored = select(features["columns"]).where(features.experiment_id == experiment_id)
    return [EncodedColumn(**column) for column in connection.execute(stored).scalar_one()]


def plan_growth(
    settings: ExperimentSettings, before: Encoded, priors: Priors | None, new: dict[int, NewArm]
) -> Growth:
    """`new` is keyed by place in the request. This factorises the features, so hold no lock."""
    arms = list(new.values())
    if (total := settings.arms_total + len(arms)) > MAX_ARMS:
        raise Invalid(
            f"{total:,} arms, with those unavailable, is over the limit of {MAX_ARMS:,}", "arms"
        )
    places = list(new)
    with _refusing(places):
        encoded = extend(before, [arm.features for arm in arms])
    with _refusing([0] * settings.arms_total + places):
        earlier = priors.entries() if priors else [None] * settings.arms_total
        theirs = [arm.prior.model_dump() if arm.prior else None for arm in arms]
        method = Method(_grown(settings, len(arms)), encoded.matrix, Priors.of(earlier + theirs))
        return Growth(arms, encoded, method.algorithm, len(before.columns))


@contextmanager
def _refusing(places: list[int]) -> Iterator[None]:
    """An error about the n-th arm names its place in the request."""
    try:
        yield
    except InputError as error:
        path = (error.field or "arms").split(".")
        if path[0] == "arms" and len(path) > 1:
            path[1] = str(places[int(path[1])])
        raise Invalid(str(error), ".".join(path)) from error


def insert_arms(
    connection: Connection, experiment_id: int, arms: Sequence[NewArm], first: int
) -> None:
    connection.execute(
        insert(tables.arms).values(status="active", experiment_id=experiment_id),
        [
            {"position": i, "arm_id": arm.id, "name": arm.name or arm.id, "payload": arm.payload}
            | prior_columns(arm.prior)
            for i, arm in enumerate(arms, first)
        ],
    )


def store_growth(
    connection: Connection, experiment: ExperimentRecord, growth: Growth
) -> ExperimentRecord:
    """All but the algorithm's state. Old arms are 0 in new columns, so A and b gain only zeros."""
    settings, matrix = _grown(experiment.settings, len(growth.arms)), growth.encoded.matrix
    insert_arms(connection, experiment.id, growth.arms, experiment.settings.arms_total)

    own = tables.features.c.experiment_id == experiment.id
    given = connection.execute(select(tables.features.c.given).where(own)).scalar_one()
    connection.execute(
        update(tables.features).where(own),
        {
            "columns": [asdict(column) for column in growth.encoded.columns],
            "matrix": None if matrix is None else pack(matrix=matrix),
            "given": given + [arm.features for arm in growth.arms],
        },
    )
    own = tables.moments.c.experiment_id == experiment.id
    moments = unpack(connection.execute(select(tables.moments.c.arrays).where(own)).scalar_one())
    more = (settings.arms_total if matrix is None else growth.width) - len(moments["b"])
    padded = pack(**{name: np.pad(array, (0, more)) for name, array in moments.items()})
    connection.execute(update(tables.moments).where(own).values(arrays=padded))

    columns, count = tables.checkpoints.c, len(growth.arms)
    own = columns.experiment_id == experiment.id
    stored = connection.execute(
        select(columns.report, columns.metric_report, columns.metric_state).where(own)
    ).one()
    connection.execute(
        update(tables.checkpoints).where(own),
        {
            "report": _widened(stored.report, count, unknown=True),
            "metric_report": _widened(stored.metric_report, count, unknown=True),
            "metric_state": _widened(stored.metric_state, count, unknown=False),
        },
    )
    this = tables.experiments.c.id == experiment.id
    dimension = int(growth.algorithm.dimension)
    connection.execute(update(tables.experiments).where(this).values(dimension=dimension))
    return decide(connection, replace(experiment, dimension=dimension), settings)


def _grown(settings: ExperimentSettings, count: int) -> ExperimentSettings:
    return replace(
        settings, arms_total=settings.arms_total + count, arms_added=settings.arms_added + count
    )


def _widened(packed: bytes | None, count: int, *, unknown: bool) -> bytes | None:
    """Arrays whose last axis is the arms. A new arm's figures are unknown; its sums are 0."""
    if packed is None:
        return None
    arrays = unpack(packed)
    for name, array in arrays.items():
        if array.ndim:
            blank = np.zeros((*array.shape[:-1], count), array.dtype)
            is_figure = unknown and name != "planned_share"
            arrays[name] = np.concatenate([array, blank * np.nan if is_figure else blank], axis=-1)
    return pack(**arrays)
