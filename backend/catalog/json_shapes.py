"""The shapes in which one JSON document holds a table."""

from collections.abc import Iterable
from typing import Any

from backend.catalog.errors import CatalogError, listed, quoted
from backend.catalog.table import Table
from backend.catalog.vocabulary import is_heading

WRAPPERS = ("arms", "items", "data", "results", "records", "rows", "products")


def records_in(document: Any, table: Table) -> Iterable[Any]:
    while isinstance(document, dict) and (key := _wrapper(document)) is not None:
        if isinstance(document.get("columns"), list) and _all(document[key], list):
            return _from_rows(document["columns"], document[key])
        if others := [other for other in document if other != key]:
            table.warn("other_keys", f"{quoted(key)} was read, and not {listed(others)}")
        document = document[key]

    if _all(document, list):
        if _all(document[0], str):
            return _from_rows(document[0], document[1:])
        return ({"features": vector} for vector in document)
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]

    values, headed = list(document.values()), any(map(is_heading, document))
    if _all(values, list):
        if headed:
            return _from_columns({name: dict(enumerate(cells)) for name, cells in document.items()})
        return ({"id": key, "features": vector} for key, vector in document.items())
    if _all(values, dict):
        # A data frame is saved column by column, each keyed by row number.
        if "id" in document or (values[0] and all(key.isdigit() for key in values[0])):
            return _from_columns(document)
        return ({"id": key, **value} for key, value in document.items())
    return [document]


def _wrapper(document: dict[str, Any]) -> str | None:
    """The key under which the records are, if this object only wraps them."""
    lists = [key for key, value in document.items() if _all(value, dict)]
    keys = [key for key in WRAPPERS if isinstance(document.get(key), list)] or lists
    if len(keys) > 1:
        raise CatalogError(f"the JSON holds several lists, {listed(keys)}; keep one")
    objects = (key for key in WRAPPERS if isinstance(document.get(key), dict))
    return keys[0] if keys else None if "id" in document else next(objects, None)


def _all(items: Any, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)


def _from_rows(header: list[Any], rows: list[list[Any]]) -> Iterable[dict[str, Any]]:
    names = list(map(str, header))
    if len(set(names)) < len(names) or not any(map(is_heading, names)):
        raise CatalogError(
            f"the header, {listed(names)}, must name each column once, and one of them 'id'"
        )
    for number, row in enumerate(rows, start=1):
        if len(row) != len(names):
            message = f"record {number}: {len(row)} values, but the header has {len(names)}"
            raise CatalogError(message, line=number)
        yield dict(zip(names, row, strict=True))


def _from_columns(columns: dict[str, dict[Any, Any]]) -> Iterable[dict[str, Any]]:
    first, rows = next(iter(columns.items()))
    for name, cells in columns.items():
        if cells.keys() != rows.keys():
            raise CatalogError(f"columns {quoted(first)} and {quoted(name)} have different rows")
    return ({name: cells[row] for name, cells in columns.items()} for row in rows)
