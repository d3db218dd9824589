"""`linbai` commands as real processes."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from tests.support.api import ADMIN_KEY, Api
from tests.support.programs import eventually, free_port, is_listening

LINBAI = [sys.executable, "-m", "backend.cli"]


def environment(database_url, **settings):
    """`redis_url="x"` becomes LINBAI_REDIS_URL=x. The developer's own settings stay out."""
    settings = {"database_url": database_url, "admin_key": ADMIN_KEY} | settings
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("LINBAI_")}
    return inherited | {f"LINBAI_{name.upper()}": str(text) for name, text in settings.items()}


def run_linbai(database_url, *arguments, **settings):
    return subprocess.run(
        [*LINBAI, *map(str, arguments)],
        env=environment(database_url, **settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


class Process:
    """A command in a process group of its own, which can be killed and started again."""

    def __init__(self, command, env):
        self._command, self._env = command, env
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.start()

    def start(self):
        self._killed = False
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def kill(self):
        if not self._killed:  # a second time, the id may be another process's
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._killed = True
        self.process.wait()

    def freeze(self):
        os.killpg(self.process.pid, signal.SIGSTOP)

    def thaw(self):
        os.killpg(self.process.pid, signal.SIGCONT)

    @property
    def output(self):
        log = self._log.fileno()
        return os.pread(log, os.fstat(log).st_size, 0).decode(errors="replace")


class Server(Process):
    """`linbai serve`. `api` speaks to it with the admin key."""

    def __init__(self, database_url, **settings):
        self.database_url, self.port = database_url, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.url)
        command = [*LINBAI, "serve", "--port", str(self.port)]
        super().__init__(command, environment(database_url, **settings))

    def start(self):
        super().start()
        eventually(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.output

    def kill(self):
        super().kill()
        eventually(lambda: not is_listening(self.port))


class Worker(Process):
    """`linbai worker`. `program` stands in for the `linbai` command."""

    def __init__(self, database_url, redis_url, program=LINBAI, **settings):
        env = environment(database_url, redis_url=redis_url, **settings)
        super().__init__([*program, "worker"], env)

    def start(self):
        earlier = len(self.output)
        super().start()
        eventually(lambda: "is running" in self.output[earlier:] or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
