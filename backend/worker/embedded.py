"""The worker as a thread of the web process, for when there is no Redis."""

import time
from collections.abc import Iterable

from backend.services.context import Service
from backend.worker.pacer import Pacer
from backend.worker.sweeper import SWEEP_SECONDS, Sweeper


class EmbeddedWorker(Sweeper):
    def __init__(self, service: Service) -> None:
        super().__init__(service, Pacer(service, hears_every_nudge=True))

    def nudge(self, experiment_id: int) -> None:
        self._pacer.put_off(experiment_id)

    def _step_each(self, experiment_ids: Iterable[int]) -> None:
        """Resting as long as it worked leaves the process to requests."""
        cpu_before = time.thread_time()
        super()._step_each(experiment_ids)
        self._stopping.wait(min(time.thread_time() - cpu_before, SWEEP_SECONDS))
