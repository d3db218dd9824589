"""Routes for load balancers and monitors."""

from flask import Response, current_app
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from backend.errors import Conflict, Unavailable
from backend.storage import schema
from backend.web.api.access import PUBLIC, READ, service
from backend.web.api.blueprint import Routes

blueprint = Routes("health", prefix="")


class Health(BaseModel):
    status: str


@blueprint.add("GET", "/healthz", PUBLIC)
def alive() -> Health:
    """Say that the process is up, with all its threads"""
    _require_threads()
    return Health(status="ok")


@blueprint.add("GET", "/readyz", PUBLIC)
def ready() -> Health:
    """Say that the database takes writes, with the right schema. Requests do not need Redis"""
    _require_threads()
    try:
        schema.require_current(service().database)
    except Conflict as error:
        raise Unavailable(error.detail) from error
    if not service().metrics.disk.takes_writes():
        raise Unavailable("The database takes no writes. Its disk may be full.")
    return Health(status="ok")


@blueprint.add("GET", "/metrics", READ, raw_answer="text/plain")
def metrics() -> Response:
    """Read the Prometheus metrics"""
    return Response(generate_latest(service().metrics.registry), content_type=CONTENT_TYPE_LATEST)


def _require_threads() -> None:
    for name, is_alive in current_app.extensions["threads"].items():
        if not is_alive():
            raise Unavailable(f"The {name} thread has died. Restart this process.")
