"""The worker as a process of its own: Celery takes nudges from Redis, and a timer sweeps SQL.

Each has its thread, so a slow step on one leaves the other free, and sweeps go on whatever Redis
does. Celery runs unmanaged, without its signal handlers, since its shutdown waits for Redis.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable

from backend.errors import Unavailable
from backend.services.context import Service
from backend.worker.broker import ADVANCE, celery_app
from backend.worker.pacer import Pacer
from backend.worker.step import sweep

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25
_RETRY_SECONDS = 1


class CeleryWorker:
    """`heartbeat` is called while sweeps and their steps reach the database."""

    def __init__(self, service: Service, redis_url: str, heartbeat: Callable[[], None]) -> None:
        self._service = service
        self._heartbeat = heartbeat
        self._pacer = Pacer(service)
        self._stopping = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="sweeps", daemon=True)
        self._app = celery_app(redis_url)

        @self._app.task(name=ADVANCE, shared=False)
        def advance(experiment_id: int) -> None:
            self._pacer.step(experiment_id)

    def start(self) -> None:
        self._sweeper.start()
        threading.Thread(target=self._consume, name="celery", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._pacer.close()
        self._sweeper.join()

    def _consume(self) -> None:
        self._app.set_current()  # the solo pool looks tasks up in its thread's current app
        # Celery reconnects by itself, and returns only after an error that it does not expect.
        while not self._stopping.is_set():
            self._app.WorkController(
                hostname=f"linbai@{socket.gethostname()}",
                pool_cls="solo",
                concurrency=1,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            ).start()
            self._stopping.wait(_RETRY_SECONDS)

    def _sweep(self) -> None:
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
