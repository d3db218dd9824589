"""Webhook sources, which bring rewards in."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, Response, request, url_for

from backend.errors import Invalid, NotFound, ServiceError
from backend.results.experiments import get_experiment, list_experiments
from backend.results.schemas import ExperimentQuery
from backend.schemas.base import PageQuery
from backend.sources import management as sources
from backend.sources.delivery_log import list_deliveries
from backend.sources.index import list_all_sources
from backend.sources.mapping import parse_event
from backend.sources.schemas import (
    DeliveryQuery,
    FieldMapping,
    MappingTrial,
    NewSource,
    SourceChange,
    SourceRotation,
    SourceWithSecret,
    TrialResult,
)
from backend.sources.senders import SCHEMES
from backend.sources.trial import try_mapping
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other, server_url
from backend.web.dashboard.forms import (
    REFUSALS,
    checked,
    form_page,
    read_form,
    read_query,
    submission,
)
from backend.web.dashboard.live import live_page
from backend.web.dashboard.rendering import render_page

pages = Blueprint("sources", __name__, url_prefix="/integrations")
pages.before_request(require_admin)

_ONE = "/sources/<reference>/<source_id>"
_LOGGED = 25


@pages.get("")
def index(error: ServiceError | None = None) -> Response:
    offered = list_experiments(service(), ExperimentQuery(limit=200)).items
    wanted = request.args.get("experiment")
    if wanted and all(wanted not in (experiment.id, experiment.slug) for experiment in offered):
        offered.append(get_experiment(service(), wanted))
    page = list_all_sources(service(), read_query(PageQuery))
    return form_page("integrations/sources.html", error, page=page, experiments=offered)


@pages.post("")
def create() -> Response:
    reference = request.form.get("experiment", "")
    try:
        new = read_form(NewSource)
        source = sources.create_source(service(), reference, new, server_url(), submission())
    except REFUSALS as error:
        return index(error)
    return _after_new_secret(reference, source, is_theirs=SCHEMES[source.scheme].chooses_secret)


@pages.get(_ONE)
def show(reference: str, source_id: str) -> Response:
    query = read_query(DeliveryQuery).model_copy(update={"limit": _LOGGED})

    def load() -> dict[str, Any]:
        log = list_deliveries(service(), reference, source_id, query)
        return _about(reference, source_id) | {"log": log, "query": query}

    return live_page("integrations/source.html", "integrations/source_live.html", load)


@pages.get(f"{_ONE}/mapping")
def ask_for_mapping(
    reference: str,
    source_id: str,
    error: ServiceError | None = None,
    tried: TrialResult | None = None,
) -> Response:
    about = _about(reference, source_id)
    return form_page("integrations/mapping.html", error, tried=tried, **about)


@pages.post(f"{_ONE}/mapping")
def change_mapping(reference: str, source_id: str) -> Response:
    mapping = {
        name: request.form.get(name, "").strip() or None for name in FieldMapping.model_fields
    }
    typed = {"mapping": mapping, "count_trials": "skip_trials" not in request.form}
    try:
        if "try" in request.form:
            trial = checked(MappingTrial, typed | {"event": _pasted_event()})
            tried = try_mapping(service(), reference, source_id, trial)
            return ask_for_mapping(reference, source_id, tried=tried)
        change = checked(
            SourceChange, {"reset_mapping": True} if "reset" in request.form else typed
        )
        sources.change_source(service(), reference, source_id, change, server_url())
    except REFUSALS as error:
        return ask_for_mapping(reference, source_id, error)
    return see_other(url_for(".show", reference=reference, source_id=source_id))


def _pasted_event() -> dict[str, Any]:
    if not (text := request.form.get("event", "").strip()):
        raise Invalid("Paste an event to try.")
    return parse_event(text.encode())


@pages.get(f"{_ONE}/secret")
def ask_to_rotate(reference: str, source_id: str, error: ServiceError | None = None) -> Response:
    about = _about(reference, source_id)
    is_theirs = SCHEMES[about["source"].scheme].chooses_secret
    return form_page("confirm/rotate_source.html", error, is_theirs=is_theirs, **about)


@pages.post(f"{_ONE}/secret")
def rotate(reference: str, source_id: str) -> Response:
    at_once = {"overlap_seconds": 0} if "at_once" in request.form else {}
    try:
        rotation = read_form(SourceRotation, **at_once)
        scheme = sources.get_source(service(), reference, source_id, server_url()).scheme
        if SCHEMES[scheme].chooses_secret and rotation.secret is None:
            raise Invalid("paste the sender's signing secret", "secret")
        source = sources.rotate_source(
            service(), reference, source_id, rotation, server_url(), submission()
        )
    except REFUSALS as error:
        return ask_to_rotate(reference, source_id, error)
    return _after_new_secret(reference, source, is_theirs=rotation.secret is not None)


@pages.post(f"{_ONE}/secret/undo")
def undo_rotation(reference: str, source_id: str) -> Response:
    sources.undo_rotation(service(), reference, source_id, server_url(), submission())
    return see_other(url_for(".show", reference=reference, source_id=source_id))


@pages.get(f"{_ONE}/delete")
def ask_to_delete(reference: str, source_id: str) -> Response:
    return render_page("confirm/delete_source.html", **_about(reference, source_id))


@pages.post(f"{_ONE}/delete")
def delete(reference: str, source_id: str) -> Response:
    with suppress(NotFound):  # a second click
        sources.delete_source(service(), reference, source_id)
    return see_other(url_for(".index"))


def _after_new_secret(reference: str, source: SourceWithSecret, is_theirs: bool) -> Response:
    path = url_for(".show", reference=reference, source_id=source.id)
    if is_theirs:
        return see_other(path)
    return render_page("integrations/secret.html", kind="source", secret=source.secret, next=path)


def _about(reference: str, source_id: str) -> dict[str, Any]:
    return {
        "source": sources.get_source(service(), reference, source_id, server_url()),
        "experiment": get_experiment(service(), reference),
    }
