"""An experiment's features and algorithm, which never change and so are cached."""

import threading
from functools import cached_property
from typing import Any, Protocol

from cachetools import LRUCache
from sqlalchemy import Connection, select

from backend.services.lookup import ExperimentRow
from backend.storage.arrays import unpack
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


class Model:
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


def _size(model: Model) -> int:
    return _ENTRY_BYTES + (0 if model.matrix is None else 3 * model.matrix.nbytes)


class ModelCache:
    def __init__(self) -> None:
        self._models: LRUCache[str, Model] = LRUCache(_CACHE_BYTES, getsizeof=_size)
        self._lock = threading.Lock()

    def get(self, connection: Connection, experiment: ExperimentRow) -> Model:
        with self._lock:
            model = self._models.get(experiment.public_id)
        if model is None:
            packed = connection.scalar(
                select(features.c.matrix).where(features.c.experiment_id == experiment.id)
            )
            model = Model(experiment, None if packed is None else unpack(packed)["matrix"])
            with self._lock:
                self._models[experiment.public_id] = model
        return model
