"""Lists, a page at a time."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, Select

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
