"""Forms that are bound to the experiment which they showed, as it then was."""

from typing import Any

from flask import Response, request, url_for
from pydantic import BaseModel, Field

from backend.experiments.staleness import latest_event
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.web.api.access import service
from backend.web.dashboard.access import see_other
from backend.web.dashboard.forms import checked
from backend.web.dashboard.rendering import render_page
from backend.web.dashboard.verdict import verdict_of


class Binding(BaseModel):
    experiment_id: str
    seen: int | None = Field(default=None, ge=0, lt=2**31)  # the id of its latest event


def showing(reference: str) -> tuple[Experiment, Binding]:
    experiment_id, seen = latest_event(service(), reference)
    return get_experiment(service(), experiment_id), Binding(experiment_id=experiment_id, seen=seen)


def sent_binding(reference: str) -> Binding:
    """A slug can pass to another experiment, so it counts only for a form that names no id."""
    return checked(Binding, {"experiment_id": reference} | request.form.to_dict())


def question_page(
    template: str, experiment: Experiment, binding: Binding, is_stale: bool = False, **more: Any
) -> Response:
    context = {"experiment": experiment, "verdict": verdict_of(experiment), "binding": binding}
    return render_page(template, 409 if is_stale else 200, is_stale=is_stale, **context, **more)


def overtaken_page(experiment: Experiment) -> Response:
    """For a form that no longer applies."""
    verdict = verdict_of(experiment)
    return render_page("confirm/overtaken.html", 409, experiment=experiment, verdict=verdict)


def back_to(experiment: Experiment) -> Response:
    return see_other(url_for("dashboard.experiments.results", reference=experiment.slug))
