"""What a sticky user already has in an experiment, under any of their ids, and who may enter."""

import hashlib
import math
import random

from backend.traffic.rows import Entry, LockedExperiment, Slate
from backend.traffic.schemas import Reward
from backend.traffic.transaction import Transaction

Own = Entry | Slate | None  # a suggestion, the places that stand in for one, or nothing


def want_own(transaction: Transaction, experiment: LockedExperiment, user_id: str) -> None:
    if transaction.has_aliases:
        transaction.people.want((experiment.id, user_id))
    transaction.want_user(experiment, user_id)


def find_own(
    transaction: Transaction,
    experiment: LockedExperiment,
    user_id: str,
    reward: Reward | None = None,
) -> Own:
    """Where several of a person's ids have an arm, the earliest stands.

    But a `reward` that came before the alias stays where it went, or a retry would count twice.
    And a new one passes over a suggestion that has lapsed, or it would be lost as late.
    """
    if experiment.forgotten_at is not None:
        return None  # its rows are going
    person = transaction.people.get((experiment.id, user_id)) if transaction.has_aliases else None
    if person is None:
        return _under_one_id(transaction, experiment, user_id)
    owns = [own for one in person.user_ids if (own := _under_one_id(transaction, experiment, one))]
    if reward and len(owns) > 1:
        owns = (
            [own for own in owns if _has_had(transaction, own, reward)]
            or [own for own in owns if not _has_lapsed(transaction, own)]
            or owns
        )
    return min(owns, key=lambda own: _entered(transaction, own), default=None)


def is_let_in(transaction: Transaction, experiment: LockedExperiment, user_id: str | None) -> bool:
    """By `traffic_share`. A person's draw is fixed, so raising the share keeps those who are in."""
    settings = experiment.settings
    if settings.traffic_share == 1:
        return True
    if user_id is None:
        return random.random() < settings.traffic_share
    if transaction.has_aliases and (
        person := transaction.people.get((experiment.owner_id, user_id))
    ):
        user_id = person.id
    draw = hashlib.blake2b(f"{settings.secret}/share/{user_id}".encode(), digest_size=6).digest()
    return int.from_bytes(draw) < settings.traffic_share * 2**48


def _under_one_id(transaction: Transaction, experiment: LockedExperiment, user_id: str) -> Own:
    """A sticky user is counted once, in the first segment that they came from."""
    for part in transaction.parts(experiment):
        if entry := transaction.users.get((part.id, user_id)):
            return entry
        if part.has_slates and (places := transaction.slates.of.get((part.id, user_id))):
            return Slate(part, places)
    return None


def _suggestions(transaction: Transaction, own: Entry | Slate) -> list[Entry]:
    if isinstance(own, Entry):
        return [own]
    counted = (place.sequence for place in own.places if place.sequence is not None)
    return [transaction.entries[own.home.id, sequence] for sequence in counted]


def _has_had(transaction: Transaction, own: Entry | Slate, reward: Reward) -> bool:
    return any(
        (reward.event_id is not None and event.event_id == reward.event_id)
        or (reward.order_id is not None and event.order_id == reward.order_id)
        for entry in _suggestions(transaction, own)
        for event in transaction.events.of[entry.experiment_id, entry.sequence]
    )


def _has_lapsed(transaction: Transaction, own: Entry | Slate) -> bool:
    """Whether its window is over, and no reward has come for it."""
    return all(
        transaction.now > entry.expires_at and entry.value is None
        for entry in _suggestions(transaction, own)
    )


def _entered(transaction: Transaction, own: Entry | Slate) -> tuple[float, int]:
    """Places of which none was counted have no time, and come last."""
    times = ((entry.issued_at, entry.sequence) for entry in _suggestions(transaction, own))
    return min(times, default=(math.inf, 0))
