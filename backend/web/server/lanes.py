"""Each kind of request has threads of its own, so a slow kind holds up only itself."""

import asyncio
import math
import queue
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qs
from wsgiref.types import WSGIEnvironment

from backend.errors import Unavailable
from backend.storage.database import Database
from backend.web.server import limits
from backend.web.server.budget import Budget

Result = TypeVar("Result")

TRAFFIC_THREADS = 64  # most of them wait for a shared commit
_MAX_QUEUED = 4096
_RECENT_SECONDS = 0.2
_BUSY = "The server is busy with requests of this kind, and did nothing. Try again shortly."
_TRAFFIC = re.compile(
    r"/api/v1/(rewards|experiments/[^/]+/(suggestions|slates)|webhooks/|aliases)|/ofrep/"
)
_NEEDS_NO_DATABASE = re.compile(r"/(healthz|linbai\.js)$")
_TRUE = ("1", "on", "t", "true", "y", "yes")  # as pydantic reads a bool


class Lane:
    """A request waits `patience` seconds for a thread, on the loop, and is then refused.

    A ThreadPoolExecutor would wake the loop for each result, and keep a stuck process from exiting.
    """

    def __init__(
        self,
        name: str,
        threads: int,
        patience: float,
        prepare: Callable[[], None] = lambda: None,
        defers_to: "Lane | None" = None,
    ) -> None:
        self.last_used = -math.inf
        self._defers_to = defers_to
        self._loop = asyncio.get_running_loop()
        self._patience = patience
        self._seats = asyncio.Semaphore(threads)
        self._queued = 0
        self._jobs: queue.SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]]]
        self._jobs = queue.SimpleQueue()
        self._done: deque[tuple[Callable[[Any], None], Any]] = deque()
        self._loop_knows = False
        for _ in range(threads):
            threading.Thread(target=self._work, args=(prepare,), name=name, daemon=True).start()

    async def admit(self) -> None:
        """Takes a seat, for `run`."""
        if not self._seats.locked():
            await self._seats.acquire()
            return
        if self._queued >= _MAX_QUEUED:
            raise Unavailable(_BUSY)
        self._queued += 1
        try:
            async with asyncio.timeout(self._patience):
                await self._seats.acquire()
        except TimeoutError:
            raise Unavailable(_BUSY) from None
        finally:
            self._queued -= 1

    async def resume(self, job: Callable[[], Result]) -> Result:
        """Runs more of what was admitted before, which is never refused."""
        await self._seats.acquire()
        return await self.run(job)

    def run(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        self.last_used, future = time.monotonic(), self._loop.create_future()
        self._jobs.put((future, job))
        return future

    def _work(self, prepare: Callable[[], None]) -> None:
        prepare()
        while self._defers_to is None:
            self._do(*self._jobs.get())
        while True:  # while the other lane is in use, two thirds of the process are left to it
            cpu_before = time.thread_time()
            self._do(*self._jobs.get())
            if time.monotonic() - self._defers_to.last_used < _RECENT_SECONDS:
                time.sleep(min(2 * (time.thread_time() - cpu_before), _RECENT_SECONDS))

    def _do(self, future: asyncio.Future[Any], job: Callable[[], Any]) -> None:
        try:
            self._done.append((future.set_result, job()))
        except BaseException as error:
            self._done.append((future.set_exception, error))
        if not self._loop_knows:
            self._loop_knows = True
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._hand_back)

    def _hand_back(self) -> None:
        self._loop_knows = False
        while self._done:
            settle, outcome = self._done.popleft()
            self._seats.release()
            settle(outcome)


class Lanes:
    def __init__(self, database: Database) -> None:
        aside = database.keep_thread_aside
        self.traffic = Lane("traffic", TRAFFIC_THREADS, 15)
        self.waits = Lane("waits", 32, 1, aside)
        # These compute, and each thread that does slows the traffic, so they have few.
        self.reads = Lane("reads", 4, 30, aside)
        self.changes = Lane("changes", 6, 30, aside)
        self.uploads = Lane("uploads", 1, 60, aside)
        self.exports = Lane("exports", 1, 30, aside, defers_to=self.traffic)
        self.probes = Lane("probes", 2, 15)
        self.instant = Lane("instant", 2, 15)
        self._traffic_bodies = Budget(limits.TRAFFIC_BODIES_BYTES)
        self._other_bodies = Budget(limits.OTHER_BODIES_BYTES)

    def choose(self, environ: WSGIEnvironment) -> Lane:
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        if method == "POST" and _TRAFFIC.match(path):
            query = environ["QUERY_STRING"]
            waits = query and parse_qs(query).get("wait", [""])[0].lower() in _TRUE
            return self.waits if waits else self.traffic
        if method == "OPTIONS":  # a browser's question before its traffic
            return self.traffic
        if _NEEDS_NO_DATABASE.match(path):
            return self.instant
        if method not in ("GET", "HEAD"):
            return self.changes
        if path in ("/readyz", "/metrics"):
            return self.probes
        return self.exports if path.endswith("/export.csv") else self.reads

    def budget_of(self, lane: Lane) -> Budget:
        return self._traffic_bodies if lane is self.traffic else self._other_bodies
