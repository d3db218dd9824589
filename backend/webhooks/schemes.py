"""What is particular to each sender: its signature, its event's id and type, and its payload."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from backend.webhooks import signatures
from backend.webhooks.mapping import FIELDS, Expressions
from backend.webhooks.signatures import SignedRequest

Labeller = Callable[[dict[str, str], dict[str, Any]], tuple[object, object]]


@dataclass(frozen=True)
class Scheme:
    check: Callable[[SignedRequest, Sequence[str]], None]
    labels: Labeller  # the event's id and type, from the headers and the body
    mapping: Expressions
    require_secret: Callable[[str], None] = signatures.require_text_secret
    chooses_secret: bool = False  # the sender makes the secret, often after it is given the URL
    sends_purchases: bool = True  # under its default `when`

    def default_mapping(self, *, binary: bool, sticky: bool) -> Expressions:
        mapping = dict.fromkeys(FIELDS) | self.mapping
        if self.sends_purchases and binary:
            mapping["value"] = "`1`"
        if self.sends_purchases and not sticky:
            mapping["user_id"] = None
        return mapping


SCHEMES = {
    "standard": Scheme(
        check=signatures.check_standard,
        labels=lambda headers, body: (headers.get("webhook-id"), body.get("type")),
        mapping={name: f"not_null({name}, data.{name})" for name in FIELDS if name != "when"},
        require_secret=signatures.require_standard_secret,
        sends_purchases=False,
    ),
    "stripe": Scheme(
        check=signatures.check_stripe,
        labels=lambda headers, body: (body.get("id"), body.get("type")),
        mapping={
            # A bank debit completes its session unpaid, and is paid by the second event.
            "when": "(type == 'checkout.session.completed' "
            "|| type == 'checkout.session.async_payment_succeeded') "
            "&& data.object.payment_status == 'paid'",
            "suggestion_id": "data.object | metadata.suggestion_id || client_reference_id",
            # Where Stripe converted the price for the customer, take the shop's own currency.
            "value": "data.object | currency_conversion || @ "
            "| major_units(amount_total, source_currency || currency)",
        },
        chooses_secret=True,
    ),
    "shopify": Scheme(
        check=signatures.check_shopify,
        labels=lambda headers, body: (
            headers.get("x-shopify-webhook-id"),
            headers.get("x-shopify-topic"),
        ),
        mapping={
            # The topic's header is not signed, so the body decides. Carts and checkouts carry the
            # same attributes as their order, but no financial status.
            "when": "financial_status == 'paid' && !test && !cancelled_at",
            # Two underscores hide an attribute from the customer.
            "suggestion_id": "note_attributes"
            "[?name == '__suggestion_id' || name == 'suggestion_id'].value | [0]",
            "value": "total_price",
        },
        chooses_secret=True,
    ),
    "segment": Scheme(
        check=signatures.check_segment,
        labels=lambda headers, body: (body.get("messageId"), body.get("event") or body.get("type")),
        mapping={
            "when": "type == 'track' && event == 'Order Completed'",
            "suggestion_id": "properties.suggestion_id",
            # A visitor is often given an arm anonymously, and signs in only to pay.
            "user_id": "[userId, anonymousId]",
            "value": "not_null(properties.revenue, properties.total, properties.value)",
        },
    ),
}


def is_payment_source(scheme: str, mapping: Expressions) -> bool:
    """Segment carries any kind of event, so it is one only while it is mapped to orders."""
    if scheme == "segment":
        return "Order Completed" in (mapping["when"] or "")
    return SCHEMES[scheme].sends_purchases
