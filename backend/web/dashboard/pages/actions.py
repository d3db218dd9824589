"""Steering an experiment. What ends or removes something has a page that asks first."""

from collections.abc import Callable

from flask import Blueprint, Response, jsonify, request, url_for

from backend.errors import Conflict, NotFound
from backend.experiments import deletion, lifecycle, withdrawals
from backend.experiments.schemas import StopRequest, WithdrawalRequest
from backend.experiments.staleness import Stale
from backend.results.arms import get_arm
from backend.results.experiments import get_experiment
from backend.results.overview.choices import Choices, get_choices
from backend.results.overview.leaderboard import LeaderboardQuery
from backend.results.schemas import Experiment
from backend.service import Service
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.bound_forms import (
    back_to,
    overtaken_page,
    question_page,
    sent_binding,
    showing,
)
from backend.web.dashboard.forms import checked, read_query

pages = Blueprint("actions", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


@pages.post("/pause")
def pause(reference: str) -> Response:
    return _switch(lifecycle.pause, reference)


@pages.post("/resume")
def resume(reference: str) -> Response:
    return _switch(lifecycle.resume, reference)


@pages.get("/choices")
def find_choices(reference: str) -> Response:
    search = read_query(LeaderboardQuery).search
    return jsonify(list(get_choices(service(), reference, search).names))


@pages.get("/stop")
def ask_to_stop(reference: str, is_stale: bool = False) -> Response:
    experiment, binding = showing(reference)
    if experiment.result or experiment.status == "draft":
        return back_to(experiment)
    choices = get_choices(service(), experiment.id)
    offered = _served_after_stop(experiment, choices)
    return question_page(
        "confirm/stop.html", experiment, binding, is_stale, choices=choices, offered=offered
    )


@pages.post("/stop")
def stop(reference: str) -> Response:
    sent = sent_binding(reference)
    chosen = checked(StopRequest, {"serve_arm_id": request.form.get("serve_arm_id") or None})
    try:
        return back_to(
            lifecycle.stop(service(), sent.experiment_id, chosen.serve_arm_id, sent.seen)
        )
    except Conflict:
        experiment = get_experiment(service(), sent.experiment_id)
    if experiment.result is None:
        return ask_to_stop(experiment.id, is_stale=True)
    is_served = chosen.serve_arm_id in (None, experiment.default_arm_id)
    is_done = experiment.closed_reason == "stopped" and is_served
    return back_to(experiment) if is_done else overtaken_page(experiment)


@pages.get("/withdraw")
def ask_to_withdraw(reference: str, is_stale: bool = False) -> Response:
    experiment, binding = showing(reference)
    arm, name = get_arm(service(), experiment.id, asked_arm())
    if experiment.status == "draft":
        page = url_for("dashboard.launch.ask_to_remove", reference=experiment.slug, arm=arm.id)
        return see_other(page)
    if arm.status == "withdrawn":
        return back_to(experiment)
    choices = get_choices(service(), experiment.id)
    others = [other for arm_id, other in choices.names.items() if arm_id != arm.id]
    return question_page(
        "confirm/withdraw.html", experiment, binding, is_stale, arm=arm, name=name, others=others
    )


@pages.post("/withdraw")
def withdraw(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        return back_to(withdrawals.withdraw(service(), sent.experiment_id, asked_arm(), sent.seen))
    except Stale:
        return ask_to_withdraw(sent.experiment_id, is_stale=True)


@pages.get("/delete")
def ask_to_delete(reference: str, is_stale: bool = False) -> Response:
    return question_page("confirm/delete.html", *showing(reference), is_stale)


@pages.post("/delete")
def delete(reference: str) -> Response:
    sent = sent_binding(reference)
    try:
        deletion.delete_experiment(service(), sent.experiment_id, sent.seen)
    except Stale:
        return ask_to_delete(sent.experiment_id, is_stale=True)
    except NotFound:
        if _exists(reference):
            detail = "That experiment was already deleted. Another now has its slug, and was kept."
            raise Conflict(detail) from None
    return see_other(url_for("dashboard.experiments.index"))


def asked_arm() -> str:
    return checked(WithdrawalRequest, {"arm_id": request.args.get("arm")}).arm_id


def _switch(action: Callable[[Service, str], Experiment], reference: str) -> Response:
    try:
        return back_to(action(service(), reference))
    except Conflict:
        return overtaken_page(get_experiment(service(), reference))


def _served_after_stop(experiment: Experiment, choices: Choices) -> str:
    """What the settings would have served."""
    control = experiment.control_arm_id if experiment.serve_after == "control" else None
    advised = experiment.recommendation and experiment.recommendation.arm_id
    wanted = (arm for arm in (choices.chosen, control, advised) if arm and arm in choices.names)
    return next(wanted, experiment.default_arm_id)


def _exists(reference: str) -> bool:
    try:
        get_experiment(service(), reference)
    except NotFound:
        return False
    return True
