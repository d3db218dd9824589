"""An experiment's features and algorithm, which never change and so are cached."""

import threading
from functools import cached_property
from typing import Any, Protocol

from cachetools import LRUCache
from sqlalchemy import Connection, select

from backend.storage.arrays import unpack
from backend.storage.experiments import ExperimentRow
from backend.storage.tables import features
from linbai.algorithm import Algorithm
from linbai.algorithms import build
from linbai.arrays import FloatArray
from linbai.problem import Problem
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel

_CACHE_BYTES = 128 * 2**20
_ENTRY_BYTES = 2**17  # counted for every entry, which bounds the number of small ones


class RewardColumns(Protocol):
    reward_type: str
    reward_min: Any
    reward_max: Any
    sigma: Any


def reward_model(columns: RewardColumns) -> RewardModel:
    if columns.reward_type == "binary":
        return Binary()
    if columns.reward_type == "bounded":
        return Bounded(columns.reward_min, columns.reward_max)
    return Gaussian(columns.sigma)


class Method:
    """`settings` has the attributes of an experiment's row."""

    def __init__(self, settings: Any, matrix: FloatArray | None) -> None:
        self._settings = settings
        self.matrix = matrix

    @cached_property
    def algorithm(self) -> Algorithm[Any]:
        settings = self._settings
        return build(
            Problem(
                arm_count=settings.arms_total,
                features=self.matrix,
                reward=reward_model(settings),
                delta=settings.delta,
                epsilon=settings.epsilon,
                algorithm=settings.algorithm,
                model=settings.model,
                control=settings.control,
                **({} if settings.alpha is None else {"alpha": settings.alpha}),
            )
        )


def _size(method: Method) -> int:
    return _ENTRY_BYTES + (0 if method.matrix is None else 3 * method.matrix.nbytes)


class MethodCache:
    def __init__(self) -> None:
        self._methods: LRUCache[str, Method] = LRUCache(_CACHE_BYTES, getsizeof=_size)
        self._lock = threading.Lock()

    def get(self, connection: Connection, experiment: ExperimentRow) -> Method:
        with self._lock:
            method = self._methods.get(experiment.public_id)
        if method is None:
            packed = connection.scalar(
                select(features.c.matrix).where(features.c.experiment_id == experiment.id)
            )
            method = Method(experiment, None if packed is None else unpack(packed)["matrix"])
            with self._lock:
                self._methods[experiment.public_id] = method
        return method
