"""Tells a site which row of arms to show."""

import json
import random
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass

from backend.service import Service
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.traffic import segments
from backend.traffic.places import answer_places, best_allowed, hidden_arms
from backend.traffic.requests import submit
from backend.traffic.rows import LockedExperiment, Place, Slate
from backend.traffic.schemas import SlateRequest, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder
from linbai.slates import compose

_DRAWS_PER_PLACE = 2  # at most: a design may have fewer arms than the slate has places


def suggest_slate(
    service: Service, experiment: str, request: SlateRequest, idempotency_key: str | None = None
) -> list[Suggestion]:
    """Distinct arms, in the order to show."""
    return submit(service, _Slate(experiment, request, idempotency_key))


@dataclass(frozen=True)
class _Slate:
    experiment: str
    request: SlateRequest
    key: str | None

    def __len__(self) -> int:
        return self.request.count

    def experiments(self) -> Iterable[str]:
        return (self.experiment,)

    def announce(self, transaction: Transaction) -> None:
        if experiment := transaction.experiments.get(self.experiment):
            if self.key is not None:
                transaction.receipts.want(experiment.id, self.key)
            if experiment.settings.sticky and self.request.user_id is not None:
                segments.want_user(transaction, experiment, self.request.user_id)
            for arm_id in self.request.exclude_arm_ids:
                transaction.positions.want((experiment.id, arm_id))

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment, request = transaction.experiment(self.experiment), self.request
        segment = segments.segment_for(transaction, experiment, request.context)
        hidden = hidden_arms(transaction, experiment, request.exclude_arm_ids)
        fingerprint = fingerprint_of(request.model_dump()) if self.key else ""
        if self.key and (
            receipt := transaction.receipts.find(experiment.id, self.key, fingerprint)
        ):
            slate = segments.from_receipt(
                transaction, experiment, json.loads(str(receipt.sequences))
            )
        else:
            before, slate = segment.issued, self._choose(transaction, experiment, segment, hidden)
            if self.key and segment.issued > before:
                stored, now = json.dumps(segments.as_receipt(slate)), transaction.now
                transaction.receipts.add(
                    Receipt(experiment.id, self.key, experiment.id, fingerprint, stored, now)
                )
        return answer_places(transaction, segment, slate, request.count, hidden)

    def _choose(
        self,
        transaction: Transaction,
        experiment: LockedExperiment,
        segment: LockedExperiment,
        hidden: Set[int],
    ) -> Slate:
        user_id = self.request.user_id
        if is_placeholder(user_id):
            transaction.record_placeholder(segment)
            user_id = None
        if experiment.settings.sticky and user_id is not None:
            if entry := segments.find_user(transaction, experiment, user_id):
                return segments.slate_of(transaction, experiment, entry)
            if known := segments.find_slate(transaction, experiment, user_id):
                return known
        return Slate(segment, _draw(transaction, segment, self.request.count, user_id, hidden))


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
