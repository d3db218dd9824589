"""What every worker runs. One thread takes the routine steps of all that is nudged or swept up,
and hands the others to two pacers: one for small experiments, and one for those slow to plan."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from backend.errors import Unavailable
from backend.learning.routine import MOST_AT_ONCE, advance_routine
from backend.learning.solver_process import SolverProcess
from backend.learning.step import sweep
from backend.service import Service
from backend.worker.pacer import THREADS, Pace, Pacer

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 0.25
_RETRY_SECONDS = 1
_MAX_GATHER_SECONDS = 0.15


class Sweeper:
    """`heartbeat` is called while sweeps reach the database."""

    def __init__(
        self, service: Service, pace: Pace, heartbeat: Callable[[], None] = lambda: None
    ) -> None:
        self._service, self._pace, self._heartbeat = service, pace, heartbeat
        self._solvers = [SolverProcess(service.settings.database_url) for _ in range(THREADS)]
        self._small = Pacer(service, pace, self.nudge)
        self._large = Pacer(service, pace, self.nudge, [each.study for each in self._solvers])
        self._nudges = Counter[int]()
        self._lock = threading.Lock()
        self._nudged, self._stopping = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=self._run, name="worker", daemon=True)] + [
            threading.Thread(target=pacer.run, name="steps", daemon=True)
            for pacer in (self._small, self._large) * THREADS
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Lets the steps under way finish."""
        self._stopping.set()
        self._nudged.set()
        self._small.close()
        self._large.close()
        for thread in self._threads:
            thread.join()
        for solver in self._solvers:
            solver.close()

    def is_alive(self) -> bool:
        """False once a thread of it has died."""
        return all(thread.is_alive() for thread in self._threads)

    def nudge(self, experiment_id: int) -> None:
        if not (self._small.absorbs(experiment_id) or self._large.absorbs(experiment_id)):
            with self._lock:
                self._nudges[experiment_id] += 1
                if not self._nudged.is_set():
                    self._nudged.set()

    def _run(self) -> None:
        next_sweep = 0.0
        while not self._stopping.is_set():
            try:
                due = []
                if time.monotonic() >= next_sweep:
                    due, next_sweep = sweep(self._service), time.monotonic() + SWEEP_SECONDS
                    self._heartbeat()
                self._stopping.wait(self._step_all(due))
                self._nudged.wait(max(next_sweep - time.monotonic(), 0))
            except Unavailable as error:
                logger.warning("The worker is waiting for the database: %s", error.__cause__)
                self._stopping.wait(_RETRY_SECONDS)
            except Exception:
                logger.exception("The sweep failed")
                self._stopping.wait(_RETRY_SECONDS)

    def _step_all(self, due: Iterable[int]) -> float:
        """Returns how long to let rewards gather, so that many share the next step."""
        with self._lock:
            nudges, self._nudges = self._nudges, Counter()
            self._nudged.clear()
        cpu_before = time.thread_time()
        waiting = (
            key
            for key in dict.fromkeys([*due, *nudges])
            if not (self._small.holds(key) or self._large.holds(key))
        )
        while not self._stopping.is_set() and (ids := list(islice(waiting, MOST_AT_ONCE))):
            rest = advance_routine(self._service, ids, self._small.room)
            for key in rest.steps:
                (self._large if key in rest.large else self._small).want(key)
            for key in rest.refreshes:
                (self._large if key in rest.large else self._small).owe(key)
            self._heartbeat()
        if nudges.total() + self._nudged.is_set() <= 1:
            return 0  # a caller that waits for each update before it sends the next
        cpu = time.thread_time() - cpu_before
        return min(4 * self._pace.experiment * cpu, _MAX_GATHER_SECONDS)
