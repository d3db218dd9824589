"""Reads a request's body, query and headers, within limits."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from backend.errors import Invalid, ServiceError, TooLarge
from backend.web.api.body_size import require_buildable
from backend.web.api.problems import BadFields

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 2 * 2**20
MAX_IDEMPOTENCY_KEY = 255


def read_body(limit: int = MAX_BODY_BYTES) -> bytes:
    if (request.content_length or 0) <= limit:
        # One byte more shows whether a body that declared no length runs past the limit.
        request.max_content_length = limit + 1
        if len(data := request.get_data()) <= limit:
            return data
    raise TooLarge(f"The body is over this route's limit of {limit:,} bytes.")


def parse_body(model: type[Model], limit: int) -> Model:
    data = read_body(limit).strip() or b"{}"
    require_buildable(data, model, limit)
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        if error.error_count() == 1:
            (first,) = error.errors(include_url=False, include_input=False)
            if first["type"] == "json_invalid":
                raise ServiceError(first["msg"]) from None
        raise BadFields(error) from None


def parse_query(model: type[Model]) -> Model:
    try:
        return model.model_validate(request.args.to_dict() if request.query_string else {})
    except ValidationError as error:
        raise BadFields(error) from None


def idempotency_key() -> str | None:
    key: str | None = request.environ.get("HTTP_IDEMPOTENCY_KEY") or None
    if key and not (len(key) <= MAX_IDEMPOTENCY_KEY and key.isascii() and key.isprintable()):
        detail = f"must be at most {MAX_IDEMPOTENCY_KEY} printable ASCII characters"
        raise Invalid(detail, "Idempotency-Key")
    return key
