"""Stripe: a paid Checkout Session, and its refunds."""

import hmac
import re
from collections.abc import Sequence
from typing import Any

import jmespath

from backend.errors import Invalid
from backend.sources.senders.base import (
    Scheme,
    SignedRequest,
    recent,
    require_match,
    require_text_secret,
)

# A first invoice of 0 that no discount explains.
_TRIAL = jmespath.compile(
    "data.object | object == 'checkout.session' && status == 'complete' && mode == 'subscription' "
    "&& amount_total == `0` && not_null(total_details.amount_discount, `0`) == `0`"
)


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    parts = [part.strip().partition("=") for part in request.header("Stripe-Signature").split(",")]
    timestamp = next((text for name, _, text in parts if name == "t"), "")
    recent(timestamp, request.received_at)
    signed = f"{timestamp}.".encode() + request.body
    require_match(
        [text for name, _, text in parts if name == "v1"],
        [hmac.digest(secret.encode(), signed, "sha256").hex() for secret in secrets],
    )


def _reason_to_skip(event: dict[str, Any], count_trials: bool) -> str | None:
    if event.get("object") == "v2.core.event":
        return (
            "This is a thin event, which holds no Checkout Session. Snapshot events are needed: "
            "in Stripe, add a destination whose payload style is Snapshot."
        )
    if not count_trials and _TRIAL.search(event):
        return "This is the start of a free trial, and the source is set not to count trials."
    return None


def _require_secret(secret: str) -> None:
    require_text_secret(secret)
    if re.match(r"\s*[srp]k_(live|test|org)_", secret):
        raise Invalid(
            "is an API key; use the endpoint's signing secret, which starts with whsec_", "secret"
        )


SCHEME = Scheme(
    check=_check,
    require_secret=_require_secret,
    labels=lambda headers, body: (body.get("id"), body.get("type")),
    mapping={
        # A bank debit completes its session unpaid, and is paid by the second event. A full
        # discount needs no payment. Nor does saving a card, which is no order.
        "when": "(type == 'checkout.session.completed' "
        "|| type == 'checkout.session.async_payment_succeeded') "
        "&& contains(['paid', 'no_payment_required'], data.object.payment_status) "
        "&& data.object.mode != 'setup'",
        # Many shops keep an id of their own in the client reference.
        "suggestion_id": "data.object | metadata.suggestion_id "
        "|| (is_suggestion_id(client_reference_id) && client_reference_id || `null`)",
        # Where Stripe converted the price for the customer, take the shop's own currency.
        "value": "data.object | currency_conversion || @ "
        "| major_units(amount_total, source_currency || currency)",
        "currency": "data.object | currency_conversion.source_currency || currency",
        "event_id": "data.object.id",
        "order_id": "data.object.payment_intent",
    },
    refunds={
        "when": "type == 'charge.refunded' || (data.object.object == 'refund' "
        "&& !contains(['failed', 'canceled', 'requires_action'], data.object.status))",
        "order_id": "data.object.payment_intent",
        "value": "data.object | major_units(not_null(amount_refunded, amount), currency)",
        "currency": "data.object.currency",
        # A charge states all that it has had back so far, and keeps its id from refund to refund.
        "refund": "type == 'charge.refunded' && 'so_far' || `null`",
        "event_id": "type == 'charge.refunded' && id || data.object.id",
    },
    reason_to_skip=_reason_to_skip,
    chooses_secret=True,
)
