"""Columns with known roles, put together as arms.

The API's limits on one arm are checked here too, where the line is known.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from backend.catalog.embeddings import reduced_vectors
from backend.catalog.errors import CatalogError, listed, quoted
from backend.catalog.labels import to_categories, to_tags
from backend.catalog.lists import each_vector
from backend.catalog.notation import DecimalMark
from backend.catalog.numbers import proven_mark, to_numbers
from backend.catalog.table import Cell, Guess, Values, having, text_of, tidy
from backend.catalog.vocabulary import words
from backend.limits import MAX_ID, MAX_MAGNITUDE, MAX_PAYLOAD_BYTES, MAX_TEXT
from linbai.limits import MAX_CELLS, MAX_FEATURES

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d", re.IGNORECASE)


def to_ids(columns: list[Values]) -> list[str]:
    ids, names = having(columns, "id"), having(columns, "name")
    if not ids:
        instead = "the names serve as ids" if names else "the arms are numbered from 1"
        detail = f"no column looks like an id, so {instead}; choose a column as the id if one is"
        columns[0].table.warn("no_id", detail)
    if not ids + names:
        return [str(row + 1) for row in range(len(columns[0].texts))]
    values, first_row = (ids + names)[0], dict[str, int]()
    texts = values.texts if ids else _told_apart(values)
    for row, text in enumerate(texts):
        if not text:
            problem = f"the id is empty in column {quoted(values.label)}; every row must be an arm"
            raise values.table.error(values.rows[row].line, problem, "id")
        if isinstance(values.cells[row], list | dict):
            raise values.error(row, "cannot be an id; use text or a whole number", "id")
        if len(text) > MAX_ID:
            raise values.error(row, f"is too long for an id, of at most {MAX_ID} characters", "id")
        if first_row.setdefault(text, row) != row:
            problem = f"repeats the id on {values.place(first_row[text])}"
            raise values.error(row, f"{problem}; remove one, or choose another id column", "id")
    if comment := next((text for text in values.texts if text.startswith("# ")), None):
        values.warn("comment_row", f"has {quoted(comment)}, which is an arm and not a comment")
    if rounded := next(filter(_ROUNDED_ID.fullmatch, values.texts), None):
        values.warn("rounded_ids", f"has {quoted(rounded)}: a spreadsheet may have rounded the ids")
    return texts


def _told_apart(names: Values) -> list[str]:
    """The names as ids: a second `Dune` becomes `Dune (2)`."""
    ids, taken = list(names.texts), set(names.texts)
    uses: Counter[str] = Counter()
    for row, name in enumerate(names.texts):
        uses[name] += 1
        while name and uses[name] > 1 and ids[row] == name:
            if (numbered := f"{name} ({uses[name]})") in taken:
                uses[name] += 1
            else:
                ids[row] = numbered
    if changed := [own for own, name in zip(ids, names.texts, strict=True) if own != name]:
        names.warn("repeated_names", f"repeats some names, whose ids are {listed(changed)}")
    return ids


def to_names(values: Values) -> list[str]:
    names = list(map(tidy, values.texts))
    if long := [row for row, name in enumerate(names) if len(name) > MAX_TEXT]:
        detail = f"was cut to {MAX_TEXT:,} characters, first on {values.place(long[0])}"
        values.warn("shortened", detail)
    return [name[:MAX_TEXT] for name in names]


def to_features(
    columns: list[Values], arms: int, decimal: DecimalMark | None, components: int | None
) -> list[Any]:
    """Each arm's `features`: a lone vector as it is, and anything else as an object."""
    elsewhere = proven_mark(having(columns, "number"))
    if components and not having(columns, "vector"):
        raise CatalogError("no column is a vector, so there is none to reduce", field="components")
    features = {values: _feature(values, decimal, elsewhere, components) for values in columns}
    _fit_within_limits(features, room=min(MAX_FEATURES, MAX_CELLS // arms) - 1)
    by_key: dict[str, Sequence[Any]] = {}
    for values, cells in features.items():
        parts: dict[str, Sequence[Any]] = {values.key: cells}
        if values.guess.role == "vector":
            # Components are centred, so they need the intercept that an object gets.
            if len(features) == 1 and values.variance_kept is None:
                return cells
            parts = {f"{values.key}[{at}]": own for at, own in enumerate(zip(*cells, strict=True))}
        if clash := by_key.keys() & parts.keys():
            raise CatalogError(f"two features are called {quoted(clash.pop())}; rename one")
        by_key |= parts
    return [{k: own[i] for k, own in by_key.items() if own[i] is not None} for i in range(arms)]


def _feature(
    values: Values,
    decimal: DecimalMark | None,
    elsewhere: DecimalMark | None,
    components: int | None,
) -> list[Any]:
    feature: list[Any]
    if (role := values.guess.role) == "number":
        advice = "correct it, leave it empty, or give the column another role, such as category"
        feature = values.numbers = to_numbers(values, decimal, elsewhere, advice)
    elif role == "category":
        feature = to_categories(values)
    elif role == "tags":
        feature = to_tags(values)
    else:
        feature = reduced_vectors(values, components) if components else list(each_vector(values))
    for row, value in enumerate(feature):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and len(item) > MAX_TEXT:
                raise values.error(
                    row, f"is too long for a label, of {MAX_TEXT:,} characters", "role"
                )
            if isinstance(item, float) and abs(item) > MAX_MAGNITUDE:
                raise values.error(row, f"is beyond the limit of ±{MAX_MAGNITUDE:g}")
    if missing := [row for row, value in enumerate(feature) if value is None]:
        values.warn(
            "missing_values",
            f"has no value for {len(missing):,} of {len(feature):,} arms, first on "
            f"{values.place(missing[0])}; the model treats them as a group of their own",
        )
    return feature


def _fit_within_limits(features: dict[Values, list[Any]], room: int) -> None:
    """Make payloads of the guessed categories and tags that have the most labels, if need be."""

    def width(role: str, own: list[Any]) -> int:
        if role == "tags":
            return len({tag for tags in own for tag in tags})
        if role == "vector":
            return len(own[0])
        return len(set(own)) if role == "category" else 1 + (None in own)

    widths = {values: width(values.guess.role, own) for values, own in features.items()}
    for values in having(sorted(widths, key=lambda v: -widths[v]), "category", "tags"):
        if not values.asked_for and sum(widths.values()) > room:
            detail = f"has {widths.pop(values):,} labels, too many beside the other features"
            values.warn("too_many_labels", f"{detail}, so its role is payload")
            values.guess = Guess("payload", "too many labels")
            del features[values]
    for values in having(list(widths), "vector"):
        # Alone and as given, a vector has no intercept.
        spare = room + (len(features) == 1 and values.variance_kept is None) - sum(widths.values())
        if spare < 0 < widths[values] + spare:
            raise CatalogError(
                f"column {quoted(values.label)} has {widths[values]:,} numbers an arm, and the "
                f"limit on features leaves room for {widths[values] + spare:,}; reduce it to at "
                f"most {room - sum(widths.values()) + widths[values]:,} components",
                field="components",
            )


def to_payloads(columns: list[Values], arms: int) -> list[Any]:
    """Each arm's `payload`. A column that is itself called payload gives its fields."""
    payloads: list[Any] = [{} for _ in range(arms)]
    sizes = [0] * arms
    for values in columns:
        key, whole = values.key, words(values.label) == "payload"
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
