"""Shopify: a paid order."""

import base64
import hmac
from collections.abc import Sequence

from backend.sources.senders.base import Scheme, SignedRequest, require_match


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
    },
    chooses_secret=True,
)
