"""Refuses a JSON body that holds too much, before any of it is built."""

import json
from contextlib import suppress
from functools import cache

from pydantic import BaseModel

from backend.catalog import MAX_CATALOG_BYTES
from backend.catalog.outline import Member, outline_of
from backend.errors import Invalid
from backend.experiments.schemas import NewExperiment
from backend.limits import MAX_PAYLOAD_BYTES, MAX_PRIORS
from linbai.encoding import check_size
from linbai.errors import InputError
from linbai.limits import MAX_ARMS, MAX_FEATURES

_QUICKLY_PARSED = 2**18  # bytes
# For the largest body. A route with a smaller one has them in proportion.
_MAX_VALUES, _MAX_CONTAINERS = 2_400_000, 480_000
_MAX_FIELDS = 1_000  # each unknown one is an error of its own
_MAX_ARM_VALUES = 20_000  # twice what the fullest arm has
_MAX_LEVELS = MAX_ARMS + 100


def require_buildable(data: bytes, model: type[BaseModel], max_bytes: int) -> None:
    if len(data) <= _QUICKLY_PARSED:
        return
    outline = outline_of(data)
    most_values, most_containers = (
        most * max_bytes // MAX_CATALOG_BYTES for most in (_MAX_VALUES, _MAX_CONTAINERS)
    )
    for member in outline.members:
        if member.key not in model.model_fields:
            continue
        if member.items > (most := _most_items(model).get(member.key, MAX_PRIORS)):
            raise Invalid(f"has {member.items:,} items, over the limit of {most:,}", member.key)
        if member.key == "factors" and member.values > _MAX_LEVELS:
            levels = member.values - member.items
            detail = f"has {levels:,} levels, which make more than the limit of {MAX_ARMS:,} arms"
            raise Invalid(detail, member.key)
        # Later arms may bring features that their experiment leaves out.
        if member.key == "arms" and (model is NewExperiment or outline.values > most_values):
            _require_room_for_features(data, member)
        values, index = member.largest
        if member.key == "arms" and values > _MAX_ARM_VALUES:
            detail = (
                f"has {values:,} values. An arm may have {MAX_FEATURES:,} features, and a payload "
                f"of {MAX_PAYLOAD_BYTES:,} bytes"
            )
            raise Invalid(detail, f"arms.{index}")
    for count, most, what in (
        (outline.items, _MAX_FIELDS, "outermost fields or items"),
        (outline.values, most_values, "JSON values"),
        (outline.containers, most_containers, "JSON lists and objects"),
    ):
        if count > most:
            raise Invalid(f"The body has {count:,} {what}, over this route's limit of {most:,}.")


@cache
def _most_items(model: type[BaseModel]) -> dict[str, int]:
    return {
        name: kind[limit]
        for name, schema in model.model_json_schema()["properties"].items()
        for kind in schema.get("anyOf", [schema])
        for limit in ("maxItems", "maxProperties")
        if limit in kind
    }


def _require_room_for_features(data: bytes, arms: Member) -> None:
    """Every arm has a column for each feature of the first."""
    first, width = data[arms.start + 1 : arms.first_item_end or arms.start], 0
    if len(first) <= _QUICKLY_PARSED:
        with suppress(ValueError, RecursionError):  # the parser will say what is wrong
            match json.loads(first):
                case {"features": list(vector)}:
                    width = len(vector)
                case {"features": dict(named)}:
                    width = sum(value not in (None, []) for value in named.values())
    try:
        check_size(arms.items, width, field="arms.0.features")
    except InputError as error:
        raise Invalid(str(error), error.field) from error
