"""Segment: a tracked event."""

import hmac
from collections.abc import Sequence
from typing import Any

from backend.errors import Unauthorized
from backend.sources.senders.base import Scheme, SignedRequest, require_match


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    given = request.header("X-Signature")
    if request.body.lstrip().startswith(b"["):
        raise Unauthorized(
            "Segment signs only the first event of a batch, so batches are refused. "
            "Turn off batching in the destination's mapping."
        )
    require_match(
        [given], [hmac.digest(secret.encode(), request.body, "sha1").hex() for secret in secrets]
    )


def _same_person(event: dict[str, Any]) -> list[tuple[object, object]]:
    if event.get("type") not in ("identify", "alias"):
        return []
    return [(event.get("userId"), event.get(other)) for other in ("previousId", "anonymousId")]


_ORDER = {
    "suggestion_id": "field(properties, 'suggestion_id')",
    # A visitor is often given an arm anonymously, and signs in only to pay.
    "user_id": "[userId, anonymousId]",
    "value": "properties | not_null(field(@, 'revenue'), field(@, 'total'), field(@, 'value'))",
    "currency": "field(properties, 'currency')",
    "order_id": "field(properties, 'order_id')",
}

SCHEME = Scheme(
    check=_check,
    same_person=_same_person,
    labels=lambda headers, body: (body.get("messageId"), body.get("event") or body.get("type")),
    mapping={
        "when": "type == 'track' "
        "&& (same_name(event, 'Order Completed') || same_name(event, 'Completed Order'))",
        **_ORDER,
        "event_id": _ORDER["order_id"],  # a reloaded thank-you page tracks the order again
    },
    refunds={
        "when": "type == 'track' "
        "&& (same_name(event, 'Order Refunded') || same_name(event, 'Refunded Order'))",
        **_ORDER,
        # With no amount and no products, the whole order goes back.
        "refund": f"({_ORDER['value']}) == `null` && !field(properties, 'products') "
        "&& 'full' || `null`",
    },
)
