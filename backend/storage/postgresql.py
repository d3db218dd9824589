"""PostgreSQL connections that wait for nothing for ever: not a lock, a client or the server."""

import re
import time
from collections.abc import Generator
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode, urlsplit

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import ConnectionPoolEntry

Result = TypeVar("Result")

# Each is longer than the last, so a stalled client is ended before those behind it give up, and
# the server says what went wrong before the client takes it for dead.
IDLE_SECONDS = 8
LOCK_SECONDS = 10
STATEMENT_SECONDS = 12
SILENCE_SECONDS = 15

_PING_AFTER_SECONDS = 1
_SEVERAL_HOSTS = re.compile(
    r"(?P<start>postgres[^:]*://([^@]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<rest>[/?][^@]*)?"
)
_CLIENT = {
    "application_name": "linbai",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "tcp_user_timeout": str(1000 * SILENCE_SECONDS),
}
# Sequential scans are off because a plan cached while a table was small would go on scanning it
# as it grows. JIT is off because it would then compile the few scans that remain.
_SESSION = f"""
    SET enable_seqscan = off;
    SET jit = off;
    SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s';
    SET lock_timeout = '{LOCK_SECONDS}s';
    SET statement_timeout = '{STATEMENT_SECONDS}s';
    SET tcp_user_timeout = '{SILENCE_SECONDS}s';
    SET tcp_keepalives_idle = '{SILENCE_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_END_STALLED = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = current_setting('application_name')
      AND state = 'active' AND wait_event_type = 'Client' AND backend_xid IS NOT NULL
      AND state_change < now() - interval '{IDLE_SECONDS} seconds'
""")


class _Connection(psycopg.Connection[Any]):
    """A frozen server's kernel still answers TCP probes, so only a deadline here notices it."""

    patient = False

    def wait(self, gen: Generator[Any, Any, Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(gen if self.patient else self._until_silent(gen), *args, **kwargs)

    def _until_silent(self, gen: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        try:
            awaited, heard = next(gen), time.monotonic()
            while True:
                ready = yield awaited  # psycopg also wakes it, with nothing ready, every 0.1 s
                if ready:
                    heard = time.monotonic()
                elif time.monotonic() - heard > SILENCE_SECONDS:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {SILENCE_SECONDS} seconds")
                awaited = gen.send(ready)
        except StopIteration as finished:
            result: Result = finished.value
            return result


def with_hosts_in_query(url: str) -> str:
    """libpq lists hosts as `one:5432,two:5432`, and SQLAlchemy reads them only from the query."""
    if not (parts := _SEVERAL_HOSTS.fullmatch(url)):
        return url
    hosts = [urlsplit(f"//{host}") for host in parts["hosts"].split(",")]
    query = {
        "host": ",".join(unquote(host.hostname or "") for host in hosts),
        "port": ",".join(str(host.port or 5432) for host in hosts),
    }
    name, _, own_query = (parts["rest"] or "/").partition("?")
    return f"{parts['start']}{name or '/'}?{urlencode(query)}&{own_query}"


def postgresql_engine(url: URL, connections: int) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_CLIENT, **url.query}),
        pool_size=connections,
        max_overflow=0,
        pool_use_lifo=True,  # the last one used needs no ping
        pool_timeout=LOCK_SECONDS,
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def connect(dialect: object, entry: object, arguments: Any, options: Any) -> _Connection:
        if "," in options.get("host", ""):
            options.setdefault("target_session_attrs", "read-write")  # of several, the primary
        connection = _Connection.connect(*arguments, **options)
        connection.execute(_SESSION)
        connection.commit()
        return connection

    @event.listens_for(engine, "checkin")
    def put_back(connection: _Connection | None, entry: ConnectionPoolEntry) -> None:
        entry.info["idle_since"] = time.monotonic()
        if connection is not None:
            connection.patient = False

    @event.listens_for(engine, "checkout")
    def take_out(connection: Any, entry: ConnectionPoolEntry, proxy: object) -> None:
        """A restart while the site was quiet must not fail its next request."""
        now = time.monotonic()
        if now - entry.info.get("idle_since", now) > _PING_AFTER_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except psycopg.Error as error:
                raise exc.InvalidatePoolError from error

    @event.listens_for(engine, "handle_error")
    def leave_a_standby(context: ExceptionContext) -> None:
        """After a failover the old connections stay open, to a server that no longer writes."""
        if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
            context.is_disconnect = True

    return engine


def lift_time_limits(connection: Connection) -> None:
    """For the rest of this transaction."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, _Connection)
    driver.patient = True
    for limit in ("idle_in_transaction_session_timeout", "lock_timeout", "statement_timeout"):
        connection.exec_driver_sql(f"SET LOCAL {limit} = 0")


def is_lock_timeout(error: exc.DBAPIError) -> bool:
    return isinstance(error.orig, psycopg.errors.LockNotAvailable | psycopg.errors.QueryCanceled)


def end_stalled_writers(engine: Engine) -> None:
    """Ends LinBAI's own sessions whose process froze half way through sending a batch.

    PostgreSQL counts such a session as neither idle nor running, so no timeout frees its locks.
    """
    with engine.connect() as connection:
        connection.execute(_END_STALLED)
