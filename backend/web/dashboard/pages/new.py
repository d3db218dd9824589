"""Starting an experiment. The file stays in the browser, which sends it with every step."""

import secrets

from flask import Blueprint, Response, request, url_for

from backend.errors import Invalid
from backend.experiments.creation import create_experiment
from backend.web.api.access import service
from backend.web.dashboard import experiment_form
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.forms import REFUSALS
from backend.web.dashboard.rendering import render_page
from backend.web.dashboard.upload import Upload, read_upload

pages = Blueprint("new", __name__)
pages.before_request(require_admin)


@pages.get("/new")
def form() -> Response:
    return _form(experiment_form.DEFAULTS, None)


@pages.post("/new")
def submit() -> Response:
    values = dict.fromkeys(experiment_form.DEFAULTS, "") | request.form.to_dict()
    file = request.files.get("catalog")
    upload = read_upload(file.read(), values) if file else None
    if "preview" in values:
        return _form(values, upload)
    try:
        if upload is None or upload.error or upload.catalog is None:
            raise Invalid("Choose a catalog that can be read.", "catalog")
        new = experiment_form.new_experiment(values, upload.catalog.arms)
        # A second click on Start finds the experiment that the first one made.
        experiment = create_experiment(service(), new, _receipt(values))
    except REFUSALS as error:
        return _form(values, upload, experiment_form.errors_by_field(error, values))
    return see_other(url_for("dashboard.experiments.connect", reference=experiment.slug))


def _receipt(values: dict[str, str]) -> str | None:
    receipt = values.get("receipt", "")
    return f"dashboard-{receipt[:64]}" if receipt.isalnum() else None


def _form(
    values: dict[str, str], upload: Upload | None, errors: dict[str, str] | None = None
) -> Response:
    return render_page(
        "new.html",
        422 if errors else 200,
        values=values,
        upload=upload,
        file_name=request.files["catalog"].filename if upload else "",
        errors=errors or {},
        windows=experiment_form.WINDOWS,
        receipt=secrets.token_hex(16),
    )
