"""Any sender that follows Standard Webhooks."""

from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from backend.access.signing import decoded, require_standard_secret, standard_headers
from backend.errors import Invalid, Unauthorized
from backend.sources.mapping import FIELDS
from backend.sources.senders.base import Scheme, SignedRequest, recent, require_match

_PUBLIC = "whpk_"
_MAX_ASYMMETRIC = 5  # each costs a pass over the body, and anyone may send them


def _check(request: SignedRequest, secrets: Sequence[str]) -> None:
    message_id, given = request.header("webhook-id"), request.header("webhook-signature").split()
    timestamp = recent(request.header("webhook-timestamp"), request.received_at)
    shared = [secret for secret in secrets if not secret.startswith(_PUBLIC)]
    keys = [decoded(secret.removeprefix(_PUBLIC)) for secret in secrets if secret not in shared]
    asymmetric = [decoded(one.removeprefix("v1a,")) for one in given if one.startswith("v1a,")]
    try:
        expected = standard_headers(shared, message_id, timestamp, request.body.decode())
        signed = f"{message_id}.{timestamp}.".encode() + request.body
    except UnicodeError:
        raise Unauthorized("The body is not UTF-8.") from None
    if any(_verifies(key, one, signed) for key in keys for one in asymmetric[:_MAX_ASYMMETRIC]):
        return
    if len(asymmetric) == len(given) and not keys:
        raise Unauthorized(
            "The signature is asymmetric (v1a). Replace the source's secret with the sender's "
            f"public key, which starts with {_PUBLIC}."
        )
    require_match(given, expected["webhook-signature"].split())


def _verifies(key: bytes, signature: bytes, signed: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, signed)
    except InvalidSignature:
        return False
    return True


def _require_secret(secret: str) -> None:
    if not secret.startswith(_PUBLIC):
        require_standard_secret(secret)
    elif len(decoded(secret.removeprefix(_PUBLIC))) != 32:
        raise Invalid(f"a public key must be {_PUBLIC} and then 32 bytes in base64", "secret")


SCHEME = Scheme(
    check=_check,
    labels=lambda headers, body: (headers.get("webhook-id"), body.get("type")),
    mapping={name: f"not_null({name}, data.{name})" for name in FIELDS if name != "when"},
    require_secret=_require_secret,
    sends_purchases=False,
)
