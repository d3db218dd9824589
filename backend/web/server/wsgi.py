"""Calls to the WSGI app. They run on a lane's thread, and never wait for a client."""

import io
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication, WSGIEnvironment

import flask
import httptools

from backend.web.api.parsing import MAX_BODY_BYTES
from backend.web.server import limits

Headers = list[tuple[bytes, bytes]]


def connection_environ(own: tuple[Any, ...], peer: tuple[Any, ...]) -> WSGIEnvironment:
    return {
        "SCRIPT_NAME": "",
        "SERVER_NAME": own[0],
        "SERVER_PORT": str(own[1]),
        "REMOTE_ADDR": peer[0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }


def request_environ(
    shared: WSGIEnvironment, method: bytes, target: bytes, version: str, headers: Headers
) -> WSGIEnvironment:
    environ, url = shared.copy(), httptools.parse_url(target)
    environ["REQUEST_METHOD"] = method.decode()
    environ["SERVER_PROTOCOL"] = f"HTTP/{version}"
    environ["PATH_INFO"] = unquote_to_bytes(url.path or b"/").decode("latin-1")
    environ["QUERY_STRING"] = (url.query or b"").decode("latin-1")
    for name, raw in headers:
        if b"_" in name:
            continue  # X_Forwarded_For would pass a proxy, and here be taken for its header
        key = "HTTP_" + name.decode("latin-1").upper().replace("-", "_")
        value = raw.rstrip(b" \t").decode("latin-1")
        if key in environ:
            value = environ[key] + ("; " if key == "HTTP_COOKIE" else ",") + value
        environ[key] = value
    environ["CONTENT_TYPE"] = environ.pop("HTTP_CONTENT_TYPE", "")
    environ["CONTENT_LENGTH"] = environ.pop("HTTP_CONTENT_LENGTH", "")
    environ.pop("HTTP_TRANSFER_ENCODING", None)  # the app gets the body decoded
    return environ


class Stream:
    """What an app has yet to give of its answer."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._left = chunks, iter(chunks)
        self.is_open = True

    def read(self) -> bytes:
        piece, size = [], 0
        try:
            for chunk in self._left:
                piece.append(chunk)
                if (size := size + len(chunk)) >= limits.PIECE_BYTES:
                    return b"".join(piece)
        except BaseException:
            self.close()
            raise
        self.close()
        return b"".join(piece)

    def close(self) -> None:
        self.is_open = False
        if hasattr(self._chunks, "close"):
            self._chunks.close()


@dataclass(slots=True)
class Answer:
    head: bytes  # its status line and headers, to which the connection adds
    has_length: bool
    start: bytes
    rest: Stream


def call(app: WSGIApplication, environ: WSGIEnvironment) -> Answer:
    started: list[Any] = []

    def start_response(status: str, headers: list[tuple[str, str]], _: object = None) -> Any:
        started[:] = status, headers

    rest = Stream(app(environ, start_response))
    start = rest.read()
    status, headers = started
    lines = [f"{name}: {value}\r\n" for name, value in headers if name != "Date"]  # added later
    head = f"HTTP/1.1 {status}\r\n" + "".join(lines)
    has_length = (
        "\ncontent-length:" in head.lower()
        or status.startswith(("204", "304"))
        or environ["REQUEST_METHOD"] == "HEAD"
    )
    return Answer(head.encode("latin-1"), has_length, start, rest)


class _BodyWanted(BaseException):
    """No error handler of the app catches it."""


class _Unread(io.RawIOBase):
    def readinto(self, _: object) -> NoReturn:
        raise _BodyWanted(flask.request.max_content_length or MAX_BODY_BYTES)


def call_without_body(app: WSGIApplication, environ: WSGIEnvironment) -> Answer | int:
    """The answer, if the head is enough for it, as for a bad key. Else the route's limit."""
    try:
        return call(app, environ | {"wsgi.input": _Unread()})
    except _BodyWanted as wanted:
        return int(wanted.args[0])
