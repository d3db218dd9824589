"""Field types and limits that every request and answer shares."""

import json
from datetime import UTC, datetime
from typing import Annotated, Generic, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
)

from backend.errors import Invalid
from backend.limits import MAX_ID, MAX_MAGNITUDE, MAX_PAYLOAD_BYTES, MAX_TEXT

MAX_BATCH = 1_000
MAX_PAYLOAD_DEPTH = 32
MAX_INTEGER = 2**53 - 1  # the largest that every JSON parser holds exactly
LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC)


def _integer_as_digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _without_nul(value: str) -> str:
    if "\x00" in value:
        raise ValueError("must not contain the NUL character")
    return value


def _within_magnitude(value: float) -> float:
    if abs(value) > MAX_MAGNITUDE:
        raise ValueError(f"must be between -{MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}")
    return value


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _storable(value: JsonValue) -> JsonValue:
    try:
        encoded = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise ValueError("must not contain NaN or Infinity") from None
    if len(encoded) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"must be at most {MAX_PAYLOAD_BYTES:,} bytes of JSON")
    if _depth(value) > MAX_PAYLOAD_DEPTH:
        raise ValueError(f"must be nested at most {MAX_PAYLOAD_DEPTH} levels deep")
    return value


def _not_a_number(value: object) -> object:
    if not isinstance(value, str | datetime) or (isinstance(value, str) and ":" not in value):
        raise ValueError("must be an RFC 3339 time, such as 2030-01-31T12:00:00Z")
    return value


def _in_calendar(value: datetime) -> datetime:
    if not 0 <= value.timestamp() < LAST_TIME.timestamp():
        raise ValueError(f"must be between the years 1970 and {LAST_TIME.year}")
    return value


Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID),
    AfterValidator(_without_nul),
    BeforeValidator(_integer_as_digits, json_schema_input_type=str | int),
]
Label = Annotated[
    str, StringConstraints(min_length=1, max_length=MAX_TEXT), AfterValidator(_without_nul)
]
Number = Annotated[
    float, Field(strict=True, allow_inf_nan=False), AfterValidator(_within_magnitude)
]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_INTEGER)]
Payload = Annotated[JsonValue, AfterValidator(_storable)]
Time = Annotated[AwareDatetime, BeforeValidator(_not_a_number), AfterValidator(_in_calendar)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PageQuery(Input):
    limit: int = Field(default=100, ge=1, le=MAX_BATCH)
    cursor: int | None = Field(
        default=None, ge=0, lt=2**31, description="The `next_cursor` of the page before"
    )


Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None


def as_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, LAST_TIME.timestamp()), UTC)


def optional_time(seconds: float | None) -> datetime | None:
    return None if seconds is None else as_time(seconds)


def explain(error: ValidationError) -> list[Invalid]:
    """One error for each bad field, without echoing the input."""
    explained = []
    for item in error.errors(include_url=False, include_input=False, include_context=False)[:20]:
        field = ".".join(str(part)[:100] for part in item["loc"])
        unknown = item["type"] == "extra_forbidden"
        detail = "unknown field" if unknown else item["msg"].removeprefix("Value error, ")
        explained.append(Invalid(detail, field or None))
    return explained
