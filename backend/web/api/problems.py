"""Errors as RFC 9457 problems."""

import logging
from collections.abc import Sequence
from http import HTTPStatus

from flask import Flask, Response
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException

from backend.errors import ServiceError, Unavailable
from backend.schemas.base import explain

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_OUTAGE_LOG_RATE = parse("1/5 seconds")
_RETRY_AFTER_SECONDS = {429: 60, 503: 1}


class FieldError(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class BadFields(ServiceError):
    status = 422

    def __init__(self, error: ValidationError) -> None:
        self.causes = explain(error)
        super().__init__("; ".join(map(str, self.causes)))


def problem(status: int, detail: str, causes: Sequence[ServiceError] = ()) -> Response:
    errors = [FieldError(field=cause.field, detail=cause.detail) for cause in causes if cause.field]
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    response = Response(body.model_dump_json(), status, mimetype=MEDIA_TYPE)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status in _RETRY_AFTER_SECONDS:
        response.headers["Retry-After"] = str(_RETRY_AFTER_SECONDS[status])
    return response


def register_problems(app: Flask) -> None:
    outages = FixedWindowRateLimiter(MemoryStorage())

    @app.errorhandler(ServiceError)
    def refused(error: ServiceError) -> Response:
        if isinstance(error, Unavailable) and outages.hit(_OUTAGE_LOG_RATE):
            logger.error("Requests are being refused", exc_info=error.__cause__ or error)
        causes = error.causes if isinstance(error, BadFields) else [error]
        return problem(error.status, str(error), causes)

    @app.errorhandler(HTTPException)
    def unrouted(error: HTTPException) -> Response:
        response = problem(error.code or 500, error.description or error.name)
        response.headers.extend(item for item in error.get_headers() if item[0] != "Content-Type")
        return response

    @app.errorhandler(Exception)
    def failed(error: Exception) -> Response:
        logger.error("A request failed", exc_info=error)
        return problem(500, "The server failed to answer. Its log has the error.")
