"""Routes for subscriptions. All need an admin key, because a receiver's URL may hold a token."""

from backend.access.schemas import Rotation
from backend.schemas.base import Page, PageQuery
from backend.subscriptions import management as subscriptions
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


@blueprint.add("GET", f"{_ONE}/deliveries", ADMIN)
def list_subscription_deliveries(subscription_id: str, query: PageQuery) -> Page[Message]:
    """List recent events and their attempts, newest first"""
    return subscriptions.list_messages(service(), subscription_id, query)
