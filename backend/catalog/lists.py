"""Several values in one cell: tags and vectors."""

import ast
import csv
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress

from backend.catalog.table import Cell, Values, text_of, tidy
from backend.catalog.vocabulary import LABEL_KEYS, words

_BRACKETS = {"[]", "{}", "()"}
_OBJECT = re.compile(r"""\[?\s*+\{\s*+["']?[^"':,]++["']?\s*+:|\[\s*+(\[|\(['"\d])""")
_NUMPY_GAP = re.compile(r"""(?<=[^\s,\[({]['"])\s+(?=['"])""")
# As R prints a vector, or with no brackets at all.
_QUOTED_ITEMS = re.compile(r'c\((".*")\)|(".*")')
_BULLET = re.compile(r"^[-*•·] +")
# The comma of `Acme, Inc.` is part of one name.
_SUFFIX = r"(?i: ?(?:(?:inc|llc|llp|ltd|plc|corp|gmbh|jr)\b(?![ -]\w)|(?:co|sr|s\.[al])\.))"
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in _BRACKETS


def tag_separator(values: Values) -> str | None:
    texts = set(values.texts)
    joined = re.sub(f",{_SUFFIX}", "", "\n".join(texts))
    separator = next((mark for mark in "|;,、，；" if mark in joined), None)
    broken = [text for text in texts if "\n" in text and tidy(text) not in texts]
    # One label was only wrapped if it is also written on one line, or its end is no label.
    if len(broken) == 1 and broken[0].rpartition("\n")[2].strip() not in texts:
        return separator
    if separator is None:
        return "\n" if broken else None
    listed_by_line = sum(f"{separator}\n" not in text.replace("\r", "") for text in broken)
    return "\n" if listed_by_line >= sum(separator in text for text in texts) else separator


def split_tags(values: Values) -> list[list[str] | None]:
    """Each cell's tags, or None where it holds a structure that names none."""
    separator = tag_separator(values) or "|"
    tags = []
    for cell, text in zip(values.cells, values.texts, strict=True):
        items = _items(cell, text, separator)
        labels = [None] if items is None else list(map(_label, items))
        tags.append(None if None in labels else list(filter(None, labels)))
    return tags


def holds_objects(text: str) -> bool:
    return _OBJECT.match(text) is not None


def _items(cell: Cell, text: str, separator: str) -> list[Cell] | None:
    if quoted := _QUOTED_ITEMS.fullmatch(text):
        text = f"[{quoted[1] or quoted[2]}]"
    if isinstance(cell, str) and is_bracketed(text):
        cell = _literal(text)
    if isinstance(cell, dict):
        return [cell] if cell else []
    if isinstance(cell, list | tuple | set):
        return sorted(cell, key=str) if isinstance(cell, set) else list(cell)
    if holds_objects(text):
        return None
    if is_bracketed(text) and text[0] != "(" and len(text) < csv.field_size_limit():
        # A list as PostgreSQL prints it, or as it is typed.
        inner, delimiter = " ".join(text[1:-1].split()), separator.strip() or ","
        return next(csv.reader([inner], delimiter=delimiter, skipinitialspace=True))
    # WooCommerce writes a comma within a tag as `\,`.
    parts = re.split(rf"(?<!\\){re.escape(separator)}(?!(?<=,){_SUFFIX})", text)
    return [_BULLET.sub("", part.strip()).replace(f"\\{separator}", separator) for part in parts]


def _literal(text: str) -> Cell:
    """What JSON, Python or NumPy printed as this text, if one of them did."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if "'" in text or '"' in text or text == "()":
            return ast.literal_eval(_NUMPY_GAP.sub(",", text[: csv.field_size_limit()]))
    return None


def _label(item: Cell) -> str | None:
    if isinstance(item, dict):
        named = {words(str(key)): value for key, value in item.items() if isinstance(value, str)}
        keys = [key for key in LABEL_KEYS if key in named] + [
            k for k in named if k.endswith("_name")
        ]
        return text_of(named[keys[0]]) if keys else None
    return text_of(item) if isinstance(item, str | int | float | None) else None


def read_vector(text: str) -> list[float] | None:
    """The numbers in `[1, 2]`, `1 2`, `1|2` or `0,5; 1,5`."""
    inner = (text[1:-1] if is_bracketed(text) else text).replace("−", "-").strip()
    if separator := next((mark for mark in ";|" if mark in inner), None):
        parts = inner.replace(",", ".").split(separator)
    elif re.search(r"[0-9],[0-9]", inner) and re.search(r"[0-9]\s+-?[0-9]", inner):
        parts = inner.replace(",", ".").split()
    else:
        parts = inner.split("," if "," in inner else None)
    if not parts or not all(len(part) < 400 and _FLOAT.fullmatch(part.strip()) for part in parts):
        return None
    vector = [float(part) for part in parts]
    return vector if all(map(math.isfinite, vector)) else None


def each_vector(values: Values) -> Iterator[list[float]]:
    length = 0
    for row, text in enumerate(values.texts):
        vector = read_vector(text)
        if vector is None:
            raise values.error(row, "is not a list of numbers; every arm needs one", "role")
        if len(vector) != (length := length or len(vector)):
            raise values.error(
                row, f"has {len(vector)} numbers, but {values.place(0)} has {length}"
            )
        yield vector
