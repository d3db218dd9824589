"""Turns a signed request into a reward.

Once the signature holds, every outcome is an answer and not an error, because a sender retries
errors and in the end drops the endpoint. Only an outage is worth its retry.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, select, text

from backend.access.rotation import valid_secrets
from backend.errors import Invalid, NotFound, ServiceError
from backend.schemas.base import explain
from backend.service import Service
from backend.sources import mapping
from backend.sources.delivery_log import Particulars, log_delivery
from backend.sources.schemas import DeliveryResult
from backend.sources.senders import SCHEMES
from backend.sources.senders.base import SignedRequest
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, is_reference
from backend.storage.suggestion_ids import parse_suggestion_id
from backend.storage.tables import IS_STICKY, experiments, suggestions
from backend.storage.webhook_tables import sources
from backend.traffic import rejections, rewards
from backend.traffic.requests import submit
from backend.traffic.schemas import Reward
from backend.traffic.transaction import Transaction

_SOURCE = (
    select(sources, experiments.c.public_id.label("experiment"), experiments.c.slug)
    .join(experiments)
    .where(sources.c.public_id == bindparam("source"), experiments.c.status != DELETING)
)
_USERS = select(suggestions.c.user_id).where(
    suggestions.c.experiment_id == bindparam("experiment"),
    suggestions.c.user_id.in_(bindparam("users", expanding=True)),
    text(IS_STICKY),
)
_ADDRESS = ("experiment", "suggestion_id", "user_id")
_MADE_GOOD = ("accepted", "duplicate", "skipped", "ignored")  # a refused event, sent again
_MAX_ALIASES = 10
_PLAIN_LABEL = re.compile(r"[\w ./:-]{1,100}")
_DETAILS = {
    "duplicate": "The suggestion already has a reward, and the first one stands.",
    "late": "The event came after the suggestion's reward window had ended.",
    "mismatch": "The event's arm_id is not the arm that the suggestion showed.",
    "ignored": "The event has no suggestion id, and names no user who was counted.",
}


def receive(
    service: Service, source_id: str, headers: dict[str, str], body: bytes, *, wait: bool = False
) -> DeliveryResult:
    """Returns once the outcome is durable. A request that is not signed stores nothing."""
    source, now = _find(service, source_id), service.clock()
    scheme = SCHEMES[source.scheme]
    scheme.check(SignedRequest(headers, body, now), valid_secrets(source, now))
    # What cannot be read may have been a reward, until the mapping says otherwise.
    noted = Particulars(is_reward=True, event_id=_plain(scheme.labels(headers, {})[0]))
    try:
        event = mapping.parse_event(body)
        noted.event_id, noted.event_type = map(_plain, scheme.labels(headers, event))
        reward = _read(service, source, event, noted)
    except Invalid as error:
        reward = DeliveryResult(status="rejected", detail=str(error))
    if isinstance(reward, DeliveryResult):
        return submit(service, _LogOnly(source, noted, reward))

    def witness(transaction: Transaction, outcome: rewards.Outcome) -> None:
        _account_for(transaction, source, noted, _result(outcome))

    (outcome,) = rewards.record_all(service, [reward], wait=wait, witness=witness)
    return _result(outcome)


def _find(service: Service, source_id: str) -> AnyRow:
    if is_reference(source_id):
        with service.database.read() as connection:
            if source := connection.execute(_SOURCE, {"source": source_id}).first():
                return source
    raise NotFound("No source has this URL.")


def _plain(label: object) -> str | None:
    return label if isinstance(label, str) and _PLAIN_LABEL.fullmatch(label) else None


def _read(
    service: Service, source: AnyRow, event: dict[str, Any], noted: Particulars
) -> Reward | DeliveryResult:
    """The event's reward, or why it has none."""
    if not mapping.is_wanted(source.mapping, event):
        detail = f"Only events that meet this condition are rewards: {source.mapping['when']}"
        return DeliveryResult(status="skipped", detail=detail)
    noted.is_reward = source.mapping["when"] is not None or mapping.has_value(source.mapping, event)
    fields = mapping.read_fields(source.mapping, event)
    if str(fields.get("experiment", source.slug)) not in (source.slug, source.experiment):
        return DeliveryResult(status="skipped", detail="The event names another experiment.")
    if "suggestion_id" in fields:
        fields.pop("user_id", None)
        # A field such as client_reference_id may hold anything, an email address included.
        if parse_suggestion_id(str(fields["suggestion_id"])):
            noted.suggestion_id = fields["suggestion_id"]
    elif "user_id" not in fields:
        if not fields.get("suggest_next"):
            return DeliveryResult(status="ignored", detail=_DETAILS["ignored"])
        fields["suggestion_id"] = None
    if not noted.is_reward:
        # With no condition, the value is all that tells a reward from a page view.
        detail = f"The event has no value at {source.mapping['value']}, so it is not a reward."
        return DeliveryResult(status="skipped", detail=detail)
    if isinstance(fields.get("user_id"), list):
        fields["user_id"] = _first_known(service, source.experiment_id, fields["user_id"])
    # Naming the experiment keeps the source from rewarding any other.
    fields["experiment"] = source.experiment
    try:
        address = {name: fields[name] for name in _ADDRESS if name in fields}
        noted.address = Reward.model_validate(address | {"value": 0})
        reward = Reward.model_validate(
            fields | {"value": mapping.read_value(source.mapping, event)}
        )
    except ValidationError as error:
        raise explain(error)[0] from None
    noted.value = reward.value
    return reward


def _account_for(
    transaction: Transaction, source: AnyRow, noted: Particulars, result: DeliveryResult
) -> None:
    """Logs a delivery, and keeps count of the rewards that went astray."""
    experiment = transaction.experiments.get(source.experiment_id)
    if experiment is None:
        return  # deleted meanwhile
    log_delivery(transaction.connection, source.id, transaction.now, noted, result)
    by_event = f"event {noted.event_id}"
    has_winner = experiment.result and experiment.result["arm_ids"]
    if result.status == "unmatched":
        transaction.record_unmatched(experiment)
    elif result.status in _MADE_GOOD and noted.event_id and experiment.rejection is not None:
        rejections.clear(transaction.connection, experiment, [by_event], transaction.now)
    elif result.status == "rejected" and noted.is_reward and not has_winner:
        key = _suggestion_at_stake(transaction, noted.address, unknown=by_event)
        if key is not None:
            transaction.record_rejection(experiment, key, str(result.detail))


def _suggestion_at_stake(
    transaction: Transaction, address: Reward | None, unknown: str
) -> str | None:
    """Its sequence; None if the reward could not have counted anyway."""
    if address is None:
        return unknown
    try:
        _, entry = rewards.locate(
            transaction, address, parse_suggestion_id(address.suggestion_id or "")
        )
    except ServiceError as error:
        return None if isinstance(error, NotFound) else unknown
    return str(entry.sequence) if entry and entry.status == "pending" else None


def _first_known(service: Service, experiment_id: int, aliases: list[object]) -> object:
    """Of one visitor's ids, the first that has a suggestion, or else the first."""
    if len(aliases) == 1:
        return aliases[0]
    usable = [
        str(alias)
        for alias in aliases[:_MAX_ALIASES]
        if type(alias) in (str, int) and "\x00" not in str(alias)
    ]
    with service.database.read() as connection:
        known = set(connection.scalars(_USERS, {"experiment": experiment_id, "users": usable}))
    return next((alias for alias in usable if alias in known), aliases[0])


def _result(outcome: rewards.Outcome) -> DeliveryResult:
    if isinstance(outcome, NotFound):
        return DeliveryResult(status="unmatched", detail=str(outcome))
    if isinstance(outcome, ServiceError):
        return DeliveryResult(status="rejected", detail=str(outcome))
    return DeliveryResult(**dict(outcome), detail=_DETAILS.get(outcome.status))


@dataclass
class _LogOnly:
    """A delivery that holds no reward, as a request for a shared commit."""

    source: AnyRow
    noted: Particulars
    result: DeliveryResult

    def __len__(self) -> int:
        return 1

    def experiments(self) -> list[int]:
        return [self.source.experiment_id]

    def announce(self, transaction: Transaction) -> None:
        pass

    def apply(self, transaction: Transaction) -> Callable[[], DeliveryResult]:
        _account_for(transaction, self.source, self.noted, self.result)
        return lambda: self.result
