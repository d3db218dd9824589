"""Many rows, across experiments, in one statement whose text never changes.

Traffic goes through these, so its cost per transaction does not depend on how many experiments it
touches. Rows are tuples, in the order of the columns named. JSON columns are read, never written.
"""

import json
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Dialect, Row, Table, TextualSelect, text

AnyRow = Row[*tuple[Any, ...]]
Names = tuple[str, ...]
Rows = Collection[tuple[Any, ...]]


def fetch(
    connection: Connection, table: Table, columns: Names, by: Names, keys: Rows, where: str = "true"
) -> Sequence[AnyRow]:
    """The rows whose `by` columns equal one of `keys`."""
    if not keys:
        return []
    statement = _fetch_statement(connection.dialect, table, columns, by, where)
    if connection.dialect.name == "sqlite":
        return connection.execute(statement, {"keys": json.dumps(list(keys))}).all()
    arrays = {f"k{i}": list(values) for i, values in enumerate(zip(*keys, strict=True))}
    return connection.execute(statement, arrays).all()


def insert(connection: Connection, table: Table, columns: Names, rows: Rows) -> None:
    names = ", ".join(f'"{name}"' for name in columns)
    marks = ", ".join("?" for _ in columns)
    _run(connection, f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)


def assign(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """Each row holds the new values of `columns`, then its key."""
    _update(connection, table, [f'"{name}" = ?' for name in columns], by, rows)


def increase(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """Each row holds the amounts to add to `columns`, then its key."""
    _update(connection, table, [f'"{name}" = "{name}" + ?' for name in columns], by, rows)


def _update(connection: Connection, table: Table, sets: list[str], by: Names, rows: Rows) -> None:
    match = " AND ".join(f'"{name}" = ?' for name in by)
    _run(connection, f"UPDATE {table.name} SET {', '.join(sets)} WHERE {match}", rows)


def _run(connection: Connection, sql: str, rows: Rows) -> None:
    if rows:
        if connection.dialect.name != "sqlite":
            sql = sql.replace("?", "%s")
        connection.exec_driver_sql(sql, list(rows))


@cache
def _fetch_statement(
    dialect: Dialect, table: Table, columns: Names, by: Names, where: str
) -> TextualSelect:
    # CROSS JOIN (SQLite) and OFFSET 0 (PostgreSQL) hold the planner to one index probe a key.
    wanted = ", ".join(f't."{name}"' for name in columns)
    if dialect.name == "sqlite":
        match = " AND ".join(
            f"t.\"{name}\" = json_extract(k.value, '$[{i}]')" for i, name in enumerate(by)
        )
        sql = (
            f"SELECT {wanted} FROM json_each(:keys) k CROSS JOIN {table.name} t "
            f"WHERE {match} AND {where}"
        )
    else:
        arrays = ", ".join(
            f"CAST(:k{i} AS {table.c[name].type.compile(dialect)}[])" for i, name in enumerate(by)
        )
        aliases = ", ".join(f"k{i}" for i in range(len(by)))
        match = " AND ".join(f't."{name}" = k.k{i}' for i, name in enumerate(by))
        sql = (
            f"SELECT found.* FROM unnest({arrays}) k({aliases}), LATERAL "
            f"(SELECT {wanted} FROM {table.name} t WHERE {match} AND {where} OFFSET 0) found"
        )
    return text(sql).columns(*(table.c[name] for name in columns))
