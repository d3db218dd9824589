"""The dashboard: pages that call the services, drawn on the server."""

from flask import Blueprint, Flask, Response, request

from backend.web.dashboard import access, error_pages, live, rendering
from backend.web.dashboard.pages import (
    actions,
    catalog,
    editing,
    experiments,
    keys,
    launch,
    new,
    segments,
    sign_in,
    sources,
    subscriptions,
    users,
)

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

blueprint = Blueprint("dashboard", __name__, "static", "/static", template_folder="templates")
blueprint.before_request(access.require_session)
blueprint.register_error_handler(Exception, error_pages.explain)
for _module in (
    sign_in,
    experiments,
    actions,
    launch,
    editing,
    catalog,
    segments,
    new,
    sources,
    subscriptions,
    keys,
    users,
):
    blueprint.register_blueprint(_module.pages)


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    live.set_up(app)
    rendering.set_up(app.jinja_env)
    app.session_interface = access.FormSession()
    # A form lasts as long as its cookie, which is also what keeps its token secret.
    app.config.update(WTF_CSRF_TIME_LIMIT=None, WTF_CSRF_SECRET_KEY="public")


@blueprint.before_app_request
def _explain_unknown_page() -> Response | None:
    """An unknown address belongs to no blueprint. A browser gets a page, and a program JSON."""
    error = request.routing_exception
    if error is None or not error_pages.is_for_a_person(error):
        return None
    return _protect(error_pages.explain(error))


@blueprint.after_request
def _protect(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    is_asset = request.endpoint == "dashboard.static" and response.status_code < 400
    # An asset's address holds a digest of its content.
    response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_asset else "no-store"
    return response
