"""Any sender that follows Standard Webhooks."""

from collections.abc import Sequence

from backend.access.signing import require_standard_secret, standard_headers
from backend.errors import Unauthorized
from backend.sources.mapping import FIELDS
from backend.sources.senders.base import Scheme, SignedRequest, recent, require_match


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    message_id, given = request.header("webhook-id"), request.header("webhook-signature").split()
    timestamp = recent(request.header("webhook-timestamp"), request.received_at)
    try:
        expected = standard_headers(secrets, message_id, timestamp, request.body.decode())
    except UnicodeError:
        raise Unauthorized("The body is not UTF-8.") from None
    require_match(given, expected["webhook-signature"].split())


SCHEME = Scheme(
    check=_check,
    labels=lambda headers, body: (headers.get("webhook-id"), body.get("type")),
    mapping={name: f"not_null({name}, data.{name})" for name in FIELDS if name != "when"},
    require_secret=require_standard_secret,
    sends_purchases=False,
)
