"""Standard Webhooks secrets and signatures, which sources check and subscriptions send."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from secrets import token_bytes

from standardwebhooks import Webhook

from backend.errors import Invalid

_PREFIX = "whsec_"
_MIN_KEY_BYTES = 16


def new_secret() -> str:
    return _PREFIX + base64.b64encode(token_bytes(24)).decode()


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
