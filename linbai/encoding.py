"""Arms' features as a matrix with one row per arm, and a record of what each column means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from linbai.arrays import FloatArray
from linbai.errors import InputError
from linbai.limits import MAX_ARMS, MAX_CELLS, MAX_FEATURES

# Vectors are used as given, and sums of their squares must stay finite.
MAX_VECTOR_ENTRY = 1e100

FeatureValue = float | str | bool | Sequence[str] | None
Features = Sequence[float] | Mapping[str, FeatureValue] | None


@dataclass(frozen=True)
class EncodedColumn:
    """One column of the matrix.

    A `number` holds (value - mean) / scale, and 0 where the value is missing. A `category` or
    `tag` holds 1 for the arms that have its `level`. A `category` with no level marks the arms
    that lack `feature`.
    """

    label: str
    feature: str
    kind: Literal["intercept", "number", "category", "tag", "vector"]
    level: str | None = None
    mean: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Encoded:
    """`matrix` is None when no arm has features."""

    matrix: FloatArray | None
    columns: list[EncodedColumn]


# A column, the arms where it is not zero, and its values there.
_Entries = tuple[EncodedColumn, list[int], FloatArray | float]


def encode(features: Sequence[Features]) -> Encoded:
    """Encode one entry per arm: lists as given, objects by the type of each value."""
    if len(features) > MAX_ARMS:
        raise InputError(f"{len(features):,} arms is over the limit of {MAX_ARMS:,}", field="arms")
    given = [(arm, entry) for arm, entry in enumerate(features) if entry]
    if not given:
        return Encoded(None, [])
    objects = {arm: entry for arm, entry in given if isinstance(entry, Mapping)}
    if not objects:
        return _encode_vectors([list(entry or ()) for entry in features])
    if len(objects) < len(given):
        first = given[0][0]
        odd = next(arm for arm, _ in given if (arm in objects) != (first in objects))
        raise InputError(
            f"features must be all lists or all objects, but arms {first} and {odd} differ",
            field=f"arms.{odd}.features",
        )
    return _encode_objects(objects, len(features))


def extend(encoded: Encoded, features: Sequence[Features]) -> Encoded:
    """`encoded` with a row for each new arm. An error's field counts from the first new arm.

    Numbers keep their scaling. A new category or tag is a new column at the end, where the earlier
    arms have 0. A feature that no arm had at creation is left out.
    """
    if encoded.matrix is None:
        return encoded
    columns, (before, width) = list(encoded.columns), encoded.matrix.shape
    if (total := before + len(features)) > MAX_ARMS:
        raise InputError(f"{total:,} arms is over the limit of {MAX_ARMS:,}", field="arms")
    as_objects = bool(columns) and columns[0].kind != "vector"
    for arm, entry in enumerate(features):
        if as_objects:
            wanted, fits = "an object", not entry or isinstance(entry, Mapping)
        else:
            wanted = f"a list of {width} numbers"
            fits = entry is not None and not isinstance(entry, Mapping) and len(entry) == width
        if not fits:
            raise InputError(
                f"features must be {wanted}, like the other arms'", field=f"arms.{arm}.features"
            )
    if not as_objects:
        check_size(total, width, field="arms")
        rows = _encode_vectors([list(entry) for entry in features if entry is not None]).matrix
        assert rows is not None
        return Encoded(np.vstack([encoded.matrix, rows]), columns)

    objects = [entry if isinstance(entry, Mapping) else {} for entry in features]
    entries: list[_Entries] = [(columns[0], list(range(len(objects))), 1.0)]
    for column in {column.feature: column for column in reversed(columns[1:])}.values():
        entries += _encode_like(column, [entry.get(column.feature) for entry in objects])
    columns += [column for column, _, _ in entries if column not in encoded.columns]
    check_size(total, len(columns), field="arms")
    matrix = np.pad(encoded.matrix, ((0, len(objects)), (0, len(columns) - width)))
    for column, arms, content in entries:
        matrix[before:][arms, columns.index(column)] = content
    return Encoded(matrix, columns)


def _encode_like(first: EncodedColumn, given: list[Any]) -> list[_Entries]:
    """New arms' values of the feature whose `first` column this is."""
    feature = first.feature
    values = {arm: value for arm, value in enumerate(given) if value is not None}
    kinds = {"number": ["a number"], "tag": ["a list of strings"]}.get(
        first.kind, ["a string", "a boolean"]
    )
    for arm, value in values.items():
        if _kind(value) not in kinds:
            raise InputError(
                f"feature {feature!r} must be {' or '.join(kinds)}, as for the other arms",
                field=f"arms.{arm}.features.{feature}",
            )
    if first.kind == "tag":
        return _indicators(feature, "tag", values)
    if first.kind == "number":
        numbers = (np.array(list(values.values()), dtype=np.float64) - first.mean) / first.scale
        entries: list[_Entries] = [(first, list(values), numbers)]
    else:
        entries = _categories(feature, values)
    return entries + _missing(feature, values, len(given))


def _encode_vectors(vectors: list[list[Any]]) -> Encoded:
    first, width = next((arm, len(vector)) for arm, vector in enumerate(vectors) if vector)
    check_size(len(vectors), width, field=f"arms.{first}.features")
    for arm, vector in enumerate(vectors):
        if len(vector) != width:
            raise InputError(
                f"arm {arm} has {len(vector)} features, but arm {first} has {width}",
                field=f"arms.{arm}.features",
            )
        for position, value in enumerate(vector):
            if not (_is_number(value) and abs(value) <= MAX_VECTOR_ENTRY):
                raise InputError(
                    f"a feature in a list must be a number no larger than {MAX_VECTOR_ENTRY:g}",
                    field=f"arms.{arm}.features.{position}",
                )
    columns = [EncodedColumn(f"x[{i}]", f"x[{i}]", "vector") for i in range(width)]
    return Encoded(np.array(vectors, dtype=np.float64), columns)


def _encode_objects(objects: Mapping[int, Mapping[str, FeatureValue]], arms: int) -> Encoded:
    by_feature: dict[str, dict[int, Any]] = {}
    for arm, entry in objects.items():
        for feature, value in entry.items():
            if value is not None:
                by_feature.setdefault(feature, {})[arm] = value

    entries: list[_Entries] = [
        (EncodedColumn("intercept", "intercept", "intercept"), list(range(arms)), 1.0)
    ]
    for feature, values in by_feature.items():
        entries += _encode_feature(feature, values, arms)
        check_size(arms, len(entries), field=f"arms.{min(values)}.features.{feature}")
    if len(entries) == 1:
        return Encoded(None, [])

    matrix = np.zeros((arms, len(entries)))
    for position, (_, rows, content) in enumerate(entries):
        matrix[rows, position] = content
    return Encoded(matrix, [column for column, _, _ in entries])


def _encode_feature(feature: str, values: dict[int, Any], arms: int) -> list[_Entries]:
    kind = _common_kind(feature, values)
    if kind == "a list of strings":
        return _indicators(feature, "tag", values)
    if kind == "a number":
        return [_standardised(feature, values), *_missing(feature, values, arms)]
    return _categories(feature, values) + _missing(feature, values, arms)


def _categories(feature: str, values: dict[int, Any]) -> list[_Entries]:
    levels = {
        arm: [value if isinstance(value, str) else str(value).lower()]
        for arm, value in values.items()
    }
    return _indicators(feature, "category", levels)


def _missing(feature: str, values: dict[int, Any], arms: int) -> list[_Entries]:
    """Its own column keeps the model from assuming that a missing value is an average one."""
    missing = [arm for arm in range(arms) if arm not in values]
    column = EncodedColumn(f"{feature} missing", feature, "category")
    return [(column, missing, 1.0)] if missing else []


def _common_kind(feature: str, values: dict[int, Any]) -> str:
    first = min(values)
    kind = _kind(values[first])
    for arm, value in values.items():
        found = _kind(value)
        if found is None:
            problem = "must be a finite number, a string, a boolean or a list of strings"
        elif found != kind:
            problem = f"is {found} for arm {arm}, but {kind} for arm {first}"
        else:
            continue
        raise InputError(f"feature {feature!r} {problem}", field=f"arms.{arm}.features.{feature}")
    assert kind is not None
    return kind


def _kind(value: object) -> str | None:
    if _is_number(value):
        return "a number"
    if isinstance(value, bool | np.bool_):
        return "a boolean"
    if isinstance(value, str):
        return "a string"
    if isinstance(value, Sequence) and all(isinstance(tag, str) for tag in value):
        return "a list of strings"
    return None


def _is_number(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:
        return False


def _standardised(feature: str, values: dict[int, float]) -> _Entries:
    numbers = np.array(list(values.values()), dtype=np.float64)
    if numbers.min() == numbers.max():
        return EncodedColumn(feature, feature, "number", mean=float(numbers[0])), [], 0.0
    # Working in units of a power of two is exact, and no square overflows or vanishes.
    unit = 2.0 ** (math.frexp(np.abs(numbers).max())[1] - 1)
    numbers /= unit
    mean, spread = float(numbers.mean()), float(numbers.std())
    scale = max(spread * unit, math.ulp(0.0))
    column = EncodedColumn(feature, feature, "number", mean=mean * unit, scale=scale)
    return column, list(values), (numbers - mean) / spread


def _indicators(
    feature: str, kind: Literal["category", "tag"], levels: Mapping[int, Sequence[str]]
) -> list[_Entries]:
    holders: dict[str, list[int]] = {}
    for arm, own in levels.items():
        for level in own:
            holders.setdefault(level, []).append(arm)
        check_size(1, len(holders), field=f"arms.{arm}.features.{feature}")
    return [
        (EncodedColumn(f"{feature}={level}", feature, kind, level), holders[level], 1.0)
        for level in sorted(holders)
    ]


def check_size(arms: int, width: int, *, field: str) -> None:
    if width > MAX_FEATURES:
        raise InputError(
            f"the features encode to more than the limit of {MAX_FEATURES:,} columns "
            f"({width:,} at least); each distinct category and tag takes one",
            field=field,
        )
    if arms * width > MAX_CELLS:
        raise InputError(
            f"{arms:,} arms × {width:,} encoded features is over the limit of {MAX_CELLS:,}",
            field=field,
        )
