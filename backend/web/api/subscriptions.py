"""Routes for subscriptions. All need an admin key, because a receiver's URL may hold a token."""

from backend.access.schemas import Rotation
from backend.schemas.base import Page, PageQuery
from backend.subscriptions import management as subscriptions
from backend.subscriptions import messages
from backend.subscriptions.schemas import (
    Message,
    NewSubscription,
    Subscription,
    SubscriptionWithSecret,
)
from backend.web.api.access import ADMIN, service
from backend.web.api.blueprint import Routes

blueprint = Routes("subscriptions")

_ONE = "/subscriptions/<subscription_id>"


@blueprint.add("POST", "/subscriptions", ADMIN, status=201)
def create_subscription(body: NewSubscription) -> SubscriptionWithSecret:
    """Have events sent to a URL; the secret that signs them is shown once"""
    return subscriptions.create_subscription(service(), body)


@blueprint.add("GET", "/subscriptions", ADMIN)
def list_subscriptions(query: PageQuery) -> Page[Subscription]:
    """List the subscriptions"""
    return subscriptions.list_subscriptions(service(), query)


@blueprint.add("GET", _ONE, ADMIN)
def get_subscription(subscription_id: str) -> Subscription:
    """Read a subscription"""
    return subscriptions.get_subscription(service(), subscription_id)


@blueprint.add("DELETE", _ONE, ADMIN)
def delete_subscription(subscription_id: str) -> None:
    """Delete a subscription, with its unsent events"""
    subscriptions.delete_subscription(service(), subscription_id)


@blueprint.add("POST", f"{_ONE}/rotate", ADMIN)
def rotate_subscription(subscription_id: str, body: Rotation) -> SubscriptionWithSecret:
    """Give a subscription a new secret"""
    return subscriptions.rotate_subscription(service(), subscription_id, body)


@blueprint.add("POST", f"{_ONE}/rotate/undo", ADMIN)
def undo_subscription_rotation(subscription_id: str) -> Subscription:
    """Go back to the subscription's secret before this one"""
    return subscriptions.undo_rotation(service(), subscription_id)


@blueprint.add("POST", f"{_ONE}/enable", ADMIN)
def enable_subscription(subscription_id: str) -> Subscription:
    """Send events again to a receiver that answered 410"""
    return subscriptions.enable_subscription(service(), subscription_id)


@blueprint.add("POST", f"{_ONE}/test", ADMIN, status=202)
def test_subscription(subscription_id: str) -> Message:
    """Queue a test event, which gets one attempt; the deliveries show its outcome"""
    return messages.send_test(service(), subscription_id)


@blueprint.add("POST", f"{_ONE}/deliveries/<delivery_id>/retry", ADMIN, status=202)
def retry_delivery(subscription_id: str, delivery_id: str) -> Message:
    """Send a failed or waiting event now, under the same id"""
    return messages.send_again(service(), subscription_id, delivery_id)


@blueprint.add("GET", f"{_ONE}/deliveries", ADMIN)
def list_subscription_deliveries(subscription_id: str, query: PageQuery) -> Page[Message]:
    """List recent events and their attempts, newest first"""
    return messages.list_messages(service(), subscription_id, query)
