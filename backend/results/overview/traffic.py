"""Where traffic was sent, from the phases' plans."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlalchemy import Connection, select

from backend.results.overview.field import Field
from backend.results.overview.history import spaced_phases
from backend.storage.tables import phases
from linbai.arrays import FloatArray, IntArray

_NAMED_ARMS = 4
_STRETCHES = 24
_PLANS_PER_STRETCH = 4
_MOST_PLANNED_ARMS = 100_000  # over all the plans read, or one plan a stretch if that is more


@dataclass(frozen=True)
class Stream:
    """One arm, or all the other arms that are now `active`, or now `out` of the running."""

    kind: Literal["arm", "active", "out"]
    name: str | None
    served_share: float
    shares: list[float]  # by stretch


@dataclass(frozen=True)
class Traffic:
    edges: list[int]  # stretch i holds the suggestions edges[i] <= n < edges[i + 1]
    streams: list[Stream]
    eliminated_share: float  # of the current design
    eliminated_shown: int


def read_traffic(connection: Connection, field: Field) -> Traffic:
    experiment = field.experiment
    planned = field.report["planned_share"][~field.active & ~field.withdrawn]
    to_eliminated = float(planned.sum()), int(np.count_nonzero(planned))
    if not experiment.progress.served:
        return Traffic([], [], *to_eliminated)

    named = _most_served(field)
    stream_of = np.where(field.active, len(named), len(named) + 1)
    stream_of[named] = np.arange(len(named))
    edges = np.linspace(
        0, experiment.progress.served, min(_STRETCHES, experiment.progress.served) + 1
    ).round()
    shares = _shares(connection, field, stream_of, len(named) + 2, len(edges) - 1)
    served = np.bincount(stream_of, field.served, len(named) + 2) / experiment.progress.served

    def stream(kind: Literal["arm", "active", "out"], name: str | None, index: int) -> Stream:
        return Stream(kind, name, float(served[index]), shares[:, index].tolist())

    names = field.names(connection, named)
    streams = [stream("arm", names[arm], index) for index, arm in enumerate(named)]
    others = stream("active", None, len(named)), stream("out", None, len(named) + 1)
    streams += [other for other in others if any(other.shares) or other.served_share]
    return Traffic(edges.astype(int).tolist(), streams, *to_eliminated)


def _most_served(field: Field) -> list[int]:
    """The arm in front comes first."""
    served = field.served.astype(np.float64)
    if field.front is not None:
        served[field.front] = np.inf
    return [int(arm) for arm in np.argsort(-served, kind="stable")[:_NAMED_ARMS]]


def _shares(
    connection: Connection, field: Field, stream_of: IntArray, streams: int, stretches: int
) -> FloatArray:
    """By stretch and stream: the mean plan of the phases at evenly spaced points of the stretch."""
    experiment = field.experiment
    own = phases.c.experiment_id == experiment.id
    known = connection.execute(
        select(phases.c.number, phases.c.start)
        .where(own, phases.c.number.in_(spaced_phases(experiment.progress.phase)))
        .order_by(phases.c.number)
    ).all()
    numbers, starts = map(np.array, zip(*known, strict=True))
    affordable = _MOST_PLANNED_ARMS // (stretches * experiment.settings.arms_total)
    points = stretches * min(max(affordable, 1), _PLANS_PER_STRETCH)
    at = (np.arange(points) + 0.5) * experiment.progress.issued / points
    sampled = numbers[np.searchsorted(starts, at, side="right") - 1].tolist()
    plans = select(phases.c.number, phases.c.plan).where(own, phases.c.number.in_(set(sampled)))
    slots = {
        number: np.bincount(stream_of[plan["arms"]], plan["slots"], streams)
        for number, plan in connection.execute(plans)
    }
    shares = np.array([slots[number] / slots[number].sum() for number in sampled])
    by_stretch: FloatArray = shares.reshape(stretches, -1, streams).mean(axis=1)
    return by_stretch
