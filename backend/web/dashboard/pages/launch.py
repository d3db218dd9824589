"""Starting a draft, and taking an arm out of one."""

from flask import Blueprint, Response

from backend.errors import ServiceError
from backend.experiments import drafts
from backend.experiments.draft_edits import remove_arm
from backend.experiments.staleness import Stale
from backend.results.experiments import get_experiment
from backend.results.overview.choices import get_choices
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin
from backend.web.dashboard.bound_forms import back_to, sent_binding, showing
from backend.web.dashboard.forms import REFUSALS
from backend.web.dashboard.pages.actions import asked_arm
from backend.web.dashboard.rendering import render_page

pages = Blueprint("launch", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


@pages.get("/start")
def ask_to_start(reference: str, refusal: ServiceError | None = None) -> Response:
    return _ask("confirm/start.html", reference, refusal)


@pages.post("/start")
def start(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        return back_to(drafts.start(service(), sent.experiment_id, sent.seen))
    except REFUSALS as refusal:
        return ask_to_start(sent.experiment_id, refusal)


@pages.get("/remove")
def ask_to_remove(reference: str, refusal: ServiceError | None = None) -> Response:
    if (name := get_choices(service(), reference).names.get(asked_arm())) is None:
        return back_to(get_experiment(service(), reference))  # as after a double click
    return _ask("confirm/remove.html", reference, refusal, name=name)


@pages.post("/remove")
def remove(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        return back_to(remove_arm(service(), sent.experiment_id, asked_arm(), sent.seen))
    except drafts.Started:
        raise
    except REFUSALS as refusal:
        return ask_to_remove(sent.experiment_id, refusal)


def _ask(template: str, reference: str, refusal: ServiceError | None, **more: object) -> Response:
    experiment, binding = showing(reference)
    if experiment.status != "draft":
        return back_to(experiment)
    is_stale = isinstance(refusal, Stale)
    return render_page(
        template,
        refusal.status if refusal else 200,
        experiment=experiment,
        binding=binding,
        is_stale=is_stale,
        refusal=None if is_stale else refusal,
        **more,
    )
