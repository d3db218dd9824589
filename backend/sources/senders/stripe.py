"""Stripe: a paid Checkout Session."""

import hmac
from collections.abc import Sequence

from backend.sources.senders.base import Scheme, SignedRequest, recent, require_match


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    parts = [part.strip().partition("=") for part in request.header("Stripe-Signature").split(",")]
    timestamp = next((text for name, _, text in parts if name == "t"), "")
    recent(timestamp, request.received_at)
    signed = f"{timestamp}.".encode() + request.body
    require_match(
        [text for name, _, text in parts if name == "v1"],
        [hmac.digest(secret.encode(), signed, "sha256").hex() for secret in secrets],
    )


SCHEME = Scheme(
    check=_check,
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
)
