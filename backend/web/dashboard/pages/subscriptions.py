"""Subscriptions, which send events out."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, Response, request, url_for

from backend.access.schemas import Rotation
from backend.errors import Invalid, NotFound, ServiceError
from backend.schemas.base import PageQuery
from backend.subscriptions import management as subscriptions
from backend.subscriptions import messages
from backend.subscriptions.schemas import NewSubscription, SubscriptionWithSecret
from backend.web.api.access import service
from backend.web.dashboard.access import require_admin, see_other
from backend.web.dashboard.forms import REFUSALS, form_page, read_form, read_query, submission
from backend.web.dashboard.live import live_page
from backend.web.dashboard.rendering import render_page

_LOGGED = 25

pages = Blueprint("subscriptions", __name__, url_prefix="/integrations/subscriptions")
pages.before_request(require_admin)


@pages.get("")
def index(error: ServiceError | None = None) -> Response:
    every = PageQuery(limit=subscriptions.MAX_SUBSCRIPTIONS)
    page = subscriptions.list_subscriptions(service(), every)
    events = request.form.getlist("events") if error else None
    return form_page("integrations/subscriptions.html", error, page=page, events=events)


@pages.post("")
def create() -> Response:
    try:
        if not (events := request.form.getlist("events")):
            raise Invalid("choose at least one event", "events")
        new = read_form(NewSubscription, events=events)
        return _show_secret(subscriptions.create_subscription(service(), new, submission()))
    except REFUSALS as error:
        return index(error)


@pages.get("/<subscription_id>")
def show(subscription_id: str) -> Response:
    query = read_query(PageQuery).model_copy(update={"limit": _LOGGED})

    def load() -> dict[str, Any]:
        log = messages.list_messages(service(), subscription_id, query)
        return _about(subscription_id) | {"log": log, "query": query}

    return live_page("integrations/subscription.html", "integrations/messages.html", load)


@pages.get("/<subscription_id>/secret")
def ask_to_rotate(subscription_id: str) -> Response:
    return render_page("confirm/rotate_subscription.html", **_about(subscription_id))


@pages.post("/<subscription_id>/secret")
def rotate(subscription_id: str) -> Response:
    rotation = Rotation(overlap_seconds=0) if "at_once" in request.form else Rotation()
    return _show_secret(
        subscriptions.rotate_subscription(service(), subscription_id, rotation, submission())
    )


@pages.post("/<subscription_id>/secret/undo")
def undo_rotation(subscription_id: str) -> Response:
    subscriptions.undo_rotation(service(), subscription_id, submission())
    return _back_to(subscription_id)


@pages.post("/<subscription_id>/enable")
def enable(subscription_id: str) -> Response:
    subscriptions.enable_subscription(service(), subscription_id)
    return _back_to(subscription_id)


@pages.post("/<subscription_id>/test")
def send_test(subscription_id: str) -> Response:
    messages.send_test(service(), subscription_id, submission())
    return _back_to(subscription_id)


@pages.post("/<subscription_id>/messages/<message_id>/retry")
def send_again(subscription_id: str, message_id: str) -> Response:
    messages.send_again(service(), subscription_id, message_id, submission())
    return _back_to(subscription_id)


@pages.get("/<subscription_id>/delete")
def ask_to_delete(subscription_id: str) -> Response:
    return render_page("confirm/delete_subscription.html", **_about(subscription_id))


@pages.post("/<subscription_id>/delete")
def delete(subscription_id: str) -> Response:
    with suppress(NotFound):  # a second click
        subscriptions.delete_subscription(service(), subscription_id)
    return see_other(url_for(".index"))


def _about(subscription_id: str) -> dict[str, Any]:
    return {"subscription": subscriptions.get_subscription(service(), subscription_id)}


def _back_to(subscription_id: str) -> Response:
    return see_other(url_for(".show", subscription_id=subscription_id))


def _show_secret(new: SubscriptionWithSecret) -> Response:
    if new.format == "slack":
        return _back_to(new.id)  # Slack checks no signature
    to = url_for(".show", subscription_id=new.id)
    return render_page("integrations/secret.html", kind="subscription", secret=new.secret, next=to)
