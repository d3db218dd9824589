"""How each sender signs a request. A check passes, or raises Unauthorized with the cause."""

import base64
import hmac
import re
import secrets as randomness
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from standardwebhooks import Webhook

from backend.errors import Invalid, Unauthorized

TOLERANCE_SECONDS = 300
_PREFIX = "whsec_"
_MIN_KEY_BYTES = 16


@dataclass(frozen=True)
class SignedRequest:
    headers: dict[str, str]  # by lower-case name
    body: bytes
    received_at: float

    def header(self, name: str) -> str:
        if value := self.headers.get(name.lower(), "").strip():
            return value
        raise Unauthorized(f"The request has no {name} header.")


def new_secret() -> str:
    return _PREFIX + base64.b64encode(randomness.token_bytes(24)).decode()


def require_text_secret(secret: str) -> None:
    if not secret.isprintable():
        raise Invalid("must be one line of printable text", "secret")


def require_standard_secret(secret: str) -> None:
    encoded = secret.removeprefix(_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise Invalid(
            f"must be {_PREFIX} and then {_MIN_KEY_BYTES} bytes or more in base64", "secret"
        )


def standard_headers(
    secrets: Sequence[str], message_id: str, now: float, body: str
) -> dict[str, str]:
    """A signature for each secret, so that a receiver may hold either during a rotation."""
    at = datetime.fromtimestamp(int(now), UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": " ".join(Webhook(key).sign(message_id, at, body) for key in secrets),
    }


def check_standard(request: SignedRequest, secrets: Sequence[str]) -> None:
    message_id, given = request.header("webhook-id"), request.header("webhook-signature").split()
    timestamp = _recent(request.header("webhook-timestamp"), request.received_at)
    try:
        expected = standard_headers(secrets, message_id, timestamp, request.body.decode())
    except UnicodeError:
        raise Unauthorized("The body is not UTF-8.") from None
    _require_match(given, expected["webhook-signature"].split())


def check_stripe(request: SignedRequest, secrets: Sequence[str]) -> None:
    parts = [part.strip().partition("=") for part in request.header("Stripe-Signature").split(",")]
    timestamp = next((text for name, _, text in parts if name == "t"), "")
    _recent(timestamp, request.received_at)
    signed = f"{timestamp}.".encode() + request.body
    _require_match(
        [text for name, _, text in parts if name == "v1"],
        [hmac.digest(secret.encode(), signed, "sha256").hex() for secret in secrets],
    )


def check_shopify(request: SignedRequest, secrets: Sequence[str]) -> None:
    given = request.header("X-Shopify-Hmac-SHA256")
    digests = [hmac.digest(secret.encode(), request.body, "sha256") for secret in secrets]
    _require_match([given], [base64.b64encode(digest).decode() for digest in digests])


def check_segment(request: SignedRequest, secrets: Sequence[str]) -> None:
    given = request.header("X-Signature")
    if request.body.lstrip().startswith(b"["):
        raise Unauthorized(
            "Segment signs only the first event of a batch, so batches are refused. "
            "Turn off batching in the destination's mapping."
        )
    _require_match(
        [given], [hmac.digest(secret.encode(), request.body, "sha1").hex() for secret in secrets]
    )


def _recent(timestamp: str, now: float) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", timestamp):
        raise Unauthorized("The signed timestamp must be whole seconds since 1970.")
    if abs(int(timestamp) - now) > TOLERANCE_SECONDS:
        raise Unauthorized(
            f"The signed timestamp is over {TOLERANCE_SECONDS} seconds from the server's clock."
        )
    return int(timestamp)


def _require_match(given: Iterable[str], expected: Sequence[str]) -> None:
    offered = (signature.encode(errors="replace") for signature in given)
    if not any(hmac.compare_digest(one, right.encode()) for one in offered for right in expected):
        raise Unauthorized("The signature does not match this source's secret and this body.")
