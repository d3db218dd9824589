"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import URL, Connection, Engine, exc, func, make_url, select

from backend.errors import Invalid, Unavailable
from backend.storage import postgresql, sqlite

_CLAIMS = int.from_bytes(b"step")  # their namespace among PostgreSQL's advisory locks
_UNAVAILABLE = "The database is unavailable. Try again shortly."


class Database:
    """On PostgreSQL every wait has a limit, except in a `patient` transaction: one that may run
    for minutes, as a migration or a verification does."""

    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(postgresql.with_hosts_in_query(url))
        except (exc.ArgumentError, ValueError):
            parsed = URL.create("unreadable")
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = self._engine_aside = sqlite.sqlite_engine(parsed)
        elif parsed.get_backend_name() in ("postgresql", "postgres"):
            self.engine = postgresql.postgresql_engine(parsed, 12)
            self._engine_aside = postgresql.postgresql_engine(parsed, 8)
        else:
            raise Invalid("must start with sqlite:/// or postgresql://", "LINBAI_DATABASE_URL")
        # SQLite's own writers wait by polling; within a process a lock hands over at once.
        self._sqlite_writer = threading.Lock()
        self._thread = threading.local()
        self.write_failed = False  # until disk_probe.py finds that writes work again

    def keep_thread_aside(self) -> None:
        """This thread's work may be long, so it never takes a connection that traffic needs."""
        self._thread.engine = self._engine_aside

    @contextmanager
    def read(self, *, patient: bool = False) -> Iterator[Connection]:
        """One consistent snapshot, which blocks no writer."""
        with self._reporting_outages(), self._own_engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                if patient:
                    postgresql.lift_time_limits(connection)
            yield connection

    @contextmanager
    def write(self, *, patient: bool = False) -> Iterator[Connection]:
        """A transaction that is durable when the block ends, and rolled back if it raises.

        Never catch a database error inside the block: PostgreSQL has then already dropped the
        transaction, and the commit would return as if all were well.
        """
        with (
            self._reporting_outages(writing=True),
            self._turn_to_write(),
            self._own_engine.begin() as connection,
        ):
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif patient:
                postgresql.lift_time_limits(connection)
            yield connection

    @contextmanager
    def claim(self, key: int) -> Iterator[bool]:
        """False if another process is at work on `key`. It saves effort, and guards no data.

        A claim ends with its process, and lapses within seconds if that is frozen or slow.
        """
        if self.is_sqlite:
            yield True
            return
        with self._reporting_outages(), self._own_engine.connect() as connection:
            try:
                yield bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_CLAIMS, key))))
            finally:
                try:
                    connection.rollback()
                except exc.DBAPIError:
                    connection.invalidate()  # it lapsed

    def close(self) -> None:
        self.engine.dispose()
        self._engine_aside.dispose()

    @property
    def _own_engine(self) -> Engine:
        return getattr(self._thread, "engine", self.engine)

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self.is_sqlite:
            yield
            return
        if not self._sqlite_writer.acquire(timeout=sqlite.LOCK_SECONDS):
            raise Unavailable("The database is busy. Try again shortly.")
        try:
            yield
        finally:
            self._sqlite_writer.release()

    @contextmanager
    def _reporting_outages(self, *, writing: bool = False) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError as error:
            raise Unavailable(_UNAVAILABLE) from error
        except exc.DBAPIError as error:
            if not _is_outage(error):
                raise
            if postgresql.is_lock_timeout(error):
                with suppress(exc.SQLAlchemyError):
                    postgresql.end_stalled_writers(self._own_engine)
            elif writing and not _is_contention(error):
                self.write_failed = True
            raise Unavailable(_UNAVAILABLE) from error


def _is_outage(error: exc.DBAPIError) -> bool:
    return (
        isinstance(error, exc.OperationalError | exc.InterfaceError)
        or error.connection_invalidated
        or type(error.orig) is sqlite3.DatabaseError  # the file is damaged, or is no database
    )


def _is_contention(error: exc.DBAPIError) -> bool:
    return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
