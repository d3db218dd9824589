"""Whether the database takes writes. A full disk still answers reads."""

import logging
import math
import threading
import time

from sqlalchemy import Connection, exc

from backend.errors import Unavailable
from backend.storage.database import Database

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_BYTES = 2**20  # a small write can fit in a page's spare room while others fail


class DiskProbe:
    """After a write has failed it tries its own, since a balancer may then send no others."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._probing = threading.Lock()
        self._failed_at = -math.inf

    def takes_writes(self) -> bool:
        is_due = self._database.write_failed and time.monotonic() > self._failed_at + _RETRY_SECONDS
        if is_due and self._probing.acquire(blocking=False):
            try:
                self._probe()
                self._database.write_failed = False
            except Unavailable:
                self._failed_at = time.monotonic()
            finally:
                self._probing.release()
        return not self._database.write_failed

    def _probe(self) -> None:
        try:
            with self._database.write() as connection:
                (_fill_sqlite if self._database.is_sqlite else _fill_postgresql)(connection)
        except exc.ProgrammingError as error:
            # The role may not make tables, so only the next real write can tell.
            logger.warning("The disk cannot be probed: %s", error.orig)


def _fill_sqlite(connection: Connection) -> None:
    """With so small a cache the pages go to the file, though the table is gone by the commit."""
    usual = connection.exec_driver_sql("PRAGMA cache_size").scalar()
    connection.exec_driver_sql("PRAGMA cache_size = 10")
    try:
        connection.exec_driver_sql(f"CREATE TABLE disk_probe AS SELECT zeroblob({_BYTES})")
        connection.exec_driver_sql("DROP TABLE disk_probe")
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size = {usual}")


def _fill_postgresql(connection: Connection) -> None:
    connection.exec_driver_sql(
        "CREATE TEMPORARY TABLE disk_probe ON COMMIT DROP AS "
        f"SELECT repeat('x', 1024) FROM generate_series(1, {_BYTES // 1024})"
    )
