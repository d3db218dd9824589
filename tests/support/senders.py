"""Webhook senders, with made-up events in their makers' shapes.

Standard Webhooks and Stripe requests are signed by their makers' libraries. Shopify's and
Segment's libraries do not sign, so those follow their documentation.
"""

import base64
import hashlib
import hmac
import json
from datetime import UTC, datetime

from standardwebhooks import Webhook

SCHEMES = ["standard", "stripe", "shopify", "segment"]
REVENUE = {"type": "bounded", "min": 0, "max": 1000, "missing": "zero"}
EMAIL, NAME, STREET = "buyer@example.com", "Made-up Buyer", "1 Invented Lane"


def sign(scheme, secret, body, at):
    if scheme == "standard":
        signature = Webhook(secret).sign("event-1", datetime.fromtimestamp(int(at), UTC), body)
        return {
            "webhook-id": "event-1",
            "webhook-timestamp": str(int(at)),
            "webhook-signature": signature,
        }
    if scheme == "stripe":
        from stripe import WebhookSignature  # slow to import

        return {
            "Stripe-Signature": WebhookSignature.generate_signature_header(body, secret, int(at))
        }
    if scheme == "shopify":
        digest = hmac.new(secret.encode(), body.encode(), hashlib.sha256).digest()
        return {
            "X-Shopify-Hmac-Sha256": base64.b64encode(digest).decode(),
            "X-Shopify-Topic": "orders/paid",
            "X-Shopify-Webhook-Id": "event-1",
        }
    return {"X-Signature": hmac.new(secret.encode(), body.encode(), hashlib.sha1).hexdigest()}


def stripe_event(suggestion_id, kind="checkout.session.completed", **changes):
    session = {
        "id": "cs_live_a1",
        "object": "checkout.session",
        "amount_subtotal": 3500,
        "amount_total": 3995,
        "client_reference_id": suggestion_id,
        "currency": "usd",
        "currency_conversion": None,
        "customer_details": {"email": EMAIL, "name": NAME, "address": {"line1": STREET}},
        "metadata": {},
        "mode": "payment",
        "payment_status": "paid",
        "status": "complete",
    }
    return {"id": "event-1", "object": "event", "type": kind, "data": {"object": session | changes}}


def shopify_order(suggestion_id, **changes):
    return {
        "id": 820982911946154508,
        "cancelled_at": None,
        "currency": "EUR",
        "email": EMAIL,
        "financial_status": "paid",
        "line_items": [{"title": "Größe 価格", "price": "35.00", "quantity": 1}],
        "note_attributes": [
            {"name": "Gift note", "value": NAME},
            {"name": "__suggestion_id", "value": suggestion_id},
        ],
        "shipping_address": {"name": NAME, "address1": STREET},
        "test": False,
        "total_price": "39.95",
    } | changes


def segment_track(suggestion_id, event="Order Completed", **changes):
    return {
        "anonymousId": "507f191e810c19729de860ea",
        "context": {"traits": {"email": EMAIL, "name": NAME}},
        "event": event,
        "messageId": "event-1",
        "properties": {"suggestion_id": suggestion_id, "revenue": 39.95, "total": 44.95},
        "type": "track",
        "userId": EMAIL,
    } | changes


def order(scheme, suggestion_id):
    """A purchase of 39.95."""
    if scheme == "standard":
        data = {"suggestion_id": suggestion_id, "value": 39.95, "email": EMAIL}
        return {"type": "order.paid", "data": data}
    makers = {"stripe": stripe_event, "shopify": shopify_order, "segment": segment_track}
    return makers[scheme](suggestion_id)


def glance(scheme, suggestion_id):
    """What comes before a purchase, and carries the same suggestion id."""
    if scheme == "standard":
        return {"type": "page.viewed", "data": {"suggestion_id": suggestion_id}}
    if scheme == "stripe":
        return stripe_event(suggestion_id, "checkout.session.expired", payment_status="unpaid")
    if scheme == "shopify":
        checkout = shopify_order(suggestion_id)
        return {name: checkout[name] for name in checkout.keys() - {"financial_status", "test"}}
    return segment_track(suggestion_id, None, type="page")


class Sender:
    """Creates a source on an in-process API, and posts to it with no key."""

    def __init__(self, api, slug, scheme, **options):
        self.api, self.scheme = api, scheme
        self.source = api.act(slug, "sources", scheme=scheme, **options)
        self.path = f"/experiments/{slug}/sources/{self.source['id']}"
        self._stranger = api.with_key(None)

    def headers(self, body, secret=None, age=0):
        return sign(self.scheme, secret or self.source["secret"], body, self.api.now - age)

    def post(self, event, headers=None, query="", **signing):
        body = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        headers = self.headers(body, **signing) if headers is None else headers
        return self._stranger.post(self.source["url"] + query, content=body, headers=headers)

    def send(self, event, **options):
        response = self.post(event, **options)
        assert response.status_code == 202, response.text
        return response.json()

    def log(self, **query):
        return self.api.ok("GET", f"{self.path}/deliveries", params={"limit": 1000} | query)[
            "items"
        ]
