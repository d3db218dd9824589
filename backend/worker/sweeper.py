"""The loop that every worker runs: it sweeps on a timer, and steps what was put off in between."""

import logging
import threading
import time
from collections.abc import Callable, Iterable

from backend.errors import Unavailable
from backend.learning.step import sweep
from backend.service import Service
from backend.worker.pacer import Pacer

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25
_RETRY_SECONDS = 1


class Sweeper:
    """`heartbeat` is called while sweeps and their steps reach the database."""

    threads = 1

    def __init__(
        self, service: Service, pacer: Pacer, heartbeat: Callable[[], None] = lambda: None
    ) -> None:
        self._service = service
        self._pacer = pacer
        self._heartbeat = heartbeat
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, name="worker", daemon=True)
            for _ in range(self.threads)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Lets the steps under way finish."""
        self._stopping.set()
        self._pacer.close()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                due = sweep(self._service)
                self._heartbeat()
                self._step_each(due)
                next_sweep = time.monotonic() + SWEEP_SECONDS
                while rested := self._pacer.rested(next_sweep):
                    self._step_each(rested)
            except Unavailable as error:
                logger.warning("The worker is waiting for the database: %s", error.__cause__)
                self._stopping.wait(_RETRY_SECONDS)
            except Exception:
                logger.exception("The sweep failed")
                self._stopping.wait(_RETRY_SECONDS)

    def _step_each(self, experiment_ids: Iterable[int]) -> None:
        for experiment_id in experiment_ids:
            if not self._pacer.step(experiment_id):
                return  # it now rests, so the next sweep reaches those behind it
            self._heartbeat()
