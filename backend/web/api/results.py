"""Routes that read what an experiment has learned."""

from flask import Response

from backend.results import arms, effects, events, export, phases, report, state
from backend.results.schemas import (
    Arm,
    Effects,
    Event,
    ExportQuery,
    Report,
    SegmentPageQuery,
    SegmentQuery,
    State,
    StateQuery,
)
from backend.schemas.base import Page
from backend.web.api.access import READ, service
from backend.web.api.blueprint import Routes
from backend.web.api.experiments import named

blueprint = Routes("results")


@blueprint.add("GET", "/experiments/<experiment>/arms", READ)
def list_arms(experiment: str, query: SegmentPageQuery) -> Page[Arm]:
    """List the arms, with their estimates and evidence"""
    return arms.list_arms(service(), named(experiment, query), query)


@blueprint.add("GET", "/experiments/<experiment>/report", READ)
def get_report(experiment: str, query: SegmentQuery) -> Report:
    """Read what to ship, its lift and its guardrails, in plain words"""
    return report.get_report(service(), named(experiment, query))


@blueprint.add("GET", "/experiments/<experiment>/effects", READ)
def get_effects(experiment: str, query: SegmentQuery) -> Effects:
    """Read what each feature or level of a factor is worth"""
    return effects.get_effects(service(), named(experiment, query))


@blueprint.add("GET", "/experiments/<experiment>/state", READ)
def get_state(experiment: str, query: StateQuery) -> State:
    """Read A, b, theta and the active arms"""
    return state.get_state(service(), named(experiment, query), query.phase)


@blueprint.add("GET", "/experiments/<experiment>/phases", READ)
def list_phases(experiment: str, query: phases.PhasesQuery) -> Page[phases.ListedPhase]:
    """List the phases: allocation, tally and discarded arms"""
    return phases.list_phases(service(), named(experiment, query), query)


@blueprint.add("GET", "/experiments/<experiment>/events", READ)
def list_events(experiment: str, query: SegmentPageQuery) -> Page[Event]:
    """List what happened to an experiment, oldest first"""
    return events.list_events(service(), named(experiment, query), query)


@blueprint.add("GET", "/experiments/<experiment>/export.csv", READ, raw_answer="text/csv")
def export_suggestions(experiment: str, query: ExportQuery) -> Response:
    """Export every suggestion with its reward"""
    slug, pages = export.export_csv(service(), named(experiment, query), query.since)
    response = Response(pages, mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{slug}.csv")
    return response
