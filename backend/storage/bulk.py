"""Many rows, across experiments, in one statement whose text never changes.

Traffic goes through these, so its cost per transaction does not depend on how many experiments it
touches. Rows are tuples, in the order of the columns named. JSON columns are read, never written.

PostgreSQL gets all the rows as one JSON value, which costs one round trip and no Python per row.
SQLite gets its keys that way, but binds what it stores: its JSON reader can round a float.
"""

import json
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, Table, TextualSelect, make_url, text

AnyRow = Row[*tuple[Any, ...]]
Names = tuple[str, ...]
Rows = Collection[tuple[Any, ...]]

_POSTGRESQL = make_url("postgresql+psycopg://").get_dialect()()


def fetch(
    connection: Connection, table: Table, columns: Names, by: Names, keys: Rows, where: str = "true"
) -> Sequence[AnyRow]:
    """The rows whose `by` columns equal one of `keys`."""
    if not keys:
        return []
    statement = _fetch_statement(_is_sqlite(connection), table, columns, by, where)
    return connection.execute(statement, {"keys": json.dumps(list(keys))}).all()


def insert(connection: Connection, table: Table, columns: Names, rows: Rows) -> None:
    _write(connection, _insert_sql(_is_sqlite(connection), table, columns), rows)


def assign(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """Each row holds the new values of `columns`, then its key."""
    _write(connection, _update_sql(_is_sqlite(connection), table, columns, by, add=False), rows)


def increase(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """Each row holds the amounts to add to `columns`, then its key."""
    _write(connection, _update_sql(_is_sqlite(connection), table, columns, by, add=True), rows)


def accumulate(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """As `increase`, and a row that is not there yet is inserted."""
    _write(connection, _upsert_sql(_is_sqlite(connection), table, columns, by, add=True), rows)


def put(connection: Connection, table: Table, columns: Names, by: Names, rows: Rows) -> None:
    """As `assign`, and a row that is not there yet is inserted."""
    _write(connection, _upsert_sql(_is_sqlite(connection), table, columns, by, add=False), rows)


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _write(connection: Connection, sql: str, rows: Rows) -> None:
    if not rows:
        return
    listed = list(rows)
    connection.exec_driver_sql(sql, listed if _is_sqlite(connection) else (json.dumps(listed),))


def _values(sqlite: bool, table: Table, columns: Names) -> list[str]:
    """How a statement names each value of a row."""
    if sqlite:
        return ["?"] * len(columns)
    types = (table.c[name].type.compile(_POSTGRESQL) for name in columns)
    return [f"CAST(given ->> {index} AS {kind})" for index, kind in enumerate(types)]


@cache
def _insert_sql(sqlite: bool, table: Table, columns: Names) -> str:
    names = ", ".join(f'"{name}"' for name in columns)
    values = ", ".join(_values(sqlite, table, columns))
    source = f"VALUES ({values})" if sqlite else f"SELECT {values} FROM {_given('%s')}"
    return f"INSERT INTO {table.name} ({names}) {source}"


@cache
def _upsert_sql(sqlite: bool, table: Table, columns: Names, by: Names, *, add: bool) -> str:
    sets = ", ".join(
        f'"{n}" = {table.name}."{n}" + excluded."{n}"' if add else f'"{n}" = excluded."{n}"'
        for n in columns
    )
    sql = _insert_sql(sqlite, table, columns + by)
    return f"{sql} ON CONFLICT ({', '.join(by)}) DO UPDATE SET {sets}"


@cache
def _update_sql(sqlite: bool, table: Table, columns: Names, by: Names, *, add: bool) -> str:
    values = dict(zip(columns + by, _values(sqlite, table, columns + by), strict=True))
    sets = ", ".join(
        f'"{name}" = "{name}" + {values[name]}' if add else f'"{name}" = {values[name]}'
        for name in columns
    )
    match = " AND ".join(f'"{name}" = {values[name]}' for name in by)
    if sqlite:
        return f"UPDATE {table.name} SET {sets} WHERE {match}"
    # The filter always holds. It makes the planner expect one row, and so probe the index for
    # each, even in a plan that it cached while the table was small.
    given = f"{_given('%s')} WHERE jsonb_typeof(given) = 'array'"
    return f"UPDATE {table.name} SET {sets} FROM {given} AND {match}"


@cache
def _fetch_statement(
    sqlite: bool, table: Table, columns: Names, by: Names, where: str
) -> TextualSelect:
    # CROSS JOIN (SQLite) and OFFSET 0 (PostgreSQL) hold the planner to one index probe a key.
    wanted = ", ".join(f't."{name}"' for name in columns)
    keys = _values(sqlite, table, by)
    if sqlite:
        keys = [f"json_extract(given.value, '$[{index}]')" for index in range(len(by))]
    match = " AND ".join(f't."{name}" = {key}' for name, key in zip(by, keys, strict=True))
    probe = f"{table.name} t WHERE {match} AND {where}"
    if sqlite:
        sql = f"SELECT {wanted} FROM json_each(:keys) given CROSS JOIN {probe}"
    else:
        found = f"LATERAL (SELECT {wanted} FROM {probe} OFFSET 0) found"
        sql = f"SELECT found.* FROM {_given(':keys')}, {found}"
    return text(sql).columns(*(table.c[name] for name in columns))


def _given(parameter: str) -> str:
    return f"jsonb_array_elements(CAST({parameter} AS jsonb)) AS listed(given)"
