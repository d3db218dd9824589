"""The listener, what its connections share, and the way of a request to the app."""

import asyncio
import socket
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine
from email.utils import formatdate
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

from backend.errors import ServiceError, TooLarge, Unavailable
from backend.service import Service
from backend.web.api.problems import problem
from backend.web.lean_flask import WHOLE_BODY
from backend.web.server import limits, wsgi
from backend.web.server.budget import Budget
from backend.web.server.connection import Connection
from backend.web.server.lanes import Lanes
from backend.web.server.request import Request

_BACKLOG = 4096
_CHECK_SECONDS = 0.25


class Server:
    """Make it on the loop that will run it."""

    def __init__(self, app: WSGIApplication, service: Service, max_connections: int) -> None:
        self.lanes = Lanes(service.database)
        self.heads = Budget(limits.HEADS_BYTES)
        self.unsent = Budget(limits.UNSENT_BYTES)
        self.silent: OrderedDict[Connection, None] = OrderedDict()  # the longest first
        self.date = b""
        self.is_stopping = False
        self._app, self._metrics, self._max_connections = app, service.metrics, max_connections
        self._loop = asyncio.get_running_loop()
        self._connections: set[Connection] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Until `stop`, and then until the requests under way have been answered."""
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # else a stalled reader is sent megabytes
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, limits.PIECE_BYTES)
        accept = partial(Connection, self)
        accepting = await self._loop.create_server(accept, sock=listener, backlog=_BACKLOG)
        while not self.is_stopping:
            self._check()
            await asyncio.sleep(_CHECK_SECONDS)
        accepting.close()
        deadline = time.monotonic() + limits.SHUTDOWN_SECONDS
        while (self._connections or self._tasks) and time.monotonic() < deadline:
            self._check()
            for connection in list(self._connections):
                connection.close_if_idle()
            await asyncio.sleep(0.02)

    def stop(self) -> None:
        self.is_stopping = True

    def welcome(self, connection: Connection) -> None:
        self._connections.add(connection)
        if len(self._connections) > self._max_connections:
            next(iter(self.silent), connection).give_way()

    def forget(self, connection: Connection) -> None:
        self._connections.discard(connection)
        self.silent.pop(connection, None)
        self.heads.release(connection)
        self.unsent.release(connection)

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def answer(
        self, request: Request, receive: Callable[[Request], Awaitable[bool]]
    ) -> wsgi.Answer:
        environ = request.environ
        while not await receive(request):
            environ["CONTENT_LENGTH"] = str(request.length)
            await self._admit(request)
            outcome = await request.lane.run(partial(wsgi.call_without_body, self._app, environ))
            if isinstance(outcome, wsgi.Answer):
                return outcome
            if outcome <= request.limit:
                raise TooLarge(f"The body is over this route's limit of {outcome:,} bytes.")
            request.limit = outcome
        if request.length > limits.UPLOAD_BYTES and request.lane is self.lanes.changes:
            request.lane = self.lanes.uploads  # parsed, it takes many times its size
        request.body.seek(0)
        environ["CONTENT_LENGTH"] = str(request.length)
        environ["wsgi.input"] = environ[WHOLE_BODY] = request.body
        await self._admit(request)
        return await request.lane.run(partial(wsgi.call, self._app, environ))

    def refusal(self, error: ServiceError, method: str) -> wsgi.Answer:
        self._metrics.requests.labels("", "unknown", error.status).inc()
        response = problem(error.status, error.detail)
        response.headers["Access-Control-Allow-Origin"] = "*"
        response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        return wsgi.call(response, {"REQUEST_METHOD": method})

    async def _admit(self, request: Request) -> None:
        try:
            await request.lane.admit()
        except Unavailable:
            if request.lane is not self.lanes.waits:
                raise
            # The reward matters more than the wait. Of a repeated parameter, the first counts.
            request.environ["QUERY_STRING"] = f"wait=false&{request.environ['QUERY_STRING']}"
            request.lane = self.lanes.traffic
            await request.lane.admit()

    def _check(self) -> None:
        self.date = f"Date: {formatdate(usegmt=True)}\r\n".encode()
        self._metrics.connections.set(len(self._connections))
        now = time.monotonic()
        for connection in list(self._connections):
            connection.check_deadlines(now)
