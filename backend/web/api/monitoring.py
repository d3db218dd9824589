"""Counts and logs every request, by its route's pattern: a real path can hold users' text."""

import logging
import time
from collections.abc import Iterable
from functools import cache
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, request
from prometheus_client import Counter, Histogram

from backend.metrics import Metrics

logger = logging.getLogger(__name__)

_STARTED = "linbai.started"


def register_monitoring(app: Flask, metrics: Metrics) -> None:
    @cache
    def meters(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return metrics.requests.labels(method, route, status), metrics.request_seconds.labels(route)

    inner = app.wsgi_app

    def start(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ[_STARTED] = time.perf_counter()
        return inner(environ, start_response)

    app.wsgi_app = start  # type: ignore[method-assign]

    @app.after_request
    def finish(response: Response) -> Response:
        environ, rule, status = request.environ, request.url_rule, response.status_code
        seconds = time.perf_counter() - environ[_STARTED]
        method, route = (environ["REQUEST_METHOD"], rule.rule) if rule else ("", "unknown")
        count, duration = meters(method, route, status)
        count.inc()
        duration.observe(seconds)
        level = logging.WARNING if status >= 500 else logging.INFO
        if logger.isEnabledFor(level):
            fields = {"method": method, "route": route, "status": status}
            logger.log(level, "Request", extra=fields | {"seconds": round(seconds, 4)})
        return response
