"""Columns with known roles, put together as arms.

The API's limits on one arm are checked here too, where the line is known.
"""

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
from backend.limits import MAX_ID, MAX_MAGNITUDE, MAX_PAYLOAD_BYTES, MAX_TEXT

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d", re.IGNORECASE)


def to_ids(values: Values) -> list[str]:
    first_row: dict[str, int] = {}
    for row, text in enumerate(values.texts):
        if not text:
            problem = f"the id is empty in column {quoted(values.label)}; every row must be an arm"
            raise values.table.error(values.lines[row], problem)
        if isinstance(values.cells[row], list | dict):
            raise values.error(row, "cannot be an id; use text or a whole number")
        if len(text) > MAX_ID:
            raise values.error(row, f"is too long for an id, of at most {MAX_ID} characters")
        if first_row.setdefault(text, row) != row:
            raise values.error(
                row,
                f"repeats the id on {values.place(first_row[text])}; "
                "remove one, or choose another column as `id`",
            )
    if comment := next((text for text in values.texts if text.startswith("# ")), None):
        values.warn("comment_row", f"has {quoted(comment)}, which is an arm and not a comment")
    if rounded := next(filter(_ROUNDED_ID.fullmatch, values.texts), None):
        values.warn("rounded_ids", f"has {quoted(rounded)}: a spreadsheet may have rounded the ids")
    return values.texts


def to_names(values: Values) -> list[str]:
    names = [" ".join(composed(text).split()) for text in values.texts]
    if long := [row for row, name in enumerate(names) if len(name) > MAX_TEXT]:
        detail = f"was cut to {MAX_TEXT:,} characters, first on {values.place(long[0])}"
        values.warn("shortened", detail)
    return [name[:MAX_TEXT] for name in names]


def to_feature(
    values: Values,
    role: Role,
    readings: list[Reading | None],
    decimal: DecimalMark | None,
    elsewhere: DecimalMark | None,
) -> list[Any]:
    feature: list[Any]
    if role == "number":
        advice = "correct it, leave it empty, or give the column another role, such as category"
        feature = to_numbers(values, readings, decimal=decimal, elsewhere=elsewhere, advice=advice)
    elif role == "category":
        feature = to_categories(values)
    else:
        feature = to_tags(values) if role == "tags" else to_vectors(values)
    for row, value in enumerate(feature):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and len(item) > MAX_TEXT:
                raise values.error(row, f"is too long for a label, of {MAX_TEXT:,} characters")
            if isinstance(item, float) and abs(item) > MAX_MAGNITUDE:
                raise values.error(row, f"is beyond the limit of ±{MAX_MAGNITUDE:g}")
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
    taken: set[str] = set()
    for values, role, cells in features:
        key = values.table.keys[values.column]
        keys = [f"{key}[{at}]" for at in range(len(cells[0]))] if role == "vector" else [key]
        if clash := taken.intersection(keys):
            raise CatalogError(f"two features are called {quoted(clash.pop())}; rename one")
        taken.update(keys)
        for own, cell in zip(gathered, cells, strict=True):
            if role == "vector":
                own.update(zip(keys, cell, strict=True))
            elif cell is not None:
                own[key] = cell
    return gathered


def gather_payloads(columns: list[Values], arms: int) -> list[Any]:
    """Each arm's `payload`. A column that is itself called payload gives its fields."""
    payloads: list[Any] = [{} for _ in range(arms)]
    sizes = [0] * arms
    for values in columns:
        key, whole = values.table.keys[values.column], words(values.label) == "payload"
        dropped = []
        for row, text in enumerate(values.texts):
            if not text:
                continue
            fields = _as_object(text) if whole else None
            addition = fields or {key: _storable(values.cells[row])}
            size = len(json.dumps(addition, ensure_ascii=False).encode())
            if sizes[row] + size > MAX_PAYLOAD_BYTES:
                dropped.append(row)
            elif whole and not fields and len(columns) == 1:
                payloads[row] = addition[key]
            else:
                payloads[row].update(addition)
                sizes[row] += size
        if dropped:
            values.warn(
                "shortened",
                f"was left out of {len(dropped):,} payloads, which hold {MAX_PAYLOAD_BYTES:,} "
                f"bytes, first on {values.place(dropped[0])}",
            )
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
