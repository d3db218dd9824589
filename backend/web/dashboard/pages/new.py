"""Starting an experiment. The file stays in the browser, which sends it with every step."""

import secrets

from flask import Blueprint, Response, request, url_for
from werkzeug.exceptions import RequestEntityTooLarge

from backend.catalog import MAX_CATALOG_BYTES
from backend.errors import Invalid, TooLarge
from backend.experiments.creation import create_experiment
from backend.experiments.schemas import NewExperiment
from backend.storage.idempotency import fingerprint_of
from backend.web.api.access import service
from backend.web.dashboard import error_pages, experiment_form, reward_form, segment_form
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.forms import REFUSALS
from backend.web.dashboard.reach import reach_of
from backend.web.dashboard.rendering import render_page
from backend.web.dashboard.upload import Upload, read_upload

pages = Blueprint("new", __name__)
pages.before_request(require_admin)

_TOO_LARGE = (
    f"The file is larger than the limit of {MAX_CATALOG_BYTES // 2**20} MiB. "
    "Remove the columns and rows that the experiment does not need."
)
_NOT_AS_PREVIEWED = "The arms are not those of the last preview. Check them, and press Start again."


@pages.get("/new")
def form() -> Response:
    return _form(experiment_form.DEFAULTS, None)


@pages.post("/new")
def submit() -> Response:
    values = dict.fromkeys(experiment_form.DEFAULTS, "") | request.form.to_dict()
    upload = read_upload(request.files.get("catalog"), values)
    if upload:
        values["arm_count"] = str(len(upload.catalog.arms)) if upload.catalog else ""
    if "preview" in values:
        return _form(values, upload)
    try:
        if upload is None or upload.catalog is None:
            raise Invalid("Choose a catalog that can be read, or type the names.", "catalog")
        if values.get("digest", upload.digest) != upload.digest:
            raise Invalid(_NOT_AS_PREVIEWED, "catalog")
        priors = segment_form.priors_of(values, request.files.get("priors"))
        new = experiment_form.new_experiment(
            values, upload.catalog.arms, factors=upload.factors, priors=priors
        )
        experiment = create_experiment(service(), new, _receipt(values, new))
    except REFUSALS as error:
        return _form(values, upload, experiment_form.errors_by_field(error))
    return see_other(url_for("dashboard.experiments.connect", reference=experiment.slug))


@pages.errorhandler(RequestEntityTooLarge)
def _name_the_limit(_: RequestEntityTooLarge) -> Response:
    return error_pages.explain(TooLarge(_TOO_LARGE))


def _receipt(values: dict[str, str], new: NewExperiment) -> str | None:
    """A second click on Start finds what the first made. After Back and a change, it does not."""
    receipt = values.get("receipt")
    return receipt and f"dashboard-{fingerprint_of([receipt, new.model_dump(mode='json')])}"


def _form(
    values: dict[str, str], upload: Upload | None, errors: dict[str, str] | None = None
) -> Response:
    return render_page(
        "new.html",
        422 if errors else 200,
        values=values,
        upload=upload,
        errors=errors or {},
        windows=experiment_form.WINDOWS,
        minimums=experiment_form.MINIMUMS,
        metric_rows=reward_form.METRIC_ROWS,
        has_guardrail=reward_form.has_guardrail(values),
        reach=reach_of(values),
        receipt=values.get("receipt") or secrets.token_hex(16),
        max_bytes=MAX_CATALOG_BYTES,
        too_large=_TOO_LARGE,
    )
