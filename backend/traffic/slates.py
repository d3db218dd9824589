"""Tells a site which row of arms to show."""

import json
import random
from collections.abc import Callable, Set

from backend.service import Service
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.traffic import segments
from backend.traffic.places import answer_places, best_allowed, describe
from backend.traffic.requests import look, submit
from backend.traffic.rows import Entry, LockedExperiment, Place, Slate
from backend.traffic.schemas import SlateRequest, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.visits import Caller, Venue, Visit
from linbai.slates import compose

_DRAWS_PER_PLACE = 2  # at most: a design may have fewer arms than the slate has places


def suggest_slate(
    service: Service, experiment: str, asked: SlateRequest, caller: Caller
) -> list[Suggestion]:
    """Distinct arms, in the order to show."""
    request = _Slate(experiment, [asked.user_id], asked, caller)
    return look(service, request) if request.only_looks else submit(service, request)


class _Slate(Visit):
    asking: SlateRequest

    def __len__(self) -> int:
        return self.asking.count

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment, segment, hidden = venue = self.venue(transaction)
        if (forced := self.forced_arm(transaction, venue)) is not None:
            rest = answer_places(transaction, segment, None, len(self) - 1, hidden | {forced})
            return lambda: [describe(transaction, segment, forced, None), *rest()]
        key = self.key
        sent = self.asking.model_dump(exclude={"peek", "force_arm_id"}) if key else None
        fingerprint = fingerprint_of(sent) if key else ""
        if key and (receipt := transaction.receipts.find(experiment.id, key, fingerprint)):
            slate = segments.from_receipt(
                transaction, experiment, json.loads(str(receipt.sequences))
            )
        else:
            before, slate = segment.issued, self._choose(transaction, venue)
            if key and segment.issued > before:
                stored, now = json.dumps(segments.as_receipt(slate)), transaction.now
                transaction.receipts.add(
                    Receipt(experiment.id, key, experiment.id, fingerprint, stored, now)
                )
        return answer_places(transaction, segment, slate, len(self), hidden)

    def _choose(self, transaction: Transaction, venue: Venue) -> Slate:
        experiment, segment, hidden = venue
        user_id, own, enters = self.arrive(transaction, venue, self.asking.user_id)
        if isinstance(own, Entry):
            return segments.slate_of(transaction, experiment, own)
        places = _draw(transaction, segment, len(self), user_id, hidden) if enters else []
        return own or Slate(segment, places)


def _draw(
    transaction: Transaction,
    experiment: LockedExperiment,
    count: int,
    user_id: str | None,
    hidden: Set[int],
) -> list[Place]:
    """The next slots' distinct arms. None at all where nothing is being counted.

    A hidden arm uses up a place. So which slots a visitor takes never depends on who they are.
    """
    first, drawn = experiment.issued, dict[int, int | None]()  # by arm, its suggestion's number
    for _ in range(_DRAWS_PER_PLACE * count):
        if len(drawn) == count or (arm := transaction.next_arm(experiment)) is None:
            break
        if arm in drawn or arm in hidden:
            transaction.skip(experiment, arm, excluded=arm not in drawn)
            drawn.setdefault(arm, None)
        else:
            drawn[arm] = transaction.enter(experiment, arm, user_id, sticky=False).sequence
    if not drawn:
        return []
    others = best_allowed(transaction, experiment, hidden)
    shuffler = random.Random(experiment.settings.seed << 64 | first)
    shown = compose(list(drawn), count, others, hidden, shuffler)
    places = [Place(place.arm, drawn.get(place.arm)) for place in shown]
    experiment.slates += 1
    experiment.slate_places += sum(sequence is not None for sequence in drawn.values())
    experiment.slate_size = count if experiment.slate_size in (None, count) else 0
    if places and experiment.settings.sticky and user_id is not None:
        transaction.slates.add(experiment.id, user_id, places)
    return places
