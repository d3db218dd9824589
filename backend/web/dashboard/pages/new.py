"""The form for a new experiment or a draft. The browser holds the file, and sends it each time."""

import secrets
from functools import partial
from typing import Any, NamedTuple

from flask import Blueprint, Response, request, url_for
from werkzeug.exceptions import RequestEntityTooLarge

from backend.catalog import MAX_CATALOG_BYTES
from backend.errors import Conflict, Invalid, TooLarge
from backend.experiments.creation import create_experiment
from backend.experiments.draft_edits import with_settings
from backend.experiments.drafts import Body, Started, read_draft, revise
from backend.experiments.schemas import NewExperiment
from backend.experiments.staleness import Stale
from backend.results.overview.choices import get_choices
from backend.storage.idempotency import fingerprint_of
from backend.web.api.access import service
from backend.web.dashboard import (
    draft_form,
    error_pages,
    experiment_form,
    reward_form,
    segment_form,
)
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.bound_forms import Binding, back_to, sent_binding, showing
from backend.web.dashboard.forms import REFUSALS
from backend.web.dashboard.reach import reach_of
from backend.web.dashboard.rendering import render_page
from backend.web.dashboard.typed_numbers import as_typed
from backend.web.dashboard.upload import Upload, read_upload

pages = Blueprint("new", __name__)
pages.before_request(require_admin)

_TOO_LARGE = (
    f"The file is larger than the limit of {MAX_CATALOG_BYTES // 2**20} MiB. "
    "Remove the columns and rows that the experiment does not need."
)
_NOT_AS_PREVIEWED = "The arms are not those of the last preview. Check them, and send them again."
_STALE = "Nothing was saved, because the draft has changed since this page was opened. Reload it."


class _Editing(NamedTuple):
    body: Body
    binding: Binding


@pages.get("/new")
def form() -> Response:
    return _form(experiment_form.DEFAULTS, None)


@pages.post("/new")
def submit() -> Response:
    values = _sent()
    upload = _upload(values)
    if "preview" in values:
        return _form(values, upload)
    try:
        arms = _previewed(upload, values)
        more = {
            "factors": upload and upload.factors,
            "priors": segment_form.priors_of(values, request.files.get("priors")),
            "draft": "draft" in values,
        }
        new = experiment_form.new_experiment(values, arms, **more)
        experiment = create_experiment(service(), new, _receipt(values, new))
    except REFUSALS as error:
        return _form(values, upload, experiment_form.errors_by_field(error))
    if experiment.status == "draft":
        return back_to(experiment)
    return see_other(url_for("dashboard.experiments.connect", reference=experiment.slug))


@pages.get("/experiments/<reference>/draft")
def draft(reference: str) -> Response:
    experiment, binding = showing(reference)
    if experiment.status != "draft":
        return see_other(url_for("dashboard.editing.form", reference=experiment.slug))
    body = read_draft(service(), experiment.id)
    return _form(draft_form.fields_of(body), None, editing=_Editing(body, binding))


@pages.post("/experiments/<reference>/draft")
def save_draft(reference: str) -> Response:
    values, sent = _sent(), sent_binding(reference)
    editing = _Editing(read_draft(service(), sent.experiment_id), sent)
    is_retyped = draft_form.edited_fields(editing.body, values) & {"names", "factors"}
    upload = _upload(values) if is_retyped or request.files.get("catalog") else None
    if "preview" in values:
        return _form(values, upload, editing=editing)
    try:
        if upload:
            _previewed(upload, values)
        settings = draft_form.settings_of(editing.body, values, upload)
        if priors := segment_form.priors_of(values, request.files.get("priors")):
            settings["priors"] = priors
        edit = partial(with_settings, settings=settings)
        return back_to(revise(service(), sent.experiment_id, edit, sent.seen))
    except Stale:
        raise Conflict(_STALE) from None
    except Started:
        raise
    except REFUSALS as error:
        return _form(values, upload, experiment_form.errors_by_field(error), editing)


@pages.errorhandler(RequestEntityTooLarge)
def _name_the_limit(_: RequestEntityTooLarge) -> Response:
    return error_pages.explain(TooLarge(_TOO_LARGE))


def _sent() -> dict[str, str]:
    return dict.fromkeys(experiment_form.DEFAULTS, "") | request.form.to_dict()


def _upload(values: dict[str, str]) -> Upload | None:
    upload = read_upload(request.files.get("catalog"), values)
    if upload:
        values["arm_count"] = str(len(upload.catalog.arms)) if upload.catalog else ""
    return upload


def _previewed(upload: Upload | None, values: dict[str, str]) -> list[dict[str, Any]]:
    if upload is None or upload.catalog is None:
        raise Invalid("Choose a catalog that can be read, or type the names.", "catalog")
    if values.get("digest", upload.digest) != upload.digest:
        raise Invalid(_NOT_AS_PREVIEWED, "catalog")
    return upload.catalog.arms


def _receipt(values: dict[str, str], new: NewExperiment) -> str | None:
    """A second click on Start finds what the first made. After Back and a change, it does not."""
    receipt = values.get("receipt")
    return receipt and f"dashboard-{fingerprint_of([receipt, new.model_dump(mode='json')])}"


def _form(
    values: dict[str, str],
    upload: Upload | None,
    errors: dict[str, str] | None = None,
    editing: _Editing | None = None,
) -> Response:
    labels = upload.labels if upload else {}
    windows, minimums = experiment_form.WINDOWS, experiment_form.MINIMUMS
    if editing:
        body = editing.body
        windows += (body["reward"]["window_seconds"],)
        minimums += tuple(filter(None, [body["min_duration_seconds"]]))
        if upload is None:
            labels = get_choices(service(), editing.binding.experiment_id).names
            values["arm_count"] = values["arm_count"] or str(len(labels))
    return render_page(
        "new.html",
        422 if errors else 200,
        values=values,
        upload=upload,
        errors=errors or {},
        editing=editing,
        labels=labels,
        windows={as_typed(seconds): seconds for seconds in sorted(windows)},
        minimums={as_typed(seconds): seconds for seconds in sorted(minimums)},
        metric_rows=reward_form.METRIC_ROWS,
        has_guardrail=reward_form.has_guardrail(values),
        reach=reach_of(values),
        receipt=values.get("receipt") or secrets.token_hex(16),
        max_bytes=MAX_CATALOG_BYTES,
        too_large=_TOO_LARGE,
    )
