"""Lists, a page at a time."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from sqlalchemy import Column, Connection, Select, Text, cast, func

from backend.schemas.base import PageQuery
from backend.storage.bulk import AnyRow


def read_page(
    connection: Connection,
    wanted: Select[*tuple[Any, ...]],
    key: Column[Any],
    query: PageQuery,
    newest_first: bool = False,
) -> tuple[Sequence[AnyRow], str | None]:
    """A page of `wanted` in the order of `key`, and the cursor of the next."""
    if query.cursor is not None:
        wanted = wanted.where(key < query.cursor if newest_first else key > query.cursor)
    ordered = wanted.order_by(key.desc() if newest_first else key)
    rows = connection.execute(ordered.limit(query.limit + 1)).all()
    has_more = len(rows) > query.limit
    return rows[: query.limit], str(getattr(rows[-2], key.name)) if has_more else None


def within_size(
    connection: Connection,
    wanted: Select[*tuple[Any, ...]],
    key: Column[Any],
    query: PageQuery,
    bulky: Column[Any],
    most: int,
) -> PageQuery:
    """The query, with a limit that keeps the text of `bulky` to `most` characters, or one row."""
    size = func.coalesce(func.length(cast(bulky, Text)), 0).label("size")
    rows, _ = read_page(connection, wanted.with_only_columns(key, size), key, query)
    fitting = bisect_right(list(accumulate(row.size for row in rows)), most)
    return query if fitting == len(rows) else query.model_copy(update={"limit": max(fitting, 1)})
