"""Several values in one cell: tags and vectors."""

import csv
import math
import re

from backend.catalog.table import Cell, Values, text_of

_BRACKETS = {"[]", "{}", "()"}
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in _BRACKETS


def tag_separator(values: Values) -> str | None:
    return next((mark for mark in "|;," if any(mark in text for text in values.texts)), None)


def split_tags(values: Values) -> list[list[str]]:
    separator = tag_separator(values) or "|"
    return [
        [tag for part in _parts(cell, text, separator) if (tag := text_of(part))]
        for cell, text in zip(values.cells, values.texts, strict=True)
    ]


def _parts(cell: Cell, text: str, separator: str) -> list[Cell]:
    if isinstance(cell, list):
        return cell
    if is_bracketed(text) and text[0] != "(" and len(text) < csv.field_size_limit():
        # A list as JSON, Python or PostgreSQL prints it.
        inner = " ".join(text[1:-1].split())
        quote = "'" if inner.startswith("'") else '"'
        parts = next(
            csv.reader([inner], delimiter=separator, quotechar=quote, skipinitialspace=True)
        )
        return [part.strip("\"'") if part[:1] == part[-1:] else part for part in parts]
    return list(text.split(separator))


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


def to_vectors(values: Values) -> list[list[float]]:
    vectors: list[list[float]] = []
    for row, text in enumerate(values.texts):
        vector = read_vector(text)
        if vector is None:
            raise values.error(row, "is not a list of numbers; every arm needs one")
        if vectors and len(vector) != len(vectors[0]):
            raise values.error(
                row, f"has {len(vector)} numbers, but {values.place(0)} has {len(vectors[0])}"
            )
        vectors.append(vector)
    return vectors
