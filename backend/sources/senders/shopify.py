"""Shopify: a paid order, and its refunds."""

import base64
import hmac
from collections.abc import Sequence

from backend.sources.senders.base import Scheme, SignedRequest, require_match

_PAID_BACK = "transactions[?kind == 'refund' && (status == 'success' || status == 'pending')]"


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    given = request.header("X-Shopify-Hmac-SHA256")
    digests = [hmac.digest(secret.encode(), request.body, "sha256") for secret in secrets]
    require_match([given], [base64.b64encode(digest).decode() for digest in digests])


SCHEME = Scheme(
    check=_check,
    labels=lambda headers, body: (
        headers.get("x-shopify-webhook-id"),
        headers.get("x-shopify-topic"),
    ),
    mapping={
        # The topic's header is not signed, so the body decides. Carts and checkouts carry the
        # same attributes as their order, but no financial status.
        "when": "financial_status == 'paid' && !test && !cancelled_at",
        # "Buy it now" skips the cart, so only its line item can hold the id. Underscores hide it.
        "suggestion_id": "[note_attributes, line_items[].properties[]][] "
        "| [?contains(['__suggestion_id', '_suggestion_id', 'suggestion_id'], name)].value "
        "| [?is_suggestion_id(@)] || @ | [0]",
        "value": "total_price",
        "currency": "currency",
        "event_id": "id",
        "order_id": "id",
    },
    refunds={
        "when": f"order_id && {_PAID_BACK}",
        "order_id": "order_id",
        # A transaction is in the buyer's currency, unless it also gives the shop's.
        "value": f"{_PAID_BACK} | sum([].to_number(amount_set.shop_money.amount || amount))",
        "currency": f"{_PAID_BACK} | [0] | amount_set.shop_money.currency_code || currency",
        "event_id": "join('', ['refund ', to_string(id)])",
    },
    chooses_secret=True,
)
