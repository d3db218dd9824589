"""Routes for sources, and the one that their senders post to."""

from flask import request
from pydantic import ConfigDict

from backend.errors import Unauthorized
from backend.schemas.base import Page, PageQuery
from backend.sources import deliveries, delivery_log, signatures, trial
from backend.sources import management as sources
from backend.sources.schemas import (
    Delivery,
    DeliveryQuery,
    DeliveryResult,
    MappingTrial,
    NewSource,
    Source,
    SourceChange,
    SourceRotation,
    SourceWithSecret,
    TrialResult,
)
from backend.traffic.schemas import WaitQuery
from backend.web.api.access import ADMIN, PUBLIC, READ, service
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import read_body
from backend.web.api.throttle import throttle

blueprint = Routes("sources")

_ALL = "/experiments/<experiment>/sources"
_ONE = f"{_ALL}/<source_id>"


class SenderQuery(WaitQuery):
    model_config = ConfigDict(extra="ignore")  # a sender may add parameters of its own


@blueprint.add("POST", _ALL, ADMIN, status=201)
def create_source(experiment: str, body: NewSource) -> SourceWithSecret:
    """Create a URL that takes signed rewards; its secret is shown once"""
    return sources.create_source(service(), experiment, body, request.url_root)


@blueprint.add("GET", _ALL, READ)
def list_sources(experiment: str, query: PageQuery) -> Page[Source]:
    """List an experiment's sources"""
    return sources.list_sources(service(), experiment, query, request.url_root)


@blueprint.add("GET", _ONE, READ)
def get_source(experiment: str, source_id: str) -> Source:
    """Read a source"""
    return sources.get_source(service(), experiment, source_id, request.url_root)


@blueprint.add("PATCH", _ONE, ADMIN)
def change_source(experiment: str, source_id: str, body: SourceChange) -> Source:
    """Change parts of a source's mapping, or whether it counts trials"""
    return sources.change_source(service(), experiment, source_id, body, request.url_root)


@blueprint.add("DELETE", _ONE, ADMIN)
def delete_source(experiment: str, source_id: str) -> None:
    """Delete a source and its log; its rewards stay"""
    sources.delete_source(service(), experiment, source_id)


@blueprint.add("POST", f"{_ONE}/rotate", ADMIN)
def rotate_source(experiment: str, source_id: str, body: SourceRotation) -> SourceWithSecret:
    """Give a source a new secret"""
    return sources.rotate_source(service(), experiment, source_id, body, request.url_root)


@blueprint.add("POST", f"{_ONE}/rotate/undo", ADMIN)
def undo_source_rotation(experiment: str, source_id: str) -> Source:
    """Go back to the source's secret before this one"""
    return sources.undo_rotation(service(), experiment, source_id, request.url_root)


@blueprint.add("POST", f"{_ONE}/try", ADMIN)
def try_source(experiment: str, source_id: str, body: MappingTrial) -> TrialResult:
    """Show how an event would be read; nothing is stored"""
    return trial.try_mapping(service(), experiment, source_id, body)


@blueprint.add("GET", f"{_ONE}/deliveries", READ)
def list_source_deliveries(experiment: str, source_id: str, query: DeliveryQuery) -> Page[Delivery]:
    """List what became of recent events, newest first"""
    return delivery_log.list_deliveries(service(), experiment, source_id, query)


@blueprint.add("POST", "/webhooks/<source_id>", PUBLIC, status=202, raw_body="application/json")
def receive_webhook(source_id: str, query: SenderQuery) -> DeliveryResult:
    """Take an event, with its source's signature in place of a key"""
    headers = {name.lower(): value for name, value in request.headers}
    try:
        return deliveries.receive(service(), source_id, headers, read_body(), wait=query.wait)
    except Unauthorized as error:
        throttle().count_bad_signature(source_id)
        signatures.record_failure(service(), source_id, error)
        raise
