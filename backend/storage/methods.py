"""An experiment's features and algorithm, which are cached until arms are added."""

import threading
from functools import cached_property
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, select

from backend.storage.arms import read_priors
from backend.storage.arrays import unpack
from backend.storage.database import Database
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord, ExperimentSettings
from backend.storage.tables import features
from linbai.algorithm import Algorithm
from linbai.algorithms import build
from linbai.arrays import FloatArray
from linbai.priors import Priors
from linbai.problem import Problem

_CACHE_BYTES = 128 * 2**20
_ENTRY_BYTES = 2**16  # counted for every entry, which bounds the number of small ones


class Method:
    def __init__(
        self, settings: ExperimentSettings, matrix: FloatArray | None, priors: Priors | None = None
    ) -> None:
        self._settings = settings
        self.matrix, self.arm_count = matrix, settings.arms_total
        self.priors = priors

    @cached_property
    def algorithm(self) -> Algorithm[Any]:
        settings = self._settings
        return build(
            Problem(
                arm_count=settings.arms_total,
                features=self.matrix,
                priors=self.priors,
                reward=settings.reward,
                delta=settings.delta,
                epsilon=settings.epsilon,
                top=settings.top,
                algorithm=settings.algorithm,
                model=settings.model,
                control=settings.control,
                alpha=settings.alpha or Problem.alpha,
                method_version=settings.method_version,
                goal=settings.goal,
                missing=settings.missing,
                control_share=settings.control_share,
                has_min_duration=settings.min_duration_seconds is not None,
            )
        )


def _size(method: Method) -> int:
    return _ENTRY_BYTES + (0 if method.matrix is None else 3 * method.matrix.nbytes)


class MethodCache:
    def __init__(self) -> None:
        self._methods: LRUCache[str, Method] = LRUCache(_CACHE_BYTES, getsizeof=_size)
        self._lock = threading.Lock()

    def prepare(self, database: Database, reference: str | int) -> Algorithm[Any]:
        """Call it before taking a lock under which the algorithm is needed: it may be slow."""
        with database.read() as connection:
            method = self.get(connection, find(connection, reference))
        return method.algorithm

    def get(self, connection: Connection, experiment: ExperimentRecord) -> Method:
        """`experiment` must have been read in this transaction, before any arms are added in it."""
        with self._lock:
            method = self._methods.get(experiment.public_id)
        if method is None or method.arm_count != experiment.settings.arms_total:
            packed = connection.scalar(
                select(features.c.matrix).where(features.c.experiment_id == experiment.id)
            )
            method = Method(
                experiment.settings,
                None if packed is None else unpack(packed)["matrix"],
                read_priors(connection, experiment),
            )
            if not experiment.is_draft:  # all of a draft can still change
                with self._lock:
                    self._methods[experiment.public_id] = method
        return method
