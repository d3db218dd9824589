"""Columns with known roles, put together as arms."""

import json
import math
import re
from typing import Any

from backend.catalog.errors import CatalogError, quoted
from backend.catalog.labels import to_categories, to_tags
from backend.catalog.lists import to_vectors
from backend.catalog.numbers import DecimalMark, Reading, to_numbers
from backend.catalog.table import Cell, Values, composed, text_of
from backend.catalog.vocabulary import Role, words

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d", re.IGNORECASE)


def to_ids(values: Values) -> list[str]:
    first_row: dict[str, int] = {}
    for row, text in enumerate(values.texts):
        if not text:
            problem = f"the id is empty in column {quoted(values.label)}; every row must be an arm"
            raise values.table.error(values.lines[row], problem)
        if isinstance(values.cells[row], list | dict):
            raise values.error(row, "cannot be an id; use text or a whole number")
        if first_row.setdefault(text, row) != row:
            raise values.error(
                row,
                f"repeats the id on {values.place(first_row[text])}; "
                "remove one, or choose another column as `id`",
            )
    if rounded := next(filter(_ROUNDED_ID.fullmatch, values.texts), None):
        values.warn("rounded_ids", f"has {quoted(rounded)}: a spreadsheet may have rounded the ids")
    return values.texts


def to_names(values: Values) -> list[str]:
    return [" ".join(composed(text).split()) for text in values.texts]


def to_feature(
    values: Values,
    role: Role,
    readings: list[Reading | None],
    decimal: DecimalMark | None,
    elsewhere: DecimalMark | None,
) -> list[Any]:
    if role == "vector":
        return to_vectors(values)
    if role == "tags":
        return to_tags(values)
    advice = "correct it, leave it empty, or give the column another role, such as category"
    feature: list[Any] = (
        to_categories(values)
        if role == "category"
        else to_numbers(values, readings, decimal=decimal, elsewhere=elsewhere, advice=advice)
    )
    if missing := [row for row, value in enumerate(feature) if value is None]:
        values.warn(
            "missing_values",
            f"has no value for {len(missing):,} of {len(feature):,} arms, first on "
            f"{values.place(missing[0])}; the model treats them as a group of their own",
        )
    return feature


def gather_features(features: list[tuple[Values, Role, list[Any]]], arms: int) -> list[Any]:
    """Each arm's `features`: a lone vector as it is, and anything else as an object."""
    if len(features) == 1 and features[0][1] == "vector":
        return features[0][2]
    gathered: list[dict[str, Any]] = [{} for _ in range(arms)]
    for values, role, cells in features:
        key = values.table.keys[values.column]
        for own, cell in zip(gathered, cells, strict=True):
            named = {key: cell}
            if role == "vector":
                named = {f"{key}[{position}]": entry for position, entry in enumerate(cell)}
            if clash := named.keys() & own.keys():
                raise CatalogError(f"two features are called {quoted(clash.pop())}; rename one")
            if cell is not None:
                own.update(named)
    return gathered


def gather_payloads(columns: list[Values], arms: int) -> list[dict[str, Any]]:
    payloads: list[dict[str, Any]] = [{} for _ in range(arms)]
    for values in columns:
        key, whole = values.table.keys[values.column], words(values.label) == "payload"
        for payload, cell, text in zip(payloads, values.cells, values.texts, strict=True):
            if whole and (fields := _as_object(text)):
                payload.update(fields)
            elif text:
                payload[key] = _storable(cell)
    return payloads


def _as_object(text: str) -> dict[str, Any] | None:
    try:
        value = _storable(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _storable(cell: Cell) -> Any:
    """The cell as strict JSON that any database can hold."""
    if isinstance(cell, dict):
        return {text_of(key): _storable(value) for key, value in cell.items()}
    if isinstance(cell, list):
        return [_storable(item) for item in cell]
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return None
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    return text_of(cell) if isinstance(cell, str) else cell
