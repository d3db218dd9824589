"""Private servers for the benchmark: SQLite with its embedded worker, or the production stack."""

import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from backend.web.server.lanes import TRAFFIC_THREADS
from tests.support.postgres import Postgres
from tests.support.processes import Process, Server, Worker, environment, run_linbai
from tests.support.programs import eventually, free_port, is_listening
from tests.support.redis import Redis

ARMS, FEATURES = 100, 10


class Deployment:
    def __init__(self, server: Server, processes: list[Process]) -> None:
        self.api, self.port = server.api, server.port
        self._groups = {process.process.pid for process in processes}

    def create(self, arms: int = ARMS, features: int = FEATURES) -> str:
        vectors = np.random.default_rng(0).normal(size=(arms, features)).round(4)
        vectors[:, 0] = 1
        catalog = [{"id": i, "features": vector} for i, vector in enumerate(vectors.tolist())]
        return str(self.api.create(catalog, delta=1e-6))

    def megabytes(self) -> float:
        """The resident memory of LinBAI's own processes."""
        pages = 0
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = stat.read_text().rpartition(")")[2].split()
                pages += int(fields[21]) if int(fields[2]) in self._groups else 0
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Rig(ExitStack):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="linbai-speed-"))
        self._names = itertools.count()
        self._postgres = Postgres() if kind == "postgresql" else None
        if self._postgres:
            self.callback(self._postgres.remove)

    def new_database(self) -> str:
        if self._postgres:
            return str(self._postgres.new_database())
        return f"sqlite:///{self._folder}/{next(self._names)}.sqlite3"

    @contextmanager
    def deployment(self) -> Iterator[Deployment]:
        url, settings, processes = self.new_database(), {}, []
        run_linbai(url, "migrate").check_returncode()
        with ExitStack() as running:
            if self._postgres:
                running.callback((redis := Redis()).kill)
                running.callback((worker := Worker(url, redis.url)).kill)
                settings, processes = {"redis_url": redis.url}, [worker]
            running.callback((server := Server(url, **settings)).kill)
            yield Deployment(server, [server, *processes])

    @contextmanager
    def ceiling(self) -> Iterator[int]:
        port = free_port()
        options = f"--interface wsgi --factory --port {port} --blocking-threads {TRAFFIC_THREADS}"
        command = [sys.executable, "-m", "granian", "benchmarks.speed.ceiling:create_app"]
        server = Process([*command, *options.split()], environment(self.new_database()))
        try:
            eventually(lambda: is_listening(port))
            yield port
        finally:
            server.kill()
