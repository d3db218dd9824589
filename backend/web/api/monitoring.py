"""Counts and logs every request, by its route's pattern: a real path can hold users' text."""

import logging
import time
from functools import cache

from flask import Flask, Response, request
from prometheus_client import Counter, Histogram

from backend.metrics import Metrics

logger = logging.getLogger(__name__)

_STARTED = "linbai.started"


def register_monitoring(app: Flask, metrics: Metrics) -> None:
    @cache
    def meters(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return metrics.requests.labels(method, route, status), metrics.request_seconds.labels(route)

    @app.before_request
    def start() -> None:
        request.environ[_STARTED] = time.perf_counter()

    @app.after_request
    def finish(response: Response) -> Response:
        seconds, status = time.perf_counter() - request.environ[_STARTED], response.status_code
        rule = request.url_rule
        method, route = (request.method, rule.rule) if rule else ("", "unknown")
        count, duration = meters(method, route, status)
        count.inc()
        duration.observe(seconds)
        level = logging.WARNING if status >= 500 else logging.INFO
        if logger.isEnabledFor(level):
            fields = {"method": method, "route": route, "status": status}
            logger.log(level, "Request", extra=fields | {"seconds": round(seconds, 4)})
        return response
