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
    def __init__(self, parent=None):
        initdb, self._program = find_program("initdb"), find_program("postgres")
        self.folder = Path(tempfile.mkdtemp(prefix="linbai-postgres-", dir=parent))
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

    def new_database(self, template="template1"):
        name = f"test_{next(self._names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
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

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        eventually(lambda: _state(self.process.pid) == "T")  # it forks and reaps no more
        for child in self._children():
            os.kill(child, signal.SIGSTOP)

    def thaw(self):
        for pid in [*self._children(), self.process.pid]:
            os.kill(pid, signal.SIGCONT)

    def kill(self):
        """SIGKILL for the server and for each of its processes."""
        self.freeze()
        children = self._children()
        for child in children:
            os.kill(child, signal.SIGKILL)
        eventually(lambda: all(_state(child) == "Z" for child in children))
        self.process.kill()
        self.process.wait()

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _children(self):
        """Each leads a session of its own, so no process group holds them."""
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def _accepts(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


def _state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
