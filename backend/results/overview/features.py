"""What each feature is worth, and how well the features predict each arm. No decision uses them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit
from sqlalchemy import Connection, Double, cast, func, select

from backend.results.overview.field import Field
from backend.storage import tables
from linbai.arrays import FloatArray, IntArray
from linbai.encoding import EncodedColumn
from linbai.geometry import Information, squared_lengths

MOST_COLUMNS = 300  # the fit is cubic in them
_MOST_POINTS = 120
ERROR_RATE = 0.05  # shared between the effects, or among many some would look real by chance
_OUTSIDE_SPAN = 1e-6
_FEW_REWARDS = 30


@dataclass(frozen=True)
class Effect:
    """The change in mean reward, with the other features held fixed.

    A category's level is compared with the `other_level` of two, or else with the catalog's
    average; a tag with its absence; and a number or a vector's entry with `step` less.
    """

    column: EncodedColumn
    other_level: str | None
    step: float
    size: float
    margin: float | None


@dataclass(frozen=True)
class Fitted:
    name: str
    predicted: float
    observed: float
    observations: int
    is_active: bool
    is_in_front: bool


@dataclass(frozen=True)
class Features:
    effects: list[Effect] | None  # clearest first; None for more than MOST_COLUMNS
    entangled: int  # columns whose worth the observations cannot separate from the others'
    is_saturated: bool  # too few arms for the features, which could then fit any rewards
    fitted: list[Fitted]  # of the arm in front and the most observed arms


class _Contrast(NamedTuple):
    weights: FloatArray
    other_level: str | None = None
    step: float = 1


def read_features(connection: Connection, field: Field, matrix: FloatArray) -> Features:
    if not field.experiment.progress.answered:
        return Features([], 0, False, [])
    fitted = _fitted(connection, field)
    if matrix.shape[1] > MOST_COLUMNS:
        return Features(None, 0, matrix.shape[1] >= np.count_nonzero(field.observations), fitted)
    columns = read_columns(connection, field)
    return Features(*read_effects(connection, field, matrix, columns), fitted)


def read_columns(connection: Connection, field: Field) -> list[EncodedColumn]:
    stored = tables.features.c
    own = select(stored["columns"]).where(stored.experiment_id == field.experiment.id)
    return [EncodedColumn(**column) for column in connection.execute(own).scalar_one()]


def read_effects(
    connection: Connection,
    field: Field,
    matrix: FloatArray,
    columns: list[EncodedColumn],
    *,
    every_level: bool = False,
) -> tuple[list[Effect], int, bool]:
    """The first three parts of `Features`. With `every_level`, a pair of levels has two effects."""
    seen = field.observations > 0
    counts = field.observations[seen]
    means = field.totals[seen] / counts
    noise = _noise(connection, field, counts, means) if field.experiment.factors else None
    if columns[0].kind == "intercept":
        means = means - np.average(means, weights=counts)  # or rewards near 1e9 drown the effects
    scale = np.abs(matrix).max(axis=0)
    scale[scale == 0] = 1
    points = matrix[seen] / scale
    information = Information.of(points, counts)
    theta = information.solve(points.T @ (counts * means))

    asked = list(_contrasts(matrix, columns, every_level).items())
    contrasts = np.reshape([one.weights for _, one in asked], (-1, len(columns))) / scale
    outside = squared_lengths(contrasts @ information.unseen)
    known = outside <= _OUTSIDE_SPAN**2 * squared_lengths(contrasts)
    sizes = contrasts @ theta

    # The arms' scatter about the fit holds both the noise and what the features miss.
    freedom = len(counts) - information.rank
    scatter = float(counts @ np.square(means - points @ theta))
    margins = np.zeros(len(sizes))
    errors = np.sqrt(squared_lengths(contrasts @ information.root))
    quantile = 1 - ERROR_RATE / (2 * max(known.sum(), 1))
    if noise is not None:
        # Factors can make too few arms to judge by their scatter, but each has many rewards.
        margins = ndtri(quantile) * errors * np.sqrt(max(noise, scatter / max(freedom, 1)))
    elif freedom > 0:
        margins = stdtrit(freedom, quantile) * errors * np.sqrt(scatter / freedom)
    effects = []
    for row in np.argsort(margins / 2 - np.abs(sizes), kind="stable"):
        if known[row]:
            index, (_, other_level, step) = asked[row]
            margin = float(margins[row]) or None
            effects.append(Effect(columns[index], other_level, step, float(sizes[row]), margin))
    return effects, int(np.sum(~known)), freedom <= 0 and noise is None


def _noise(
    connection: Connection, field: Field, counts: IntArray, means: FloatArray
) -> float | None:
    """The variance of one reward about its arm's mean, once there are enough to tell."""
    settings, row = field.experiment.settings, tables.tallies.c
    if settings.sigma is not None:
        return settings.sigma**2
    if (freedom := counts.sum() - len(counts)) < _FEW_REWARDS:
        return None
    origin = (settings.reward_min or 0) if settings.unrewarded is None else 0
    offset = row.total - float(origin) * cast(row["count"], Double)
    squares = select(func.sum(row.scatter + offset * offset / row["count"]))
    total = connection.scalar(squares.where(row.experiment_id == field.experiment.id)) or 0
    return max(float(total - counts @ np.square(means - origin)), 0) / int(freedom)


def _contrasts(
    matrix: FloatArray, columns: list[EncodedColumn], every_level: bool
) -> dict[int, _Contrast]:
    """By column. A category's levels add up to the intercept, so only differences mean anything."""
    identity, shares = np.eye(len(columns)), matrix.mean(axis=0)
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    has_two_values = np.all((matrix == low) | (matrix == high), axis=0)
    varying = np.flatnonzero(high > low).tolist()
    contrasts = {index: _Contrast(identity[index]) for index in varying}
    levels: defaultdict[str, list[int]] = defaultdict(list)
    for index in varying:
        column = columns[index]
        if column.kind == "category":
            levels[column.feature].append(index)
        elif column.kind == "number":
            gap = float(high[index] - low[index]) * column.scale
            step = gap if has_two_values[index] else float(f"{column.scale:.1g}")
            contrasts[index] = _Contrast(identity[index] * (step / column.scale), step=step)
    for own in levels.values():  # a lone level marks where a number is missing, and stays as it is
        if len(own) == 2 and not every_level and columns[own[1]].level is not None:
            first, second = own
            del contrasts[first]
            contrasts[second] = _Contrast(identity[second] - identity[first], columns[first].level)
        elif len(own) > 1:
            average = shares[own] @ identity[own]
            contrasts |= {index: _Contrast(identity[index] - average) for index in own}
    return contrasts


def _fitted(connection: Connection, field: Field) -> list[Fitted]:
    predicted = field.report["predicted"]
    counts = field.observations * np.isfinite(predicted)
    order = np.lexsort((-counts, np.arange(len(counts)) != field.front))
    shown = [int(arm) for arm in order[:_MOST_POINTS] if counts[arm]]
    names = field.names(connection, shown)
    return [
        Fitted(
            name=names[arm],
            predicted=float(predicted[arm]),
            observed=float(field.totals[arm] / counts[arm]),
            observations=int(counts[arm]),
            is_active=bool(field.active[arm]),
            is_in_front=arm == field.front,
        )
        for arm in shown
    ]
