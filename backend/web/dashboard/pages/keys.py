"""Creating and revoking keys."""

from flask import Blueprint, Response, request, url_for
from pydantic import TypeAdapter, ValidationError

from backend.access.origins import Origin
from backend.access.schemas import Key, NewKey
from backend.errors import Invalid, NotFound, ServiceError
from backend.schemas.base import PageQuery, explain
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.forms import REFUSALS, form_page, read_form, read_query, submission
from backend.web.dashboard.rendering import render_page

pages = Blueprint("keys", __name__, url_prefix="/integrations/keys")
pages.before_request(require_admin)

_ORIGIN: TypeAdapter[str] = TypeAdapter(Origin)


@pages.get("")
def index(error: ServiceError | None = None) -> Response:
    page = service().keys.page(read_query(PageQuery))
    return form_page("integrations/keys.html", error, page=page)


@pages.post("")
def create() -> Response:
    try:
        key = service().keys.create(read_form(NewKey, origins=_origins()), submission())
    except REFUSALS as error:
        return index(error)
    return render_page(
        "integrations/secret.html", kind="key", secret=key.key, next=url_for(".index")
    )


@pages.get("/<key_id>/revoke")
def ask_to_revoke(key_id: str) -> Response:
    service().keys.require_revocable(key_id)
    return render_page("confirm/revoke_key.html", key=_find(key_id))


@pages.post("/<key_id>/revoke")
def revoke(key_id: str) -> Response:
    service().keys.revoke(key_id)
    return see_other(url_for(".index"))


def _origins() -> list[str] | None:
    """The field is hidden for other roles, and may still hold what was typed."""
    if request.form.get("role") != "public":
        return None
    typed = request.form.get("origins", "").replace(",", " ").split()
    for origin in typed:
        try:
            _ORIGIN.validate_python(origin)
        except ValidationError as error:
            raise Invalid(f"“{origin[:100]}” {explain(error)[0].detail}.") from None
    return typed


def _find(key_id: str) -> Key:
    cursor: str | None = "0"
    while cursor:
        page = service().keys.page(PageQuery(cursor=int(cursor)))
        if key := next((key for key in page.items if key.id == key_id), None):
            return key
        cursor = page.next_cursor
    raise NotFound(f"No key has the id {key_id[:100]!r}.")
