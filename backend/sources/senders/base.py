"""What every sender has. Its signature check passes, or raises Unauthorized with the cause."""

import hmac
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from backend.errors import Invalid, Unauthorized
from backend.sources.mapping import FIELDS, Expressions
from backend.storage.records import ExperimentSettings

TOLERANCE_SECONDS = 300


@dataclass(frozen=True)
class SignedRequest:
    headers: dict[str, str]  # by lower-case name
    body: bytes
    received_at: float

    def header(self, name: str) -> str:
        if value := self.headers.get(name.lower(), "").strip():
            return value
        raise Unauthorized(f"The request has no {name} header.")


def require_text_secret(secret: str) -> None:
    if not secret.isprintable():
        raise Invalid("must be one line of printable text", "secret")


def recent(timestamp: str, now: float) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", timestamp):
        raise Unauthorized("The signed timestamp must be whole seconds since 1970.")
    if abs(int(timestamp) - now) > TOLERANCE_SECONDS:
        raise Unauthorized(
            f"The signed timestamp is over {TOLERANCE_SECONDS} seconds from the server's clock."
        )
    return int(timestamp)


def require_match(given: Iterable[str], expected: Sequence[str]) -> None:
    offered = (signature.encode(errors="replace") for signature in given)
    if not any(hmac.compare_digest(one, right.encode()) for one in offered for right in expected):
        raise Unauthorized("The signature does not match this source's secret and this body.")


Labeller = Callable[[dict[str, str], dict[str, Any]], tuple[object, object]]


@dataclass(frozen=True)
class Scheme:
    check: Callable[[SignedRequest, Sequence[str]], None]
    labels: Labeller  # the event's id and type, from the headers and the body
    mapping: Expressions
    # How to read its refunds, where rewards are summed. `value` is the amount that went back.
    refunds: Expressions = field(default_factory=dict)
    require_secret: Callable[[str], None] = require_text_secret
    # From the body and `count_trials`: why an event is no reward, under any mapping.
    reason_to_skip: Callable[[dict[str, Any], bool], str | None] = lambda event, count_trials: None
    # From the body: a user id and an alias, if the event says that they are one person.
    same_person: Callable[[dict[str, Any]], list[tuple[object, object]]] = lambda event: []
    chooses_secret: bool = False  # the sender makes the secret, often after it is given the URL
    sends_purchases: bool = True  # under its default `when`

    def default_mapping(self, settings: ExperimentSettings) -> Expressions:
        mapping = dict.fromkeys(FIELDS) | self.mapping
        # A body may have fields of these names that mean something else.
        if not settings.metrics:
            mapping["metric"] = None
        if settings.combine != "last":
            mapping["occurred_at"] = None
        if self.sends_purchases and settings.reward_type == "binary":
            mapping["value"] = "`1`"
        if self.sends_purchases and not settings.sticky:
            mapping["user_id"] = None
        return mapping

    def in_effect(self, stored: Expressions) -> Expressions:
        """A mapping that was stored before currencies were read has no entry for them."""
        if self.sends_purchases and stored["value"] == self.mapping["value"]:
            return {"currency": self.mapping["currency"]} | stored
        return stored
