"""SQLite connections, durable and in WAL mode."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event

from backend.errors import Invalid

LOCK_SECONDS = 15


def sqlite_engine(url: URL) -> Engine:
    if not url.database or url.database == ":memory:":
        raise Invalid("must name a file, as in sqlite:///linbai.sqlite3", "LINBAI_DATABASE_URL")
    folder = Path(url.database).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        detail = f"cannot create the folder {folder}: {error.strerror}"
        raise Invalid(detail, "LINBAI_DATABASE_URL") from error
    engine = create_engine(
        url,
        connect_args={"timeout": LOCK_SECONDS},
        pool_size=8,
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # read() and write() say how a transaction begins
        _use_wal(connection)
        for pragma in ("synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _use_wal(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, one is refused without the usual wait."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
