"""The list of experiments, and what is shown of one."""

from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from flask import Blueprint, Response, request
from pydantic import BaseModel, Field

from backend.errors import Invalid
from backend.experiments.drafts import draft_id
from backend.results.experiments import get_experiment, list_experiments
from backend.results.export import export_csv
from backend.results.overview import Overview, get_leaderboard, get_overview
from backend.results.overview.leaderboard import LeaderboardQuery
from backend.results.report import read_with_reports
from backend.results.schemas import Experiment, ExperimentQuery
from backend.results.segments import has_segments
from backend.results.state import get_state
from backend.web.api.access import service
from backend.web.dashboard.charts import estimates, progress
from backend.web.dashboard.connection import connection_of
from backend.web.dashboard.formats import Units
from backend.web.dashboard.forms import read_query
from backend.web.dashboard.live import live_page
from backend.web.dashboard.outlook import ending_of, waiting_for
from backend.web.dashboard.pages.segments import asked_segment, side_by_side
from backend.web.dashboard.preview_links import checked_page, preview_link
from backend.web.dashboard.rendering import now, render_page
from backend.web.dashboard.timeline import timeline_of
from backend.web.dashboard.verdict import can_reopen, verdict_of

pages = Blueprint("experiments", __name__)

_LISTED = 25


class _ExportQuery(BaseModel):
    since: date | None = None
    utc_offset: int = Field(default=0, gt=-1440, lt=1440)  # in minutes


@pages.get("/")
def index() -> Response:
    query = read_query(ExperimentQuery).model_copy(update={"limit": _LISTED})

    def load() -> dict[str, Any]:
        page, moment = list_experiments(service(), query), now()
        rows = [(one, verdict_of(one), ending_of(one, moment)) for one in page.items]
        is_first_run = not (rows or query.status or query.search or query.cursor)
        return {"query": query, "rows": rows, "older": page.next_cursor, "is_empty": is_first_run}

    return live_page("experiments.html", "experiments_live.html", load)


@pages.get("/experiments/<reference>")
def results(reference: str) -> Response:
    query = read_query(LeaderboardQuery)

    def load() -> dict[str, Any]:
        context = _results(get_overview(service(), named, query)) | {"query": query}
        if named != reference:
            context["whole"] = _heading(get_experiment(service(), reference))
        return context

    is_draft = draft_id(service(), reference) is not None
    named = reference if is_draft else asked_segment(reference)
    if named == reference and not is_draft and has_segments(service(), reference):
        return live_page(
            "segments/page.html", "segments/live.html", lambda: side_by_side(reference)
        )
    return live_page("results/page.html", "results/live.html", load)


@pages.get("/experiments/<reference>/report")
def report(reference: str) -> Response:
    (experiment, written), *others = read_with_reports(service(), reference)
    segments = [(part, report, verdict_of(part)) for part, report in others]
    return render_page("report.html", report=written, segments=segments, **_heading(experiment))


@pages.get("/experiments/<reference>/preview")
def preview(reference: str) -> Response:
    experiment, query = get_experiment(service(), reference), read_query(LeaderboardQuery)
    board, site = get_leaderboard(service(), experiment.id, query), request.args.get("site", "")
    links, errors = None, {}
    try:
        if site:
            page, arm_ids = checked_page(site.strip()), (row.arm.id for row in board.rows)
            links = {arm_id: preview_link(page, experiment.slug, arm_id) for arm_id in arm_ids}
    except Invalid as error:
        errors = {"site": error.detail}
    return render_page(
        "preview.html",
        422 if errors else 200,
        values={"site": site},
        errors=errors,
        board=board,
        query=query,
        links=links,
        **_heading(experiment),
    )


@pages.get("/experiments/<reference>/model")
def fit(reference: str) -> Response:
    experiment = get_experiment(service(), reference)
    state = get_state(service(), reference)
    return render_page("fit.html", state=state, **_heading(experiment))


@pages.get("/experiments/<reference>/connect")
def connect(reference: str) -> Response:
    def load() -> dict[str, Any]:
        experiment = get_experiment(service(), reference)
        return _heading(experiment) | connection_of(experiment)

    return live_page("connect.html", "connect_live.html", load)


@pages.get("/experiments/<reference>/state.json")
def download_state(reference: str) -> Response:
    slug = get_experiment(service(), reference).slug
    state = get_state(service(), reference).model_dump_json()
    return _download(Response(state, mimetype="application/json"), f"{slug}-state.json")


@pages.get("/experiments/<reference>/export.csv")
def export(reference: str) -> Response:
    query = read_query(_ExportQuery)
    zone = timezone(timedelta(minutes=query.utc_offset))
    since = datetime.combine(query.since, time.min, zone) if query.since else None
    slug, text = export_csv(service(), reference, since)
    return _download(Response(text, mimetype="text/csv"), f"{slug}.csv")


def _download(response: Response, filename: str) -> Response:
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response


def _heading(experiment: Experiment) -> dict[str, Any]:
    verdict = verdict_of(experiment)
    return {"experiment": experiment, "verdict": verdict, "can_reopen": can_reopen(experiment)}


def _results(overview: Overview) -> dict[str, Any]:
    experiment, board, features = overview.experiment, overview.leaderboard, overview.features
    typical = board.front.arm.estimate if board.front else None
    units = Units.of(experiment.reward, typical, experiment.currency_of())
    served = experiment.counts.issued > 0
    effects, fitted = (features.effects, features.fitted) if features else (None, None)
    return _heading(experiment) | {
        "board": board,
        "features": features,
        "traffic": overview.traffic,
        "history": overview.history,
        "units": units,
        "metric_units": {
            metric.key: Units.of(
                metric, board.fallback.arm.metrics[metric.key].mean, experiment.currency_of(measure)
            )
            for measure, metric in enumerate(experiment.metrics, 1)
        },
        "ending": ending_of(experiment, now()),
        "waiting_for": waiting_for(experiment, now()),
        "timeline": timeline_of(experiment, overview.history),
        "arms_left": progress.arms_left(experiment, overview.history) if served else None,
        "traffic_chart": progress.traffic_chart(overview.traffic) if served else None,
        "forecast_axis": progress.forecast_axis(experiment),
        "interval_axis": estimates.interval_axis(board, units),
        "worth": estimates.worth_chart(effects, units) if effects else None,
        "fit": estimates.fit_chart(fitted, units) if fitted else None,
    }
