"""Tells a site which arm to show."""

import json
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from backend.errors import Conflict
from backend.service import Service
from backend.storage.arms import find_arm
from backend.storage.experiments import find
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.traffic import segments
from backend.traffic.places import answer_places, best_allowed, describe, hidden_arms, is_on_offer
from backend.traffic.requests import submit
from backend.traffic.rows import Entry, LockedExperiment, Place, Slate
from backend.traffic.schemas import Context, ShownArm, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder

_Own = Entry | Slate | None  # a suggestion, the places that stand in for one, or nothing


def suggest(
    service: Service,
    experiment: str,
    visitors: Sequence[str | None],
    idempotency_key: str | None = None,
    context: Context | None = None,
    exclude_arm_ids: Sequence[str] = (),
) -> list[Suggestion]:
    """One suggestion for each visitor: a user id, or None for an anonymous one."""
    return submit(
        service, _Suggest(experiment, visitors, idempotency_key, context, exclude_arm_ids)
    )


def preview(service: Service, reference: str, arm_id: str) -> Suggestion:
    """What a visitor who is shown this arm would get. It changes nothing."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        arm = find_arm(connection, experiment.id, arm_id, "force_arm_id")
    return Suggestion(
        id=None,
        experiment_id=experiment.public_id,
        experiment_status=experiment.decisions.status,
        arm=ShownArm(id=arm.arm_id, name=arm.name, payload=arm.payload),
        counted=False,
        expires_at=None,
    )


@dataclass(frozen=True)
class _Suggest:
    experiment: str
    visitors: Sequence[str | None]
    key: str | None
    context: Context | None
    excluded: Sequence[str]

    def __len__(self) -> int:
        return len(self.visitors)

    def experiments(self) -> Iterable[str]:
        return (self.experiment,)

    def announce(self, transaction: Transaction) -> None:
        if experiment := transaction.experiments.get(self.experiment):
            if self.key is not None:
                transaction.receipts.want(experiment.id, self.key)
            for user_id in self.visitors:
                if experiment.settings.sticky and user_id is not None:
                    segments.want_user(transaction, experiment, user_id)
            for arm_id in self.excluded:
                transaction.positions.want((experiment.id, arm_id))

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment = transaction.experiment(self.experiment)
        segment = segments.segment_for(transaction, experiment, self.context)
        hidden = hidden_arms(transaction, experiment, self.excluded)
        if hidden and next(best_allowed(transaction, segment, hidden), None) is None:
            raise Conflict("leaves no arm that can be shown", "exclude_arm_ids")
        if self.key is None:
            chosen = self._choose(transaction, experiment, segment, hidden)
        else:
            chosen = self._choose_once(transaction, experiment, segment, hidden, self.key)
        answers = [_answer_in(transaction, experiment, segment, own, hidden) for own in chosen]
        return lambda: [answer() for answer in answers]

    def _choose(
        self,
        transaction: Transaction,
        experiment: LockedExperiment,
        segment: LockedExperiment,
        hidden: Set[int],
    ) -> list[_Own]:
        chosen = []
        for user_id in self.visitors:
            if user_id is not None and is_placeholder(user_id):
                transaction.record_placeholder(segment)
                chosen.append(_enter(transaction, segment, None, hidden))
                continue
            known: _Own = None
            if experiment.settings.sticky and user_id:
                known = segments.find_user(transaction, experiment, user_id)
                known = known or segments.find_slate(transaction, experiment, user_id)
            chosen.append(known or _enter(transaction, segment, user_id, hidden))
        return chosen

    def _choose_once(
        self,
        transaction: Transaction,
        experiment: LockedExperiment,
        segment: LockedExperiment,
        hidden: Set[int],
        key: str,
    ) -> list[_Own]:
        value = segment.settings.segment
        request = [self.visitors, self.excluded] if self.excluded else self.visitors
        fingerprint = fingerprint_of(request if value is None else {value: request})
        if receipt := transaction.receipts.find(experiment.id, key, fingerprint):
            return _recalled(transaction, experiment, json.loads(receipt.sequences or "[]"))
        chosen = self._choose(transaction, experiment, segment, hidden)
        if any(chosen):
            issued = json.dumps([_noted(transaction, experiment, own) for own in chosen])
            transaction.receipts.add(
                Receipt(experiment.id, key, experiment.id, fingerprint, issued, transaction.now)
            )
        return chosen


def _noted(transaction: Transaction, experiment: LockedExperiment, own: _Own) -> object:
    if isinstance(own, Entry):
        return segments.number_of(transaction, experiment, own)
    return own and segments.as_receipt(own)


def _recalled(
    transaction: Transaction, experiment: LockedExperiment, noted: list[Any]
) -> list[_Own]:
    keys = {n: segments.entry_key(transaction, experiment, n) for n in noted if isinstance(n, int)}
    for key in keys.values():
        transaction.entries.want(key)
    return [
        transaction.entries[keys[own]]
        if isinstance(own, int)
        else own and segments.from_receipt(transaction, experiment, own)
        for own in noted
    ]


def _enter(
    transaction: Transaction, experiment: LockedExperiment, user_id: str | None, hidden: Set[int]
) -> _Own:
    if (arm := transaction.next_arm(experiment)) is None:
        return None
    if arm not in hidden:
        return transaction.enter(experiment, arm, user_id, sticky=experiment.settings.sticky)
    transaction.skip(experiment, arm, excluded=True)
    places = [Place(next(best_allowed(transaction, experiment, hidden)), None)]
    if experiment.settings.sticky and user_id is not None:
        # Or their next visit would take a slot, and the other arms would get more such visitors.
        transaction.slates.add(experiment.id, user_id, places)
    return Slate(experiment, places)


def _answer_in(
    transaction: Transaction,
    experiment: LockedExperiment,
    segment: LockedExperiment,
    own: _Own,
    hidden: Set[int],
) -> Callable[[], Suggestion]:
    """A user who came first from another segment keeps that one's arm, until it closes."""
    if hidden or isinstance(own, Slate):
        slate = segments.slate_of(transaction, experiment, own) if isinstance(own, Entry) else own
        answer = answer_places(transaction, segment, slate, 1, hidden)
        # Their first segment may have withdrawn all that they may see.
        return lambda: (answer() or answer_places(transaction, segment, None, 1, hidden)())[0]
    home = segments.segment_of(transaction, experiment, own) if own else segment
    if own and home.status == "closed":
        transaction.record_uncounted(home)
        return answer_with(transaction, segment, None)
    return answer_with(transaction, home, own)


def answer_with(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry | None
) -> Callable[[], Suggestion]:
    """A closed experiment, then an arm that is off offer, overrule the visitor's own suggestion."""
    own = None if experiment.status == "closed" else entry
    if entry and not own:
        transaction.record_uncounted(experiment)
    transaction.arms.want((experiment.id, own.arm if own else experiment.default_arm))

    def answer() -> Suggestion:
        if own and is_on_offer(transaction, experiment, own.arm):
            return describe(transaction, experiment, own.arm, own)
        return describe(transaction, experiment, experiment.default_arm, None)

    return answer
