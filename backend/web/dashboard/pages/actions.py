"""Steering an experiment. What cannot be undone has a page that asks first."""

from flask import Blueprint, Response, request, url_for

from backend.experiments import deletion, lifecycle, withdrawals
from backend.experiments.schemas import StopRequest, WithdrawalRequest
from backend.results.arms import get_arm_label
from backend.results.experiments import get_experiment
from backend.results.overview import get_overview
from backend.results.overview.leaderboard import LeaderboardQuery
from backend.results.schemas import Experiment
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.forms import checked
from backend.web.dashboard.rendering import render_page

pages = Blueprint("actions", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


@pages.post("/pause")
def pause(reference: str) -> Response:
    return _back_to(lifecycle.pause(service(), reference))


@pages.post("/resume")
def resume(reference: str) -> Response:
    return _back_to(lifecycle.resume(service(), reference))


@pages.get("/stop")
def ask_to_stop(reference: str) -> Response:
    overview = get_overview(service(), reference, LeaderboardQuery())
    if overview.experiment.status == "closed":
        return _back_to(overview.experiment)
    board = overview.leaderboard
    offered = {placed.position: placed for placed in (board.fallback, *board.rows)}
    choices = [placed.arm for placed in offered.values() if placed.arm.status != "withdrawn"]
    return render_page("confirm/stop.html", experiment=overview.experiment, choices=choices)


@pages.post("/stop")
def stop(reference: str) -> Response:
    chosen = checked(StopRequest, {"serve_arm_id": request.form.get("serve_arm_id") or None})
    return _back_to(lifecycle.stop(service(), reference, chosen.serve_arm_id))


@pages.get("/withdraw")
def ask_to_withdraw(reference: str) -> Response:
    experiment, arm_id = get_experiment(service(), reference), _arm_id()
    name, status = get_arm_label(service(), reference, arm_id)
    if status == "withdrawn":
        return _back_to(experiment)
    arm = {"id": arm_id, "name": name, "status": status}
    return render_page("confirm/withdraw.html", experiment=experiment, arm=arm)


@pages.post("/withdraw")
def withdraw(reference: str) -> Response:
    return _back_to(withdrawals.withdraw(service(), reference, _arm_id()))


@pages.get("/delete")
def ask_to_delete(reference: str) -> Response:
    return render_page("confirm/delete.html", experiment=get_experiment(service(), reference))


@pages.post("/delete")
def delete(reference: str) -> Response:
    deletion.delete_experiment(service(), reference)
    return see_other(url_for("dashboard.experiments.index"))


def _arm_id() -> str:
    return checked(WithdrawalRequest, {"arm_id": request.args.get("arm")}).arm_id


def _back_to(experiment: Experiment) -> Response:
    return see_other(url_for("dashboard.experiments.results", reference=experiment.slug))
