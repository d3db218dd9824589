"""Standard Webhooks secrets and signatures, which sources check and subscriptions send."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime

from standardwebhooks import Webhook

from backend.access.submissions import UNREPEATED, Submission
from backend.errors import Invalid

_PREFIX = "whsec_"
_MIN_KEY_BYTES = 16


def new_secret(form: Submission = UNREPEATED) -> str:
    return _PREFIX + base64.b64encode(form.random("secret", 24)).decode()


def decoded(text: str) -> bytes:
    """Empty unless it is base64, with or without its padding."""
    text = text.rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""


def require_standard_secret(secret: str) -> None:
    if len(decoded(secret.removeprefix(_PREFIX))) < _MIN_KEY_BYTES:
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
