"""A child process of low priority that studies large experiments, so that requests come first.

It only reads. Its parent stores the update, since a lock held at low priority would be held long.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from typing import IO, Any

from threadpoolctl import threadpool_limits

from backend.errors import NotFound, Unavailable
from backend.learning.studying import Question, study
from backend.learning.update import Update
from backend.storage.database import Database
from backend.storage.methods import MethodCache
from linbai import archive

_NICENESS = 10  # about a tenth of a core that requests want too


class SolverProcess:
    """For one thread at a time. The process starts when first needed, and again if it dies."""

    def __init__(self, database_url: str) -> None:
        self._database_url = database_url
        self._child: subprocess.Popen[bytes] | None = None

    def study(self, question: Question) -> Update:
        if self._child is None or self._child.poll() is not None:
            self.close()
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        asking, answers = self._child.stdin, self._child.stdout
        assert asking is not None
        assert answers is not None
        try:
            _send(asking, (self._database_url, question))
            answer: Update | Exception = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.close()
            raise RuntimeError("The solver's process ended. It may be short of memory.") from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._child:
            with suppress(BrokenPipeError), self._child as child:
                child.kill()
        self._child = None


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, signal.SIG_IGN)  # the parent lets the step under way finish
    if hasattr(os, "nice"):  # Windows has neither this nor SIGHUP
        os.nice(_NICENESS)
    threadpool_limits(1)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    asked: queue.SimpleQueue[tuple[str, Question]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[asked], daemon=True).start()
    url, question = asked.get()
    database, methods = Database(url), MethodCache()
    while True:
        _send(answers, _answer(database, methods, question))
        _, question = asked.get()


def _listen(asked: queue.SimpleQueue[Any]) -> None:
    """However the parent ends, its pipe closes, and so no orphan goes on solving."""
    try:
        while True:
            asked.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _answer(database: Database, methods: MethodCache, question: Question) -> Update | Exception:
    try:
        new = study(database, methods, question)
    except (NotFound, Unavailable) as error:
        return error
    except Exception:
        return RuntimeError(f"In the solver's process: {traceback.format_exc()}")
    if new.plan:  # megabytes, which other writers would wait for
        columns = new.plan.checkpoint.columns
        for name in ("state", "report"):
            columns[name] = archive.compressed(columns[name])
    return new


if __name__ == "__main__":
    _serve()
