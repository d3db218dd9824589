"""Turns the bytes of one connection into a queue of requests, within limits."""

from collections import deque
from collections.abc import Callable
from urllib.parse import quote_from_bytes
from wsgiref.types import WSGIEnvironment

import httptools

from backend.errors import ServiceError, Unavailable
from backend.web.server import limits, wsgi
from backend.web.server.lanes import Lanes
from backend.web.server.request import Request

_ASCII = bytes(range(128))


class HeadTooLarge(ServiceError):
    status = 431


class Reader:
    """The `on_` methods are httptools's callbacks. `refused` is told of each refusal."""

    def __init__(self, environ: WSGIEnvironment, lanes: Lanes, refused: Callable[[], None]) -> None:
        self.unanswered: deque[Request | ServiceError] = deque()
        self.incoming: Request | None = None  # the last of them, until its body ends
        self.head_bytes = 0  # since the last head or piece of a body, so trailers count too
        self.held_bytes = 0  # of all but bodies, since the connection last had nothing to answer
        self.is_between_requests = True
        self.is_deaf = False
        self._environ, self._lanes, self._refused = environ, lanes, refused
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: wsgi.Headers = []

    def feed(self, data: bytes) -> None:
        if self.is_between_requests and not data.isascii():
            data = _with_ascii_target(data)
        self.head_bytes += len(data)
        self.held_bytes += len(data)
        while data and not self.is_deaf:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                self.refuse(ServiceError("The request is not valid HTTP/1.1."))
        if self.head_bytes:
            self._check_head()

    def refuse(self, error: ServiceError) -> None:
        """Puts `error` in the place of the request that is arriving, and reads no more."""
        if self.is_deaf:
            return
        if self.incoming:
            self.unanswered.pop()
        self.unanswered.append(error)
        self.stop()
        self._refused()

    def stop(self) -> None:
        if self.incoming:
            self.incoming.discard()
        self.incoming, self.is_deaf, self._headers = None, True, []

    def on_message_begin(self) -> None:
        self._target, self._headers, self.is_between_requests = b"", [], False

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        parser = self._parser
        size = len(self._target) + sum([len(name) + len(value) for name, value in self._headers])
        self.head_bytes = size
        self._check_head()
        self.head_bytes = 0
        if len(self.unanswered) >= limits.PIPELINED:
            self.refuse(Unavailable(f"Pipeline at most {limits.PIPELINED} requests."))
        if (method := parser.get_method()) == b"CONNECT":
            self.refuse(ServiceError("This server is no proxy."))
        if self.is_deaf or parser.should_upgrade():
            return
        version = parser.get_http_version()
        environ = wsgi.request_environ(self._environ, method, self._target, version, self._headers)
        lane = self._lanes.choose(environ)
        self.incoming = Request(environ, lane, self._lanes.budget_of(lane), self.refuse)
        self.incoming.keeps_alive = version == "1.1" and parser.should_keep_alive()
        self.unanswered.append(self.incoming)

    def on_body(self, chunk: bytes) -> None:
        self.head_bytes = 0
        self.held_bytes -= len(chunk)
        if self.incoming:
            self.incoming.add(chunk)

    def on_message_complete(self) -> None:
        self.head_bytes, self.is_between_requests = 0, True
        if self.incoming:
            self.incoming.is_whole = True
            self.is_deaf = not self.incoming.keeps_alive
            self.incoming, self._target, self._headers = None, b"", []

    def _check_head(self) -> None:
        if self.head_bytes > limits.HEAD_BYTES or len(self._headers) > limits.HEADERS:
            detail = f"Send at most {limits.HEADERS} headers, in {limits.HEAD_BYTES:,} bytes."
            self.refuse(HeadTooLarge(detail))

    def _without_upgrade(self) -> bytes:
        """The head again, for a new parser. Java offers HTTP/2 on every request, and httptools
        would then skip the body."""
        old, self._parser = self._parser, httptools.HttpRequestParser(self)
        lines = [
            b"%s %s HTTP/%s" % (old.get_method(), self._target, old.get_http_version().encode())
        ]
        lines += [b"%s: %s" % header for header in self._headers if header[0].lower() != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])


def _with_ascii_target(start: bytes) -> bytes:
    """curl sends `?id=Größe` as it was typed, and httptools would refuse it."""
    line, end, rest = start.partition(b"\n")
    return quote_from_bytes(line, safe=_ASCII).encode() + end + rest
