"""Concurrent requests share one transaction, so the disk's sync rate does not cap the server."""

import queue
import threading
import time
from collections.abc import Callable, Sequence, Sized
from typing import Any

from sqlalchemy import Connection

from backend.errors import Unavailable
from backend.storage.database import Database

MAX_QUEUED = 256
_MAX_ITEMS = 2000  # suggestions and rewards in one transaction
_ENOUGH, _LULL_SECONDS, _GATHER_SECONDS = 24, 0.002, 0.012


ApplyAll = Callable[[Connection, Sequence[Any]], list[Any]]


class Job:
    """A bare lock stands in for a Future, which costs several times as much."""

    def __init__(self, request: Sized, apply_all: ApplyAll) -> None:
        self.request, self.apply_all = request, apply_all
        self._outcome: Any = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def finish(self, outcome: Any) -> None:
        self._outcome = outcome
        self._unfinished.release()

    def result(self) -> Any:
        self._unfinished.acquire()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


class SharedCommits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="commits", daemon=True)
        self._thread.start()

    def submit(self, request: Sized, apply_all: ApplyAll) -> Any:
        """`apply_all`, the same for every request, gives each an answer or a ServiceError."""
        if self._queue.qsize() >= MAX_QUEUED or not self._thread.is_alive():
            raise Unavailable("The server is overloaded. Try again shortly.")
        self._queue.put(job := Job(request, apply_all))
        return job.result()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        jobs: list[Job] = []
        while job := self._queue.get():
            if len(jobs) > 1:
                self._gather()
            jobs, items = [job], len(job.request)
            while items < _MAX_ITEMS and not self._queue.empty():
                if (job := self._queue.get()) is None:
                    self._queue.put(None)
                    break
                jobs.append(job)
                items += len(job.request)
            if len(jobs) == 1 or not self._try_together(jobs):
                self._commit_each(jobs)

    def _gather(self) -> None:
        """Under load, waits while requests keep coming: a transaction costs as much as ten do."""
        waiting, deadline = -1, time.monotonic() + _GATHER_SECONDS
        while waiting < (waiting := self._queue.qsize()) < _ENOUGH and time.monotonic() < deadline:
            time.sleep(_LULL_SECONDS)

    def _try_together(self, jobs: list[Job]) -> bool:
        try:
            self._commit(jobs)
        except Exception:
            return False  # the request at fault meets the error again, alone
        return True

    def _commit_each(self, jobs: list[Job]) -> None:
        for index, job in enumerate(jobs):
            try:
                self._commit([job])
            except Unavailable as error:
                # The rest would only wait out the same timeout, one after another.
                for waiting in jobs[index:]:
                    waiting.finish(error)
                return
            except Exception as error:
                job.finish(error)

    def _commit(self, jobs: list[Job]) -> None:
        with self._database.write() as connection:
            answers = jobs[0].apply_all(connection, [job.request for job in jobs])
        for job, answer in zip(jobs, answers, strict=True):
            job.finish(answer)
