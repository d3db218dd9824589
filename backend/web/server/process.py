"""The server as a whole process: its loop, its signals and its open files."""

import asyncio
import signal
import socket
import sys
from collections.abc import Callable
from wsgiref.types import WSGIApplication

from backend.service import Service
from backend.web.server import limits
from backend.web.server.server import Server

if sys.platform == "win32":
    from asyncio import new_event_loop

    def _room_for_connections() -> int:
        return limits.CONNECTIONS

else:
    import resource

    from uvloop import new_event_loop

    def _room_for_connections() -> int:
        """A quarter of the files is left to the database. macOS allows no more than 10,240."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if sys.platform == "darwin" else limits.CONNECTIONS * 4 // 3 + 1
        if soft < wanted:
            soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return min(limits.CONNECTIONS, soft * 3 // 4)


def run(app: WSGIApplication, service: Service, listen: Callable[[], socket.socket]) -> None:
    """Serves until SIGTERM, SIGINT or SIGHUP. The port opens only when all is ready."""

    async def serve() -> None:
        server = Server(app, service, _room_for_connections())
        for number in signal.Signals:
            under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if number.name in ("SIGTERM", "SIGINT", "SIGHUP") and not under_nohup:
                signal.signal(number, lambda number, frame: server.stop())
        await server.serve(listen())

    # Not asyncio.run, which would cancel what is stuck past the deadline, and wait for it.
    loop: asyncio.AbstractEventLoop = new_event_loop()
    loop.run_until_complete(serve())
