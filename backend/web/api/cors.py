"""Lets pages on a public key's origins call the routes that take such a key."""

from flask import Response, after_this_request, request

from backend.access.origins import is_allowed
from backend.service import Service


def is_known_origin(service: Service) -> bool:
    """Whether any public key has the request's origin."""
    return bool(request.origin) and is_allowed(str(request.origin), service.keys.public_origins())


def share_answer() -> None:
    """Lets the page that sent this request read the answer, be it an error."""

    @after_this_request
    def allow(response: Response) -> Response:
        response.access_control_allow_origin = request.origin
        response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        response.headers["Vary"] = "Origin"
        return response


def preflight(service: Service) -> Response:
    """It carries no key, so the request that follows is checked against its own key's origins."""
    response = Response(status=204, headers={"Allow": "OPTIONS, POST", "Vary": "Origin"})
    if is_known_origin(service):
        share_answer()
        response.headers["Access-Control-Allow-Methods"] = "POST"
        response.access_control_allow_headers = request.access_control_request_headers
        response.access_control_max_age = 7200  # the most that Chromium keeps
    return response
