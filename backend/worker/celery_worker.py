"""The worker as a process of its own: Celery takes nudges from Redis, and a timer sweeps SQL.

Each has its thread, so a slow step on one leaves the other free, and sweeps go on whatever Redis
does. Celery runs unmanaged, without its signal handlers, since its shutdown waits for Redis.
"""

import socket
import threading
from collections.abc import Callable

from backend.service import Service
from backend.worker.broker import ADVANCE, celery_app
from backend.worker.pacer import Pacer
from backend.worker.sweeper import Sweeper

_RESTART_SECONDS = 1


class CeleryWorker(Sweeper):
    def __init__(self, service: Service, redis_url: str, heartbeat: Callable[[], None]) -> None:
        super().__init__(service, Pacer(service), heartbeat)
        self._app = celery_app(redis_url)

        @self._app.task(name=ADVANCE, shared=False)
        def advance(experiment_id: int) -> None:
            self._pacer.step(experiment_id)

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._consume, name="celery", daemon=True).start()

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
            self._stopping.wait(_RESTART_SECONDS)
