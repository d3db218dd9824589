"""Tells the Celery workers which experiments have work, from a thread that no request waits for."""

import logging
import threading
import time
from typing import Any

from backend.worker.broker import ADVANCE, QUEUE, celery_app

logger = logging.getLogger(__name__)

MAX_BACKLOG = 1000  # with no worker running, Redis would otherwise fill
_BURST = 2  # a task costs more than a step in bulk, so a sweep is left to find the others
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 1


class Nudger:
    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url)
        self._waiting: set[int] = set()
        self._changed = threading.Condition()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="nudger", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def nudge(self, experiment_id: int) -> None:
        with self._changed:
            self._waiting.add(experiment_id)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            experiment_ids = self._take()
            try:
                self._publish_until_failure(experiment_ids)
            except Exception as error:
                if not self._failing:
                    logger.warning("Redis is unavailable, so workers rely on sweeps: %s", error)
                self._failing = True
                time.sleep(_RETRY_SECONDS)

    def _publish_until_failure(self, experiment_ids: list[int]) -> None:
        """What a failure drops is not sent again: by then a sweep has found it."""
        app = self._app
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            channel: Any = connection.default_channel
            producer = app.amqp.Producer(channel, auto_declare=False)
            while True:
                room = MAX_BACKLOG - channel.queue_declare(QUEUE).message_count
                for experiment_id in experiment_ids[: min(max(room, 0), _BURST)]:
                    app.send_task(ADVANCE, [experiment_id], producer=producer, ignore_result=True)
                if self._failing:
                    logger.info("Redis is available again")
                self._failing = False
                time.sleep(_GATHER_SECONDS)  # the first nudge goes at once, and a burst as one
                experiment_ids = self._take()

    def _take(self) -> list[int]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            taken, self._waiting = self._waiting, set()
        return list(taken)
