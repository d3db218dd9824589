"""Decides when a worker process steps an experiment, so that nudges and sweeps repeat no work."""

import logging
import math
import threading
import time

from backend.errors import Unavailable
from backend.learning.step import advance
from backend.service import Service

logger = logging.getLogger(__name__)

# After a step an experiment rests, so a busy one takes a tenth of a core, not all of it. The cap
# keeps the wait for the next update short when steps are slow.
_REST_PER_CPU_SECOND = 9
_MAX_REST_SECONDS = 0.4
_FAILED_REST_SECONDS = 1


class Pacer:
    """One that `hears_every_nudge` knows when no reward came during a step, and then skips the
    rest: a caller that waits for each update before it sends the next is not held up."""

    def __init__(self, service: Service, *, hears_every_nudge: bool = False) -> None:
        self._service = service
        self._hears_every_nudge = hears_every_nudge
        self._changed = threading.Condition()
        self._ready_at: dict[int, float] = {}  # infinite while its step runs
        self._put_off: dict[int, None] = {}  # in order of arrival
        self._closed = False

    def step(self, experiment_id: int) -> bool:
        """Steps it now, or puts it off until it has rested. False if the database failed."""
        with self._changed:
            if self._closed or self._ready_at.get(experiment_id, 0) > time.monotonic():
                self.put_off(experiment_id)
                return True
            self._put_off.pop(experiment_id, None)
            self._ready_at[experiment_id] = math.inf
        rest: float = _FAILED_REST_SECONDS
        cpu_before = time.thread_time()
        try:
            with self._service.database.claim(experiment_id) as ours:
                if ours:
                    advance(self._service, experiment_id)
            rest = min(_REST_PER_CPU_SECOND * (time.thread_time() - cpu_before), _MAX_REST_SECONDS)
            if self._hears_every_nudge and experiment_id not in self._put_off:
                rest = 0
        except Unavailable as error:
            logger.warning("A step is waiting for the database: %s", error.__cause__ or error)
            return False
        finally:
            with self._changed:
                self._ready_at[experiment_id] = time.monotonic() + rest
                self._changed.notify_all()
        return True

    def put_off(self, experiment_id: int) -> None:
        with self._changed:
            if experiment_id not in self._put_off:
                self._put_off[experiment_id] = None
                self._changed.notify_all()

    def rested(self, deadline: float) -> list[int]:
        """Waits for experiments that were put off and may now step. Empty at the deadline."""
        with self._changed:
            while not self._closed and (now := time.monotonic()) < deadline:
                self._ready_at = {key: at for key, at in self._ready_at.items() if at > now}
                if ready := [key for key in self._put_off if key not in self._ready_at]:
                    return ready
                soonest = min([deadline, *(self._ready_at[key] for key in self._put_off)])
                self._changed.wait(soonest - now)
        return []

    def close(self) -> None:
        """Lets the steps under way finish, and starts no more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: math.inf not in self._ready_at.values())
