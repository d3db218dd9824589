"""The worker as a thread of the web process, for when there is no Redis."""

import logging
import threading
import time

from backend.errors import Unavailable
from backend.services.context import Service
from backend.worker.step import advance, sweep

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25


class EmbeddedWorker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._nudged = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def nudge(self, experiment_id: int) -> None:
        self._nudged.set()  # the sweep that follows finds this experiment among the due

    def stop(self) -> None:
        self._stopping.set()
        self._nudged.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._nudged.clear()
            started = time.monotonic()
            try:
                for experiment_id in sweep(self._service):
                    advance(self._service, experiment_id)
            except Unavailable as error:
                logger.warning("The worker is waiting for the database: %s", error.__cause__)
                self._stopping.wait(1)
            except Exception:
                logger.exception("The sweep failed")
                self._stopping.wait(1)
            # Resting as long as it worked leaves the process to requests, and lets a burst of
            # rewards become one step.
            self._stopping.wait(min(time.monotonic() - started, SWEEP_SECONDS))
            self._nudged.wait(SWEEP_SECONDS)
