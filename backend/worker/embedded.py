"""The worker as threads of the web process, for when there is no Redis."""

import time
from collections.abc import Iterable, Iterator

from backend.service import Service
from backend.worker.pacer import Pacer
from backend.worker.sweeper import SWEEP_SECONDS, Sweeper


class EmbeddedWorker(Sweeper):
    threads = 2  # so that one experiment's slow design does not hold up the others

    def __init__(self, service: Service) -> None:
        super().__init__(service, Pacer(service, hears_every_nudge=True))

    def nudge(self, experiment_id: int) -> None:
        self._pacer.put_off(experiment_id)

    def _step_each(self, experiment_ids: Iterable[int]) -> None:
        super()._step_each(self._with_rests(experiment_ids))

    def _with_rests(self, experiment_ids: Iterable[int]) -> Iterator[int]:
        """However many experiments are due, two thirds of the process are left to requests."""
        for experiment_id in experiment_ids:
            cpu_before = time.thread_time()
            yield experiment_id
            self._stopping.wait(min(5 * (time.thread_time() - cpu_before), SWEEP_SECONDS))
