"""The worker as a process of its own: Celery takes nudges from Redis, and a timer sweeps SQL.

Each has its thread, so sweeps go on whatever Redis does. Celery runs unmanaged, without its signal
handlers, since its shutdown waits for Redis.
"""

import logging
import socket
import threading
from collections.abc import Callable

from backend.service import Service
from backend.worker.broker import ADVANCE, celery_app
from backend.worker.pacer import Pace
from backend.worker.sweeper import Sweeper

logger = logging.getLogger(__name__)

_RESTART_SECONDS = 1
# A busy experiment's plans take a tenth of a core, not all of it.
_PACE = Pace(experiment=9, thread=0, hears_every_nudge=False)


class CeleryWorker(Sweeper):
    def __init__(self, service: Service, redis_url: str, heartbeat: Callable[[], None]) -> None:
        super().__init__(service, _PACE, heartbeat)
        self._app = celery_app(redis_url)

        @self._app.task(name=ADVANCE, shared=False)
        def advance(experiment_id: int) -> None:
            self.nudge(experiment_id)

        self._consumer = threading.Thread(target=self._consume, name="celery", daemon=True)

    def start(self) -> None:
        super().start()
        self._consumer.start()

    def is_alive(self) -> bool:
        return super().is_alive() and self._consumer.is_alive()

    def _consume(self) -> None:
        self._app.set_current()  # the solo pool looks tasks up in its thread's current app
        # Celery reconnects by itself, and returns only after an error that it does not expect.
        while not self._stopping.is_set():
            try:
                self._app.WorkController(
                    hostname=f"linbai@{socket.gethostname()}",
                    pool_cls="solo",
                    concurrency=1,
                    without_gossip=True,
                    without_mingle=True,
                    without_heartbeat=True,
                ).start()
            except Exception:
                logger.exception("Celery failed, and will start again")
            self._stopping.wait(_RESTART_SECONDS)
