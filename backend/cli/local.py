"""For commands that work on the database itself, not through a server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from backend.service import Service
from backend.settings import Settings
from backend.storage import schema


@contextmanager
def local_service() -> Iterator[Service]:
    with closing(Service(Settings())) as service:
        schema.prepare(service.database)
        yield service
