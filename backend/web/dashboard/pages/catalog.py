"""Uploading a newer catalog. The preview carries the arms, so what is saved is what was shown."""

import json
from collections.abc import Sequence

from flask import Blueprint, Response, request

from backend.catalog import MAX_CATALOG_BYTES, CatalogError, Notice, read_catalog
from backend.errors import Invalid, ServiceError
from backend.experiments.catalog import known_columns, sync_arms
from backend.experiments.schemas import CatalogChanges, WholeCatalog
from backend.results.catalog_changes import word_changes
from backend.storage.idempotency import fingerprint_of
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin
from backend.web.dashboard.bound_forms import back_to, sent_binding, showing
from backend.web.dashboard.forms import REFUSALS, checked
from backend.web.dashboard.rendering import render_page

pages = Blueprint("catalog", __name__, url_prefix="/experiments/<reference>")
pages.before_request(require_admin)


@pages.get("/catalog")
def form(reference: str, refusal: ServiceError | None = None) -> Response:
    experiment, binding = showing(reference)
    return render_page(
        "catalog/upload.html",
        refusal.status if refusal else 200,
        experiment=experiment,
        binding=binding,
        is_stale=False,
        refusal=refusal,
        values=request.form,
        errors={},
    )


@pages.post("/catalog")
def submit(reference: str) -> Response:
    experiment_id = sent_binding(reference).experiment_id
    try:
        return _save(experiment_id) if "arms" in request.form else _read(experiment_id)
    except REFUSALS as refusal:
        return form(experiment_id, refusal)


def _read(experiment_id: str) -> Response:
    if not (file := request.files.get("catalog")):
        raise Invalid("Choose a file.")
    options = {name: request.form.get(name, "").strip() or None for name in ("id", "sheet")}
    known = known_columns(service(), experiment_id)
    try:
        catalog = read_catalog(file.read(), id=options["id"], sheet=options["sheet"], known=known)
    except CatalogError as error:
        raise Invalid(str(error)) from error
    if len(arms := json.dumps(catalog.arms)) > MAX_CATALOG_BYTES:
        raise Invalid(f"Its arms take more than {MAX_CATALOG_BYTES // 2**20} MiB. Remove columns.")
    sent = checked(WholeCatalog, {"arms": catalog.arms})
    return _preview(sync_arms(service(), experiment_id, sent, dry_run=True), arms, catalog.warnings)


def _save(experiment_id: str) -> Response:
    form = request.form
    try:
        arms = json.loads(form["arms"])
    except (ValueError, RecursionError):
        raise Invalid("The preview was damaged. Choose the file again.") from None
    sent = checked(
        WholeCatalog, {"arms": arms, "confirm": "confirm" in form, "reopen": "reopen" in form}
    )
    changes = sync_arms(service(), experiment_id, sent, dry_run=True)
    # After a double click, nothing is left to change.
    if changes.has_any and _digest(changes) != form.get("digest"):
        return _preview(changes, form["arms"], is_stale=True)
    return back_to(sync_arms(service(), experiment_id, sent).experiment)


def _preview(
    changes: CatalogChanges, arms: str, warnings: Sequence[Notice] = (), *, is_stale: bool = False
) -> Response:
    experiment, binding = showing(changes.experiment.id)
    return render_page(
        "catalog/preview.html",
        409 if is_stale else 200,
        experiment=experiment,
        binding=binding,
        is_stale=is_stale,
        changes=changes,
        lines=word_changes(changes.model_dump()),
        warnings=warnings,
        arms=arms,
        digest=_digest(changes),
    )


def _digest(changes: CatalogChanges) -> str:
    return fingerprint_of(
        [changes.model_dump(exclude={"experiment"}), changes.experiment.status == "draft"]
    )
