"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from backend.catalog.errors import CatalogError, quoted
from backend.catalog.json_shapes import WRAPPERS, records_in
from backend.catalog.outline import Outline, outline_of
from backend.catalog.room import Room
from backend.catalog.table import MAX_COLUMNS, Cell, Guess, Row, Source, Table, text_of
from backend.catalog.vocabulary import Role
from linbai.limits import MAX_FEATURES

JSON_START = re.compile(r'(?://[^\r\n]*+\s*+)*+(\{|\[\s*([\[\]{"\d]|$))')
_GAP = re.compile(r"(?:[\s,]+|//[^\r\n]*)*+")
MAX_DEPTH = 20
# Parsed, a list or an object takes some fifty times the space of its brackets.
MAX_CONTAINERS = 1_000_000
_QUICKLY_PARSED = 2**20
_MAX_MEAN_ITEMS = 10_000  # of a list or an object, in a large file


def read_records(text: str, encoding: str | None, room: Room) -> Table:
    if len(text) > _QUICKLY_PARSED:
        outline = outline_of(text.encode())
        _require_room(outline, room)
        if "{" not in text and outline.documents == 1:  # rows of cells, or vectors
            room.require(outline.items, outline.values // outline.items - 1)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    records = list(islice(_documents(text), MAX_CONTAINERS + 1))
    table = Table(Source("jsonl", encoding))
    if len(records) == 1:
        table.source, table.unit = Source("json", encoding), "record"
        items = records_in(records[0][1], table)
        records = list(enumerate(islice(items, MAX_CONTAINERS + 1), start=1))
    if len(records) > MAX_CONTAINERS:
        raise CatalogError(f"the file has more than {MAX_CONTAINERS:,} records")
    tabulate(table, records, room)
    return table


def _require_room(outline: Outline, room: Room) -> None:
    """The records are the documents, or the items of the one document or of a list in it."""
    records = outline.documents if outline.documents > 1 else outline.items
    if outline.documents == 1 and outline.members:
        wrapped = [one for one in outline.members if one.key in WRAPPERS]
        lengths = {one.items for one in wrapped or outline.members}
        if len(lengths) == 1 and outline.members[0].key:
            records = max(records, *lengths)
    room.require(records)
    if outline.containers > MAX_CONTAINERS:
        raise CatalogError(
            f"the file has {outline.containers:,} JSON lists and objects, over the limit of "
            f"{MAX_CONTAINERS:,}"
        )
    if outline.values > room.cells and outline.values > _MAX_MEAN_ITEMS * outline.containers:
        raise CatalogError(
            f"the file has {outline.values:,} values in {outline.containers:,} JSON lists and "
            f"objects; an arm may have {MAX_FEATURES:,} features",
            field="components",
        )


def tabulate(table: Table, records: list[tuple[int, Any]], room: Room) -> None:
    """Give the table a column for each key, and a row for each numbered record."""
    columns: dict[str, int] = {}
    for line, record in records:
        if not isinstance(record, dict | str):
            raise table.error(line, 'expected an object such as {"id": "a", "price": 9.5}')
        if isinstance(record, dict) and _too_deep(record, MAX_DEPTH):
            raise table.error(line, f"nested more than {MAX_DEPTH} levels deep")
        for name, key, _, role in _fields(record):
            if name not in columns:
                if len(columns) == MAX_COLUMNS:
                    raise table.error(line, f"more than the limit of {MAX_COLUMNS:,} keys")
                columns[name] = len(columns)
                table.names.append(name)
                table.keys.append(key)
            if role is not None:
                table.declared.setdefault(columns[name], Guess(role, "by its JSON type"))
        room.require(len(records), len(columns))
    # `features.year` is stored as `year`, unless the record has a `year` of its own.
    for column, key in enumerate(table.keys):
        if key != table.names[column] and key in columns and key not in ("id", "name"):
            table.keys[column] = table.names[column]

    def cells_of(record: Any) -> list[Cell]:
        cells = {name: cell for name, _, cell, _ in _fields(record)}
        return [cells.get(name) for name in columns]

    table.rows = (Row(line, cells_of(record)) for line, record in records)


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value and the line where it starts."""
    # A file with millions of numbers has short ones, which repeat and so can be shared.
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=lru_cache(2**15)(float))
    line, counted, position = 1, 0, 0
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            document, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            problem = error.msg
            if text[: error.pos].rstrip().endswith(",") and text[error.pos :][:1] in ("]", "}"):
                problem = "remove the comma before this closing bracket"
            message = f"line {error.lineno}, column {error.colno}: not valid JSON: {problem}"
            raise CatalogError(message, line=error.lineno) from None
        except CatalogError as error:
            raise CatalogError(f"in the JSON from line {line}: {error}", line=line) from None
        except (RecursionError, ValueError):
            message = f"line {line}: the JSON is nested too deeply, or has too long a number"
            raise CatalogError(message, line=line) from None
        yield line, document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise CatalogError(f"an object has the key {quoted(key)} twice")
    return result


def _fields(record: dict[str, Any] | str) -> Iterator[tuple[str, str, Cell, Role | None]]:
    """Each field's column name, its key in an arm, its value, and the role that it declares."""
    if isinstance(record, str):
        record = {"id": record}
    for raw, value in record.items():
        name = text_of(raw)
        if not isinstance(value, dict) or name == "payload":
            yield name, name or "unnamed", value, None
            continue
        for inner, cell in value.items():
            path = f"{name}.{text_of(inner)}"
            if name == "features":
                yield path, text_of(inner) or path, cell, _declared_role(cell)
            else:
                yield path, path, cell, None


def _declared_role(cell: Cell) -> Role | None:
    if isinstance(cell, str | bool):
        return "category"
    if isinstance(cell, list) and all(isinstance(tag, str) for tag in cell):
        return "tags"
    return "number" if isinstance(cell, int | float) else None


def _too_deep(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value
    if {dict, list}.isdisjoint(map(type, inner)):
        return levels == 0
    nested = (item for item in inner if isinstance(item, dict | list))
    return levels == 0 or any(_too_deep(item, levels - 1) for item in nested)
