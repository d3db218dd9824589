"""Errors as pages."""

import logging
from http import HTTPStatus

from flask import Response, request
from werkzeug.exceptions import HTTPException, NotFound

from backend.errors import ServiceError
from backend.web.dashboard.rendering import render_page

logger = logging.getLogger(__name__)

_TITLES = {
    403: "That is not allowed",
    404: "There is nothing here",
    409: "That cannot be done now",
    413: "That is too large",
    422: "That was not understood",
    429: "Too many attempts",
    500: "Something went wrong",
    503: "Try again shortly",
}


def explain(error: Exception) -> Response:
    if isinstance(error, ServiceError):
        status, detail = error.status, str(error)
    elif isinstance(error, NotFound):
        status, detail = 404, "No page has this address."
    elif isinstance(error, HTTPException):
        status, detail = error.code or 500, error.description or error.name
    else:
        logger.error("A page failed", exc_info=error)
        status, detail = 500, "The server failed to answer. Its log has the error."
    title = _TITLES.get(status, HTTPStatus(status).phrase)
    return render_page("error.html", status, title=title, detail=detail, code=status)


def is_for_a_person(routing_error: HTTPException) -> bool:
    from_a_browser = "text/html" in request.headers.get("Accept", "")
    in_the_api = request.path.startswith("/api/")
    return routing_error.code in (404, 405) and from_a_browser and not in_the_api
