"""Takes deleted rows out of SQLite's files. On PostgreSQL that is autovacuum's work."""

import logging
import math

from backend.errors import Unavailable
from backend.storage import sqlite
from backend.storage.database import Database
from backend.storage.pieces import in_pieces, rest

logger = logging.getLogger(__name__)

_SPARE_PAGES = 64  # traffic frees and takes a few all the time
_READER_SECONDS = 0.002  # writers wait as long
_LOG_TRIES = 20


def make_shrinkable(database: Database) -> None:
    """Rewrites, once, a file that cannot shrink a piece at a time. Every writer waits for it."""
    if not database.is_sqlite:
        return
    with database.read() as connection:
        if sqlite.can_shrink(connection):
            return
    try:
        with database.write() as connection:
            sqlite.rewrite_shrinkable(connection)
    except Unavailable as error:
        logger.warning(
            "The database file will not shrink until a start has rewritten it, which needs free "
            "space of twice its size: %s",
            error.__cause__ or error,
        )
    empty_log(database)


def give_back(database: Database, until: float = math.inf) -> bool:
    """Cuts the free pages off the file. False if `time.monotonic()` passed `until` first."""
    if not database.is_sqlite:
        return True
    with database.read() as connection:
        if not sqlite.can_shrink(connection) or sqlite.free_pages(connection) <= _SPARE_PAGES:
            return True
    if finished := in_pieces(database, sqlite.cut_free_pages, until):
        empty_log(database)  # the file is cut when the log is copied into it
    return finished


def empty_log(database: Database) -> None:
    """The write-ahead log holds old copies of pages. It stays while a long read needs it."""
    if not database.is_sqlite or sqlite.is_log_empty(database.engine):
        return
    for _ in range(_LOG_TRIES):
        sqlite.checkpoint(database.engine)
        with database.write() as connection:
            if sqlite.truncate_log(connection, _READER_SECONDS):
                return
        rest(_READER_SECONDS)
