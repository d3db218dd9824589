"""Turns a signed request into a reward.

Once the signature holds, every outcome is an answer and not an error, because a sender retries
errors and in the end drops the endpoint. Only an outage is worth its retry.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields

from pydantic import ValidationError
from sqlalchemy import bindparam, select

from backend.errors import Conflict, Invalid, NotFound, ServiceError
from backend.schemas.base import explain
from backend.service import Service
from backend.sources import mapping
from backend.sources.delivery_log import Particulars, log_delivery
from backend.sources.reading import NO_ID, Reader, read_reward
from backend.sources.schemas import DeliveryResult
from backend.sources.senders import SCHEMES
from backend.sources.senders.base import SignedRequest
from backend.sources.signatures import require_signature
from backend.sources.warnings import notice_order_without_id
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, is_reference
from backend.storage.suggestion_ids import parse_suggestion_id
from backend.storage.tables import experiments
from backend.storage.webhook_tables import sources
from backend.traffic import rejections, rewards
from backend.traffic.aliases import add_alias
from backend.traffic.counting import key_at_stake
from backend.traffic.requests import submit
from backend.traffic.rows import LockedExperiment
from backend.traffic.schemas import NewAlias, Reward
from backend.traffic.transaction import Transaction
from backend.traffic.values import checked_value

_SOURCE = (
    select(
        sources,
        experiments.c.public_id.label("experiment"),
        experiments.c.slug,
        experiments.c.combine,
        experiments.c.reward_type,
        experiments.c.sticky,
    )
    .join(experiments)
    .where(sources.c.public_id == bindparam("source"), experiments.c.status != DELETING)
)
_MADE_GOOD = ("accepted", "duplicate", "skipped", "ignored")  # a refused event, sent again
_PLAIN_LABEL = re.compile(r"[\w ./:-]{1,100}")
_NO_ORDER = "Its order is not in the experiment. It is kept for one window, in case that comes."
_DETAILS = {
    "duplicate": "The suggestion already has this event or its reward, and the first one stands.",
    "late": "The event came after the suggestion's reward window had ended.",
    "mismatch": "The event's arm_id is not the arm that the suggestion showed.",
    "ignored": NO_ID,
}


def receive(
    service: Service, source_id: str, headers: dict[str, str], body: bytes, *, wait: bool = False
) -> DeliveryResult:
    """Returns once the outcome is durable. A request that is not signed is Unauthorized."""
    source = _find(service, source_id)
    require_signature(service, source, SignedRequest(headers, body, service.clock()))
    result = _record(service, source, headers, body, wait)
    if result.status == "ignored":
        notice_order_without_id(service, source.experiment_id)
    return result


def _record(
    service: Service, source: AnyRow, headers: dict[str, str], body: bytes, wait: bool
) -> DeliveryResult:
    scheme = SCHEMES[source.scheme]
    reader = Reader(*(getattr(source, field.name) for field in fields(Reader)))
    # What cannot be read may have been a reward, until the mapping says otherwise.
    noted = Particulars(is_reward=True, event_id=_plain(scheme.labels(headers, {})[0]))
    try:
        event = mapping.parse_event(body)
        noted.event_id, noted.event_type = map(_plain, scheme.labels(headers, event))
        joined = _join_ids(service, scheme.same_person(event))
        reward = read_reward(service, reader, event, noted)
        if joined and isinstance(reward, DeliveryResult) and reward.status == "skipped":
            reward.detail = f"It is not a reward. {joined}"
    except Invalid as error:
        reward = DeliveryResult(status="rejected", detail=str(error))
    if isinstance(reward, DeliveryResult):
        return submit(service, _LogOnly(source, noted, reward))

    def witness(transaction: Transaction, outcome: rewards.Outcome) -> None:
        _account_for(transaction, source, noted, _result(outcome, reward), reward)

    (outcome,) = rewards.record_all(service, [reward], wait=wait, witness=witness)
    return _result(outcome, reward)


def _join_ids(service: Service, pairs: list[tuple[object, object]]) -> str | None:
    """Says what became of them, for the log."""
    said = None
    for user_id, alias in pairs:
        if user_id is not None and alias is not None:
            try:
                add_alias(service, NewAlias.model_validate({"user_id": user_id, "alias": alias}))
            except ValidationError as error:
                return f"Its ids were not joined: {explain(error)[0]}"
            except (Invalid, Conflict) as error:
                return f"Its ids were not joined: {error}"
            said = "Its ids now stand for one person."
    return said


def _find(service: Service, source_id: str) -> AnyRow:
    if is_reference(source_id):
        with service.database.read() as connection:
            if source := connection.execute(_SOURCE, {"source": source_id}).first():
                return source
    raise NotFound("No source has this URL.")


def _plain(label: object) -> str | None:
    return label if isinstance(label, str) and _PLAIN_LABEL.fullmatch(label) else None


def _account_for(
    transaction: Transaction,
    source: AnyRow,
    noted: Particulars,
    result: DeliveryResult,
    reward: Reward | None = None,
) -> None:
    """Logs a delivery, and keeps count of the rewards that went astray."""
    experiment = transaction.experiments.get(source.experiment_id)
    if experiment is None:
        return  # deleted meanwhile
    noted.counted_value = None  # a transaction may be tried again, with another outcome
    if result.status == "accepted" and reward:
        noted.counted_value = checked_value(experiment.settings, reward)
    log_delivery(transaction.connection, source.id, transaction.now, noted, result)
    if experiment.forgotten_at is not None:
        return  # nothing is at stake any more
    by_event = f"event {noted.event_id}"
    parts = transaction.parts(experiment)
    if result.status == "unmatched":
        transaction.record_unmatched(experiment)
    elif result.status in _MADE_GOOD and noted.event_id:
        for part in parts:
            if part.rejection is not None:
                rejections.clear(transaction.connection, part, [by_event], transaction.now)
    elif result.status == "rejected" and noted.is_reward:
        anywhere = [(part, by_event) for part in parts]
        for part, key in _at_stake(transaction, noted.address, unknown=anywhere):
            if not (part.result and part.result["arm_ids"]):
                transaction.record_rejection(part, key, str(result.detail))


def _at_stake(
    transaction: Transaction, address: Reward | None, unknown: list[tuple[LockedExperiment, str]]
) -> list[tuple[LockedExperiment, str]]:
    """Where a refusal is kept, and its key; nowhere if the reward could not have counted anyway."""
    if address is None:
        return unknown
    try:
        experiment, entry = rewards.locate(
            transaction, address, parse_suggestion_id(address.suggestion_id or "")
        )
    except ServiceError as error:
        return [] if isinstance(error, NotFound) else unknown
    key = key_at_stake(transaction, experiment, entry, address) if experiment and entry else None
    return [(experiment, key)] if experiment and key else []


def _result(outcome: rewards.Outcome, reward: Reward) -> DeliveryResult:
    if isinstance(outcome, NotFound):
        return DeliveryResult(status="unmatched", detail=str(outcome))
    if isinstance(outcome, ServiceError):
        return DeliveryResult(status="rejected", detail=str(outcome))
    if outcome.status == "ignored" and reward.follows_an_order:
        return DeliveryResult(status="skipped", detail=_NO_ORDER)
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
