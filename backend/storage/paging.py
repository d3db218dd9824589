"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from backend.schemas.base import Page
from backend.storage.bulk import AnyRow

Item = TypeVar("Item")


def page_of(
    rows: Sequence[AnyRow],
    limit: int,
    cursor_column: str,
    render: Callable[[Sequence[AnyRow]], list[Item]],
) -> Page[Item]:
    """`rows` was read with one more than `limit`, to learn whether another page follows."""
    cursor = str(getattr(rows[limit - 1], cursor_column)) if len(rows) > limit else None
    return Page(items=render(rows[:limit]), next_cursor=cursor)
