"""Tells a site which arm to show."""

import json
from collections.abc import Callable, Sequence, Set
from typing import Any

from backend.errors import Conflict
from backend.service import Service
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.traffic import segments
from backend.traffic.places import answer_places, best_allowed, describe, is_on_offer
from backend.traffic.requests import look, submit
from backend.traffic.rows import Entry, LockedExperiment, Place, Slate
from backend.traffic.schemas import Asking, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.users import Own
from backend.traffic.visits import Caller, Venue, Visit


def suggest(
    service: Service,
    experiment: str,
    visitors: Sequence[str | None],
    asking: Asking | None = None,
    caller: Caller | None = None,
) -> list[Suggestion]:
    """One suggestion for each visitor: a user id, or None for an anonymous one."""
    request = Suggest(experiment, visitors, asking or Asking(), caller or Caller())
    return look(service, request) if request.only_looks else submit(service, request)


class Suggest(Visit):
    def __len__(self) -> int:
        return len(self.visitors)

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment, segment, hidden = venue = self.venue(transaction)
        if (forced := self.forced_arm(transaction, venue)) is not None:
            return lambda: [describe(transaction, segment, forced, None)] * len(self)
        if hidden and next(best_allowed(transaction, segment, hidden), None) is None:
            raise Conflict("leaves no arm that can be shown", "exclude_arm_ids")
        key = self.key
        chosen = (
            self._choose_once(transaction, venue, key) if key else self._choose(transaction, venue)
        )
        answers = [_answer_in(transaction, experiment, segment, own, hidden) for own in chosen]
        return lambda: [answer() for answer in answers]

    def _choose(self, transaction: Transaction, venue: Venue) -> list[Own]:
        chosen = []
        for visitor in self.visitors:
            user_id, own, enters = self.arrive(transaction, venue, visitor)
            chosen.append(
                _enter(transaction, venue.segment, user_id, venue.hidden) if enters else own
            )
        return chosen

    def _choose_once(self, transaction: Transaction, venue: Venue, key: str) -> list[Own]:
        experiment, value = venue.experiment, venue.segment.settings.segment
        excluded = self.asking.exclude_arm_ids
        request = [self.visitors, excluded] if excluded else self.visitors
        fingerprint = fingerprint_of(request if value is None else {value: request})
        if receipt := transaction.receipts.find(experiment.id, key, fingerprint):
            return _recalled(transaction, experiment, json.loads(receipt.sequences or "[]"))
        chosen = self._choose(transaction, venue)
        if any(chosen):
            issued = json.dumps([_noted(transaction, experiment, own) for own in chosen])
            transaction.receipts.add(
                Receipt(experiment.id, key, experiment.id, fingerprint, issued, transaction.now)
            )
        return chosen


def _noted(transaction: Transaction, experiment: LockedExperiment, own: Own) -> object:
    if isinstance(own, Entry):
        return segments.number_of(transaction, experiment, own)
    return own and segments.as_receipt(own)


def _recalled(
    transaction: Transaction, experiment: LockedExperiment, noted: list[Any]
) -> list[Own]:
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
) -> Own:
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
    own: Own,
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
