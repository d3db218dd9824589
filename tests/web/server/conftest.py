import asyncio
import resource
import socket
import threading
from contextlib import ExitStack, closing

import pytest
import uvloop

from backend.web.server.server import Server
from tests.support import raw_http
from tests.support.api import Api


class Served:
    """The server on a thread of this process, so that a test can shorten its limits. No worker."""

    def __init__(self, local, app=None, max_connections=5000):
        self.local, listener = local, socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port = listener.getsockname()[1]
        self.api = Api(f"http://127.0.0.1:{self.port}")

        async def serve():
            self.server = Server(app or local.app, local.service, max_connections)
            await self.server.serve(listener)
            await asyncio.sleep(0)

        self._thread = threading.Thread(target=lambda: uvloop.run(serve()), daemon=True)
        self._thread.start()
        self.api.get(f"{self.api.url}/healthz")
        self._clients = ExitStack()

    def connect(self, data=b""):
        return self._clients.enter_context(raw_http.connect(self.port, data))

    def close(self):
        self._clients.close()
        self.api.close()
        self.server.stop()
        self._thread.join()


@pytest.fixture
def serve(shared_api):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with ExitStack() as started:
        yield lambda local=shared_api, **options: started.enter_context(
            closing(Served(local, **options))
        )


@pytest.fixture
def served(serve):
    return serve()
