"""Editing an experiment or one of its arms, and reopening it."""

from typing import Any

from flask import Blueprint, Response, request, url_for

from backend.errors import ServiceError
from backend.experiments import reopening
from backend.experiments.changes import change_experiment
from backend.experiments.schemas import ExperimentChange, Limits
from backend.experiments.staleness import Stale
from backend.results.arms import get_arm
from backend.results.experiments import get_experiment
from backend.results.overview import get_leaderboard
from backend.results.overview.choices import get_choices
from backend.results.overview.leaderboard import LeaderboardQuery
from backend.web.api.access import service
from backend.web.dashboard import edit_form
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.bound_forms import (
    Binding,
    back_to,
    overtaken_page,
    question_page,
    sent_binding,
    showing,
)
from backend.web.dashboard.forms import REFUSALS, checked, read_query
from backend.web.dashboard.pages.actions import asked_arm
from backend.web.dashboard.rendering import now, render_page
from backend.web.dashboard.verdict import can_reopen, verdict_of

pages = Blueprint("editing", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


@pages.get("/edit")
def form(reference: str, refusal: ServiceError | None = None) -> Response:
    experiment, binding = showing(reference)
    if experiment.status == "draft":
        return see_other(url_for("dashboard.new.draft", reference=experiment.slug))
    choices, query = get_choices(service(), experiment.id), read_query(LeaderboardQuery)
    return _form_page(
        "edit/experiment.html",
        binding,
        edit_form.experiment_fields(experiment, choices.chosen),
        refusal,
        experiment=experiment,
        choices=choices,
        query=query,
        board=get_leaderboard(service(), experiment.id, query),
        can_reopen=can_reopen(experiment),
    )


@pages.post("/edit")
def save(reference: str) -> Response:
    sent = sent_binding(reference)
    experiment = get_experiment(service(), sent.experiment_id)
    try:
        change = checked(ExperimentChange, _read_edits())
        reason = edit_form.why_it_would_end(change, experiment, now())
        if reason and not experiment.result and "confirmed" not in request.form:
            return question_page("confirm/limits.html", experiment, sent, reason=reason)
        if edit_form.would_forget(change, experiment, now()) and "confirmed" not in request.form:
            return question_page("confirm/retention.html", experiment, sent)
        return back_to(change_experiment(service(), experiment.id, change, sent.seen))
    except REFUSALS as refusal:
        return form(experiment.id, refusal)


@pages.get("/edit/arm")
def arm_form(reference: str, refusal: ServiceError | None = None) -> Response:
    experiment, binding = showing(reference)
    arm, name = get_arm(service(), experiment.id, asked_arm())
    fields = edit_form.arm_fields(arm)
    return _form_page(
        "edit/arm.html", binding, fields, refusal, experiment=experiment, arm=arm, name=name
    )


@pages.post("/edit/arm")
def save_arm(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        change = checked(ExperimentChange, {"arms": [_read_edits() | {"id": asked_arm()}]})
        experiment = change_experiment(service(), sent.experiment_id, change, sent.seen)
    except REFUSALS as refusal:
        return arm_form(sent.experiment_id, refusal)
    query = read_query(LeaderboardQuery).model_dump(exclude_defaults=True)
    listing = "dashboard.experiments.results" if experiment.status == "draft" else ".form"
    return see_other(url_for(listing, reference=experiment.slug, _anchor="arms", **query))


@pages.get("/reopen")
def ask_to_reopen(reference: str, refusal: ServiceError | None = None) -> Response:
    experiment, binding = showing(reference)
    if not can_reopen(experiment):
        return overtaken_page(experiment) if refusal else back_to(experiment)
    fields, verdict = edit_form.limit_fields(experiment), verdict_of(experiment)
    return _form_page(
        "edit/reopen.html", binding, fields, refusal, experiment=experiment, verdict=verdict
    )


@pages.post("/reopen")
def reopen(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        limits = checked(Limits, _read_edits())
        return back_to(reopening.reopen(service(), sent.experiment_id, limits, sent.seen))
    except Stale as stale:
        experiment = get_experiment(service(), sent.experiment_id)
        has_limits = all(getattr(experiment, name) == new for name, new in _read_edits().items())
        if experiment.result is None and has_limits:
            return back_to(experiment)  # a double click
        return ask_to_reopen(experiment.id, stale)
    except REFUSALS as refusal:
        return ask_to_reopen(sent.experiment_id, refusal)


def _read_edits() -> dict[str, Any]:
    return edit_form.read_edits(edit_form.edits_in(request.form))


def _form_page(
    template: str,
    binding: Binding,
    current: dict[str, str],
    refusal: ServiceError | None,
    **context: Any,
) -> Response:
    """The current values, under any edits that were refused."""
    edits, is_stale = edit_form.edits_in(request.form), isinstance(refusal, Stale)
    errors = edit_form.errors_by_field(refusal) if refusal and not is_stale else {}
    shown = current
    if is_stale:
        moved = [name for name in edits if current.get(name) != request.form[f"was_{name}"]]
        errors = {name: edit_form.changed_by_another(name, current.get(name)) for name in moved}
    elif refusal:
        # The person has not been told of changes since, so the edits stay bound to what they saw.
        binding = sent_binding(binding.experiment_id)
        shown = current | {name: request.form[f"was_{name}"] for name in edits}
    return render_page(
        template,
        refusal.status if refusal else 200,
        binding=binding,
        is_stale=is_stale,
        shown=shown,
        values=current | edits,
        errors=errors,
        refusal=refusal if errors.keys() - current.keys() else None,
        **context,
    )
