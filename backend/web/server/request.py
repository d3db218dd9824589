"""A request as it arrives."""

import io
from collections.abc import Callable
from wsgiref.types import WSGIEnvironment

from backend.errors import ServiceError, Unavailable
from backend.web.server import limits
from backend.web.server.budget import Budget
from backend.web.server.lanes import Lane

_NO_ROOM = "The server is taking in too many large bodies, and did nothing. Try again shortly."


class Request:
    """`refuse` is called if its body loses its place in `budget`."""

    def __init__(
        self,
        environ: WSGIEnvironment,
        lane: Lane,
        budget: Budget,
        refuse: Callable[[ServiceError], None],
    ) -> None:
        self.environ, self.lane = environ, lane
        self.length = int(environ["CONTENT_LENGTH"] or 0)  # as declared, or else so far
        self.limit = limits.UNCHECKED_BODY_BYTES
        self.body = io.BytesIO()
        self.is_whole = False
        self.keeps_alive = False
        self._budget, self._refuse = budget, refuse

    def add(self, chunk: bytes) -> None:
        size = self.body.tell() + len(chunk)
        self.length = max(self.length, size)
        if size > limits.FREE_BODY_BYTES and not self._budget.take(self, len(chunk)):
            self.give_way()
        else:
            self.body.write(chunk)

    def give_way(self) -> None:
        if not self.is_whole:
            self._refuse(Unavailable(_NO_ROOM))

    def discard(self) -> None:
        self._budget.release(self)
        self.body.close()
