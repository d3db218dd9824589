"""A private PostgreSQL server."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.programs import eventually, find_program, free_port


class Postgres:
    def __init__(self):
        initdb, self._program = find_program("initdb"), find_program("postgres")
        self.folder = Path(tempfile.mkdtemp(prefix="linbai-postgres-"))
        # PostgreSQL refuses to run as root.
        self._as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as_user:
            shutil.chown(self.folder, "nobody")
        self.port = free_port()
        self._names = itertools.count()
        subprocess.run(
            [
                initdb,
                "-D",
                "data",
                "-U",
                "linbai",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
            ],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as_user,
        )
        self.start()

    def url(self, database):
        return f"postgresql://linbai@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{next(self._names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self._program, "-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", ""],
                cwd=self.folder,
                stderr=log,
                **self._as_user,
            )
        eventually(self._accepts)

    def crash(self):
        """An immediate shutdown, with no checkpoint: the next start recovers from the WAL."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _accepts(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
