"""For commands that work on the database itself, not through a server."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NoReturn

from backend.service import Service
from backend.settings import Settings
from backend.storage import schema


@contextmanager
def local_service() -> Iterator[Service]:
    with closing(Service(Settings())) as service:
        schema.prepare(service.database)
        yield service


def exit_at_once(status: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
