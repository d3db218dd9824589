"""A queue of experiments for `advance`, paced so that steps leave the processor to requests."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from backend.errors import Unavailable
from backend.learning.step import advance
from backend.learning.studying import Question
from backend.learning.update import Update
from backend.service import Service

logger = logging.getLogger(__name__)

THREADS = 2  # so that one experiment's slow step does not hold up the others
_CROWD = 8  # with so many waiting, refreshes are put off
_MAX_REST_SECONDS = 0.4  # keeps the wait for the next update short when steps are slow
_FAILED_REST_SECONDS = 1

Solver = Callable[[Question], Update]


class Pace(NamedTuple):
    """Rests, as multiples of a step's processor time."""

    experiment: float  # before that experiment's next step
    thread: float  # before that thread's next step, if others are waiting
    hears_every_nudge: bool  # then it knows when no reward came during a step, and skips the rest


class Pacer:
    """`nudge` is called for an experiment that got more to do during its step."""

    def __init__(
        self,
        service: Service,
        pace: Pace,
        nudge: Callable[[int], None],
        solvers: Sequence[Solver | None] = (None,) * THREADS,
    ) -> None:
        self._service, self._pace, self._nudge = service, pace, nudge
        self._solvers = queue.LifoQueue[Solver | None]()  # the second is used only if need be
        for solver in solvers:
            self._solvers.put(solver)
        self._changed = threading.Condition()
        self._wanted: dict[int, None] = {}  # in order of arrival
        self._owed: dict[int, None] = {}  # refreshes, which wait for all that is wanted
        self._running: dict[int, bool] = {}  # whether it has been nudged since its step began
        self._ready_at: dict[int, float] = {}
        self._next_refresh_at = 0.0
        self._last_refresh = time.monotonic(), time.process_time()
        self._closed = False

    @property
    def room(self) -> int:
        """How many more steps may wait before it is crowded."""
        return _CROWD - len(self._wanted) - len(self._owed)

    def want(self, experiment_id: int) -> None:
        with self._changed:
            if not self.absorbs(experiment_id):
                self._wanted[experiment_id] = None
                self._changed.notify_all()

    def owe(self, experiment_id: int) -> None:
        with self._changed:
            if not self._owed:
                self._changed.notify_all()
            self._owed[experiment_id] = None

    def holds(self, experiment_id: int) -> bool:
        return experiment_id in self._wanted or experiment_id in self._running

    def absorbs(self, experiment_id: int) -> bool:
        """Takes a nudge, if the experiment's step is waiting or under way."""
        with self._changed:
            if experiment_id in self._running:
                self._running[experiment_id] = True
            return self.holds(experiment_id)

    def run(self) -> None:
        """For each of THREADS threads, until `close`."""
        while not self._closed:
            cpu_before = time.thread_time()
            if self.step_next(patience=60) and self._wanted:
                rest = self._pace.thread * (time.thread_time() - cpu_before)
                time.sleep(min(rest, _MAX_REST_SECONDS / 2))

    def step_next(self, patience: float = 0) -> bool:
        """False if no experiment was ready within `patience` seconds."""
        with self._changed:
            if (experiment_id := self._next(time.monotonic() + patience)) is None:
                return False
            is_refresh = experiment_id not in self._wanted
            self._wanted.pop(experiment_id, None)
            was_owed = experiment_id in self._owed
            hurried = not is_refresh and self.room < -_CROWD
            if not hurried:
                self._owed.pop(experiment_id, None)
            if is_refresh:
                self._next_refresh_at = time.monotonic() + _MAX_REST_SECONDS
            self._running[experiment_id] = False
        cpu_before = time.thread_time()
        succeeded = self._step(experiment_id, hurried=hurried, early=was_owed)
        cpu = time.thread_time() - cpu_before
        with self._changed:
            nudged = self._running.pop(experiment_id)
            if not succeeded:
                self._ready_at[experiment_id] = time.monotonic() + _FAILED_REST_SECONDS
            elif nudged or not self._pace.hears_every_nudge:
                rest = min(self._pace.experiment * cpu, _MAX_REST_SECONDS)
                self._ready_at[experiment_id] = time.monotonic() + rest
            if is_refresh:
                self._next_refresh_at = time.monotonic() + self._refresh_rest(cpu)
            self._changed.notify_all()
        if nudged:
            self._nudge(experiment_id)
        return True

    def close(self) -> None:
        """Starts no more steps."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next(self, deadline: float) -> int | None:
        while not self._closed:
            now = time.monotonic()
            self._ready_at = {key: at for key, at in self._ready_at.items() if at > now}
            for key in self._wanted:
                if key not in self._ready_at:
                    return key
            times = [deadline, *(self._ready_at[key] for key in self._wanted)]
            if owed := next((key for key in self._owed if not self.holds(key)), None):
                if now >= self._next_refresh_at:
                    return owed
                times.append(self._next_refresh_at)
            if now >= deadline:
                break
            self._changed.wait(min(times) - now)
        return None

    def _step(self, experiment_id: int, *, hurried: bool, early: bool) -> bool:
        solver = self._solvers.get()
        try:
            with self._service.database.claim(experiment_id) as ours:
                if ours and advance(
                    self._service, experiment_id, hurried=hurried, early=early, solver=solver
                ):
                    self.owe(experiment_id)
        except Unavailable as error:
            logger.warning("A step is waiting for the database: %s", error.__cause__ or error)
        except Exception:
            logger.exception("A failed step could not be flagged")
        else:
            return True
        finally:
            self._solvers.put(solver)
        return False

    def _refresh_rest(self, cpu: float) -> float:
        """Refreshes get a third of an idle process, and a twentieth of a busy one."""
        then, used_then = self._last_refresh
        now, used = self._last_refresh = time.monotonic(), time.process_time()
        busy = min(max(used - used_then - cpu, 0) / max(now - then, 1e-3), 1)
        return cpu * (2 + 17 * busy)
