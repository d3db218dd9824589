"""What callers pass to `Experiment`, checked."""

import operator
from collections.abc import Mapping
from typing import Any

from linbai.errors import InputError


def has_objects(features: Any) -> bool:
    if not hasattr(features, "__len__"):
        raise ValueError(f"features must be a matrix or a number of arms: {features!r}")
    return any(isinstance(entry, Mapping) for entry in features)


def at_least_one(value: Any, name: str) -> int | None:
    if value is not None and whole(value, name) < 1:
        raise InputError(f"{name} must be at least 1: {value}", field=name)
    return None if value is None else int(value)


def whole(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number: {value!r}") from None
