"""An experiment's segments side by side, and the choice of what one of them serves."""

from typing import Any

from flask import Blueprint, Response, request, url_for

from backend.errors import Conflict
from backend.experiments.changes import change_experiment
from backend.experiments.schemas import ExperimentChange
from backend.results.experiments import get_experiment
from backend.results.overview import get_side_by_side
from backend.results.overview.choices import get_choices
from backend.results.schemas import SegmentQuery
from backend.results.segments import in_segment
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.bound_forms import question_page, sent_binding, showing
from backend.web.dashboard.formats import Units
from backend.web.dashboard.forms import checked, read_query
from backend.web.dashboard.outlook import ending_of
from backend.web.dashboard.rendering import now
from backend.web.dashboard.verdict import can_reopen, verdict_of

pages = Blueprint("segments", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


def asked_segment(reference: str) -> str | int:
    """The segment in the page's address, or else the whole experiment."""
    return in_segment(service(), reference, read_query(SegmentQuery).segment)


def side_by_side(reference: str) -> dict[str, Any]:
    whole, parts = get_side_by_side(service(), reference)
    cards = [
        {
            "part": part,
            "board": board,
            "verdict": verdict_of(part),
            "ending": ending_of(part, now()),
            "units": Units.of(
                part.reward, board.front.arm.estimate if board.front else None, part.currency_of()
            ),
        }
        for part, board in parts
    ]
    return {
        "experiment": whole,
        "verdict": verdict_of(whole),
        "can_reopen": can_reopen(whole),
        "cards": cards,
    }


@pages.get("/serve")
def ask_to_serve(reference: str, is_stale: bool = False) -> Response:
    whole, binding = showing(reference)
    segment = asked_segment(whole.id)
    part, choices = get_experiment(service(), segment), get_choices(service(), segment)
    return question_page("segments/serve.html", part, binding, is_stale, choices=choices)


@pages.post("/serve")
def serve(reference: str) -> Response:
    sent = sent_binding(reference)
    chosen = request.form.get("default_arm_id") or None
    change = checked(ExperimentChange, {"default_arm_id": chosen})
    try:
        part = change_experiment(service(), asked_segment(sent.experiment_id), change, sent.seen)
    except Conflict:
        return ask_to_serve(sent.experiment_id, is_stale=True)
    results = "dashboard.experiments.results"
    return see_other(url_for(results, reference=part.slug, segment=part.segment))
