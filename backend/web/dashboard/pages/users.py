"""Erasing a user. The id is never put in an address, where logs would keep it."""

from flask import Blueprint, Response, request

from backend.experiments.erasure import erase_user
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin
from backend.web.dashboard.rendering import render_page

pages = Blueprint("users", __name__, url_prefix="/integrations/users")
pages.before_request(require_admin)

_PADDED = "Enter the id, with no space around it. To erase one that has such a space, use the API."


@pages.get("")
def index() -> Response:
    return _page()


@pages.post("")
def erase() -> Response:
    user_id = request.form.get("user_id", "")
    if not user_id or user_id != user_id.strip():  # a pasted space would erase nobody, unnoticed
        return _page(error=_PADDED)
    erase_user(service(), user_id)
    return _page(erased=user_id)


def _page(erased: str | None = None, error: str | None = None) -> Response:
    values, errors = (request.form, {"user_id": error}) if error else ({}, {})
    return render_page(
        "integrations/users.html",
        422 if error else 200,
        erased=erased,
        values=values,
        errors=errors,
    )
