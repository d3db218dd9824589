"""Long work in short transactions, with rests between them, so that traffic hardly waits."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Delete,
    Select,
    Table,
    delete,
    select,
    tuple_,
)

from backend.storage import sqlite
from backend.storage.bulk import AnyRow
from backend.storage.database import Database

Piece = Callable[[Connection, int], int]

_PIECE_SECONDS = 0.002  # of CPU, before its commit. By the clock, a busy machine would never finish
_REST_PER_SECOND = 3
_MAX_REST_SECONDS = 0.1
_FEWEST_ROWS, _FIRST_ROWS, _MOST_ROWS = 50, 200, 500
_SCAN_ROWS = 5000


def in_pieces(database: Database, piece: Piece, until: float = math.inf) -> bool:
    """Calls `piece(connection, rows)`, each time in a write, until it handles fewer than `rows`.

    False if `time.monotonic()` passed `until` first. At least one piece is done.
    """
    rows = _FIRST_ROWS
    while True:
        with database.write() as connection:
            began, cpu_before = time.perf_counter(), time.thread_time()
            handled = piece(connection, rows)
            took = time.thread_time() - cpu_before
        held = time.perf_counter() - began
        if handled < rows:
            return True
        if database.is_sqlite:
            # Or the commit that fills the log would do this, with every writer waiting.
            sqlite.checkpoint(database.engine)
        rest(held)
        if time.monotonic() > until:
            return False
        fitting = int(rows * _PIECE_SECONDS / max(took, _PIECE_SECONDS / 2))
        rows = min(max(fitting, _FEWEST_ROWS), _MOST_ROWS)


def scan(
    database: Database,
    wanted: Select[*tuple[Any, ...]],
    key: Sequence[Column[Any]],
    *within: ColumnElement[bool],
) -> Iterator[AnyRow]:
    """The rows of a query that no index serves, read a stretch of `key` at a time.

    `key` must be the rest of an index whose first columns `within` fixes.
    """
    after = within
    while True:
        began = time.thread_time()
        with database.read() as connection:
            ends = select(*key).where(*after).order_by(*key).offset(_SCAN_ROWS - 1).limit(1)
            end = connection.execute(ends).first()
            before = [tuple_(*key) <= tuple(end)] if end else []
            rows = connection.execute(wanted.where(*after, *before)).all()
        yield from rows
        if end is None:
            return
        after = (*within, tuple_(*key) > tuple(end))
        rest(time.thread_time() - began)


def rest(worked_seconds: float) -> None:
    time.sleep(min(_REST_PER_SECOND * worked_seconds, _MAX_REST_SECONDS))


def delete_some(table: Table, rows: int, *conditions: ColumnElement[bool]) -> Delete:
    key = table.primary_key.columns
    some = select(*key).where(*conditions).limit(rows).correlate(None)
    return delete(table).where(tuple_(*key).in_(some))
