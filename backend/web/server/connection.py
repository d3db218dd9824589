"""One client: its requests are answered in order, and every wait for it has a deadline."""

import asyncio
import logging
import math
import socket
import struct
import time
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from backend.errors import ServiceError
from backend.web.server import limits, wsgi
from backend.web.server.lanes import Lane
from backend.web.server.reader import Reader
from backend.web.server.request import Request

if TYPE_CHECKING:
    from backend.web.server.server import Server

logger = logging.getLogger(__name__)


class TooSlow(ServiceError):
    status = 408


class Connection(asyncio.Protocol):
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._task: asyncio.Task[None] | None = None
        self._news: asyncio.Future[None] | None = None
        self._due = math.inf  # finite while it is the client's turn to send
        self._is_backed_up = False
        self._last_write = 0
        self._written, self._sent, self._sent_at = 0, -1, 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)  # so that whatever is unsent is counted
        ends = [transport.get_extra_info(end) or ("", 0) for end in ("sockname", "peername")]
        self._reader = Reader(wsgi.connection_environ(*ends), self._server.lanes, self._proceed)
        self._expect(limits.HEAD_SECONDS)
        self._server.welcome(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.forget(self)
        self._reader.stop()
        self._wake()

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader.is_deaf:
            self._allow_for(data)  # a browser reads a refusal only once it has sent the whole body
            return
        was_in_head = reader.head_bytes
        reader.feed(data)
        if reader.held_bytes > limits.FREE_HEAD_BYTES:
            self._server.heads.release(self)
            self._server.heads.take(self, reader.held_bytes)
        if reader.incoming:
            self._allow_for(data)
        if reader.unanswered:
            self._proceed()
        elif not was_in_head:
            self._expect(limits.HEAD_SECONDS)

    def eof_received(self) -> bool:
        """Whether to stay open, for a client that has said all and still waits for its answer."""
        last = self._reader.unanswered[-1] if self._reader.unanswered else None
        if isinstance(last, Request) and last.is_whole:
            last.keeps_alive = False
            return True
        return False

    def pause_writing(self) -> None:
        self._is_backed_up = True
        self._server.silent[self] = None
        self._server.unsent.take(self, self._last_write)  # all of it is kept until the end is sent

    def resume_writing(self) -> None:
        self._is_backed_up = False
        self._server.unsent.release(self)
        if self._due == math.inf:
            self._server.silent.pop(self, None)
        self._wake()

    def give_way(self) -> None:
        self._server.forget(self)
        self._reset_on_close(True)
        self._transport.abort()

    def close_if_idle(self) -> None:
        if not self._task:
            self._transport.close()

    def check_deadlines(self, now: float) -> None:
        if unsent := self._transport.get_write_buffer_size():
            if self._written - unsent != self._sent:
                self._sent, self._sent_at = self._written - unsent, now
            elif now - self._sent_at > limits.SEND_SECONDS:
                self.give_way()
        elif now > self._due:
            reader = self._reader
            if not reader.is_deaf and (reader.incoming or reader.head_bytes):
                reader.refuse(TooSlow("The request came too slowly, and nothing was done."))
            else:
                self.close_if_idle()

    async def receive(self, request: Request) -> bool:
        """Waits for the whole body. False as soon as it is known to pass `request.limit`."""
        reader = self._reader
        if reader.incoming is request and request.length <= request.limit:
            asks = request.environ.pop("HTTP_EXPECT", "").lower() == "100-continue"
            if asks and request.environ["SERVER_PROTOCOL"] == "HTTP/1.1":
                self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._expect(limits.BODY_SECONDS)
            self._pace_reading()
            while reader.incoming is request and request.length <= request.limit:
                await self._wait()
            self._expect_nothing()
        if request.body.closed:
            refusal = reader.unanswered[0]
            raise refusal if isinstance(refusal, ServiceError) else ConnectionResetError
        return request.is_whole

    def _proceed(self) -> None:
        self._pace_reading()
        if self._task:
            self._wake()
        else:
            self._expect_nothing()
            self._task = self._server.start(self._serve())

    def _pace_reading(self) -> None:
        reader, incoming = self._reader, self._reader.incoming
        if self._transport.is_closing():
            return
        is_ahead = len(reader.unanswered) > 1 or (incoming and incoming.length > incoming.limit)
        if is_ahead and not reader.is_deaf:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    async def _serve(self) -> None:
        unanswered = self._reader.unanswered
        try:
            while unanswered:
                if self._is_backed_up:
                    await self._drain()
                if not await self._answer(unanswered[0]):
                    return
                unanswered.popleft()
                self._pace_reading()
            if self._reader.is_between_requests:
                self._reader.held_bytes = 0
                self._server.heads.release(self)
            self._expect(limits.HEAD_SECONDS if self._reader.head_bytes else limits.IDLE_SECONDS)
        except ConnectionResetError:
            pass
        except Exception:
            logger.exception("An answer was cut short")
            self.give_way()
        finally:
            self._task = None
            while unanswered:
                if isinstance(request := unanswered.pop(), Request):
                    request.discard()

    async def _answer(self, request: Request | ServiceError) -> bool:
        """Whether the connection stays open."""
        server = self._server
        try:
            if isinstance(request, ServiceError):
                raise request
            answer = await server.answer(request, self.receive)
        except ServiceError as error:
            method = request.environ["REQUEST_METHOD"] if isinstance(request, Request) else "GET"
            answer = server.refusal(error, method)
        was_read = keeps_alive = knows_chunks = False
        lane = server.lanes.instant
        if isinstance(request, Request):
            was_read, lane = request.is_whole, request.lane
            keeps_alive = was_read and request.keeps_alive and not server.is_stopping
            knows_chunks = request.environ["SERVER_PROTOCOL"] == "HTTP/1.1"
            request.discard()
        if not keeps_alive:
            self._reader.stop()
            self._pace_reading()
        head = answer.head + server.date + (b"" if keeps_alive else b"Connection: close\r\n")
        if answer.rest.is_open:
            await self._stream(head, answer, lane, knows_chunks)
        else:
            length = b"" if answer.has_length else b"Content-Length: %d\r\n" % len(answer.start)
            self._write(b"%s%s\r\n%s" % (head, length, answer.start))
        if not keeps_alive:
            self._close(was_read and len(self._reader.unanswered) == 1)
        return keeps_alive

    async def _stream(
        self, head: bytes, answer: wsgi.Answer, lane: Lane, knows_chunks: bool
    ) -> None:
        """A cut answer must not look whole: it lacks its last chunk, and ends in a reset."""
        in_chunks, rest = knows_chunks and not answer.has_length, answer.rest
        piece, answer.start = answer.start, b""
        try:
            self._write(head + (b"Transfer-Encoding: chunked\r\n\r\n" if in_chunks else b"\r\n"))
            self._reset_on_close(True)
            while piece:
                self._write(b"%x\r\n%s\r\n" % (len(piece), piece) if in_chunks else piece)
                piece = b""  # no budget counts it here
                await self._drain()
                if rest.is_open:
                    piece = await lane.resume(rest.read)
            self._write(b"0\r\n\r\n" if in_chunks else b"")
            self._reset_on_close(False)
        finally:
            if rest.is_open:
                await lane.resume(rest.close)

    def _close(self, was_read: bool) -> None:
        """To close with bytes unread resets the connection, and the client loses its answer."""
        if was_read or self._server.is_stopping:
            self._transport.close()
        elif not self._transport.is_closing():
            self._transport.write_eof()
            self._expect(limits.BODY_SECONDS)

    def _write(self, data: bytes) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError
        self._last_write = len(data)
        self._written += len(data)
        self._transport.write(data)

    async def _drain(self) -> None:
        while self._is_backed_up and not self._transport.is_closing():
            await self._wait()
        if self._transport.is_closing():
            raise ConnectionResetError

    def _reset_on_close(self, resets: bool) -> None:
        if own := self._transport.get_extra_info("socket"):
            with suppress(OSError):  # it has closed
                own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))

    def _expect(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds
        if not self._transport.is_closing():
            self._server.silent[self] = None
            self._server.silent.move_to_end(self)

    def _allow_for(self, data: bytes) -> None:
        if self._due < math.inf:
            earned = self._due - time.monotonic() + len(data) / limits.BODY_BYTES_A_SECOND
            self._expect(min(earned, limits.BODY_SECONDS))

    def _expect_nothing(self) -> None:
        self._due = math.inf
        self._server.silent.pop(self, None)

    def _wait(self) -> asyncio.Future[None]:
        self._news = asyncio.get_running_loop().create_future()
        return self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
