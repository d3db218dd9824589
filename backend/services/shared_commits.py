"""Concurrent requests share one transaction, so the disk's sync rate does not cap the server."""

import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from backend.errors import ServiceError, Unavailable
from backend.services.ledger import Ledger
from backend.storage.database import Database

Answer = TypeVar("Answer")
Answer_co = TypeVar("Answer_co", covariant=True)

MAX_QUEUED = 256
_MAX_ITEMS = 2000  # suggestions and rewards in one transaction


class Request(Protocol[Answer_co]):
    """Already validated. It may be applied again, after a rollback."""

    def __len__(self) -> int: ...

    def experiments(self) -> Iterable[int | str]:
        """The experiments to lock."""

    def announce(self, ledger: Ledger) -> None:
        """Tells the ledger's loaders which rows `apply` will ask for."""

    def apply(self, ledger: Ledger) -> Callable[[], Answer_co]:
        """Makes the changes, or raises a ServiceError having made none.

        The answer is built later, so that the labels of every request's arms are one query.
        """


Job = tuple[Request[Any], Future[Any]]


class SharedCommits:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database = database
        self._clock = clock
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="commits", daemon=True)
        self._thread.start()

    def submit(self, request: Request[Answer]) -> Answer:
        """Returns once the request is durable."""
        if self._queue.qsize() >= MAX_QUEUED or not self._thread.is_alive():
            raise Unavailable("The server is overloaded. Try again shortly.")
        future: Future[Answer] = Future()
        self._queue.put((request, future))
        return future.result()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while job := self._queue.get():
            jobs, items = [job], len(job[0])
            while items < _MAX_ITEMS and not self._queue.empty():
                if (job := self._queue.get()) is None:
                    self._queue.put(None)
                    break
                jobs.append(job)
                items += len(job[0])
            if len(jobs) == 1 or not self._try_together(jobs):
                self._commit_each(jobs)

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
                for _, future in jobs[index:]:
                    future.set_exception(error)
                return
            except Exception as error:
                job[1].set_exception(error)

    def _commit(self, jobs: list[Job]) -> None:
        requests = [request for request, _ in jobs]
        references = {name for request in requests for name in request.experiments()}
        with self._database.write() as connection:
            ledger = Ledger(connection, self._clock, references)
            for request in requests:
                request.announce(ledger)
            applied = [_apply(request, ledger) for request in requests]
            answers = [step if isinstance(step, ServiceError) else step() for step in applied]
            ledger.flush()
        for (_, future), answer in zip(jobs, answers, strict=True):
            if isinstance(answer, ServiceError):
                future.set_exception(answer)
            else:
                future.set_result(answer)


def _apply(request: Request[Answer], ledger: Ledger) -> Callable[[], Answer] | ServiceError:
    try:
        return request.apply(ledger)
    except ServiceError as error:
        return error
