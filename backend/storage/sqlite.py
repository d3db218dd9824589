"""SQLite connections, durable and in WAL mode."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

from backend.errors import Invalid

LOCK_SECONDS = 15

_PRAGMAS = (
    "synchronous=FULL",
    # On macOS a plain fsync leaves the data in the drive's cache.
    "fullfsync=ON",
    "checkpoint_fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",  # what is deleted is overwritten
)
_INCREMENTAL = 2  # of auto_vacuum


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
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def can_shrink(connection: Connection) -> bool:
    return connection.exec_driver_sql("PRAGMA auto_vacuum").scalar() == _INCREMENTAL


def rewrite_shrinkable(connection: Connection) -> None:
    """Ends the connection's transaction, since VACUUM runs in none."""
    if not can_shrink(connection):  # another process may have come first
        for statement in ("COMMIT", f"PRAGMA auto_vacuum={_INCREMENTAL}", "VACUUM"):
            connection.exec_driver_sql(statement)


def free_pages(connection: Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA freelist_count").scalar_one())


def cut_free_pages(connection: Connection, most: int) -> int:
    pages = min(most, free_pages(connection))
    for _ in range(pages):
        # It frees a page at each step, and the driver takes only one.
        connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
    return pages


def checkpoint(engine: Engine) -> None:
    """Copies the log into the file. It waits for nobody, and nobody waits for it."""
    # A failure loses nothing, and the next write meets the same cause and reports it.
    with suppress(exc.OperationalError), engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()


def is_log_empty(engine: Engine) -> bool:
    log = Path(f"{Path(str(engine.url.database)).resolve()}-wal")
    return not log.exists() or not log.stat().st_size


def truncate_log(connection: Connection, wait_seconds: float) -> bool:
    """Ends the connection's transaction. False if a reader still needed the log after the wait."""
    connection.exec_driver_sql("COMMIT")
    connection.exec_driver_sql(f"PRAGMA busy_timeout={int(1000 * wait_seconds)}").close()
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * LOCK_SECONDS}").close()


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
