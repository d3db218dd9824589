"""Routes for load balancers and monitors."""

from pydantic import BaseModel

from backend.api.access import PUBLIC
from backend.api.blueprint import Routes

blueprint = Routes("health", prefix="")


class Health(BaseModel):
    status: str


@blueprint.add("GET", "/healthz", PUBLIC)
def alive() -> Health:
    """Say that the process is up"""
    return Health(status="ok")
