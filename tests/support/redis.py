"""A private Redis server."""

import os

import redis

from tests.support.processes import Process
from tests.support.programs import eventually, find_program, free_port, is_listening


class Redis(Process):
    """Starts at once; `kill()` it at the end. It keeps nothing on disk."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, host="127.0.0.1")
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__([find_program("redis-server"), *options], os.environ)

    def start(self):
        super().start()
        eventually(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
