"""Factors in place of arms: an arm for every combination of their levels."""

import json
import math
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from backend.limits import MAX_ID, MAX_TEXT
from backend.schemas.base import Label, Number
from linbai.limits import MAX_ARMS

Level = Label | StrictBool | StrictInt | Number


def _text(level: Level) -> str:
    return level if isinstance(level, str) else json.dumps(level)


def _checked(factors: dict[str, list[Level]]) -> dict[str, list[Level]]:
    for name, levels in factors.items():
        if len(levels) < 2:
            raise ValueError(f"{name!r} needs at least two levels")
        if len(set(map(_text, levels))) < len(levels):
            raise ValueError(f"{name!r} has a level twice")
    if (count := math.prod(map(len, factors.values()))) > MAX_ARMS:
        raise ValueError(f"they make {count:,} combinations, over the limit of {MAX_ARMS:,} arms")
    return factors


Factors = Annotated[
    dict[Label, list[Level]], Field(min_length=1, max_length=20), AfterValidator(_checked)
]


def arms_of(factors: dict[str, list[Level]]) -> list[dict[str, Any]]:
    """An id is its levels, as in `A|x`; or their numbers, as in `1|1`, if those will not do."""
    rows = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    texts = [{name: _text(level) for name, level in row.items()} for row in rows]
    ids = ["|".join(row.values()) for row in texts]
    if len(set(ids)) < len(ids) or max(map(len, ids)) > MAX_ID:
        numbers = product(*(range(1, len(levels) + 1) for levels in factors.values()))
        ids = ["|".join(map(str, row)) for row in numbers]
    return [
        {
            "id": arm_id,
            "name": ", ".join(f"{name}: {level}" for name, level in features.items())[:MAX_TEXT],
            "features": features,
            "payload": payload,
        }
        for arm_id, features, payload in zip(ids, texts, rows, strict=True)
    ]


def parse_factor(text: str) -> tuple[str, list[str]]:
    """`headline=A,B` or `headline: A, B`, as it is typed."""
    mark = min((mark for mark in "=:" if mark in text), key=text.index, default=None)
    if mark is None:
        raise ValueError(f"{text[:100]!r} must be a name and its levels, as in colour: red, blue")
    name, _, levels = text.partition(mark)
    return name.strip(), split_levels(levels)


def split_levels(text: str) -> list[str]:
    """With a `|` between them, commas are part of the levels."""
    return list(filter(None, map(str.strip, text.split("|" if "|" in text else ","))))


def parse_factors(lines: list[str]) -> dict[str, list[str]]:
    factors: dict[str, list[str]] = {}
    for name, levels in map(parse_factor, filter(str.strip, lines)):
        if factors.setdefault(name, levels) is not levels:
            raise ValueError(f"{name[:100]!r} is there twice")
    return factors
