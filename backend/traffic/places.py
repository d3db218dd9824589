"""What a visitor is shown: their own places where those may be shown, and else the best arms."""

import threading
from collections.abc import Callable, Iterator, Sequence, Set
from functools import lru_cache, partial
from itertools import islice

from cachetools import LRUCache

from backend.results.lineup import read_lineup
from backend.schemas.base import as_time
from backend.storage.experiments import find
from backend.storage.segments import shown_name
from backend.storage.suggestion_ids import suggestion_id
from backend.traffic.rows import Entry, LockedExperiment, Place, Slate
from backend.traffic.schemas import Suggestion
from backend.traffic.transaction import Transaction
from linbai.arrays import IntArray

_as_time = lru_cache(16)(as_time)  # a transaction's new suggestions all expire together

# Whatever changes a lineup raises its experiment's version.
_lineups: LRUCache[str, tuple[int, IntArray]] = LRUCache(256)
_lineups_lock = threading.Lock()


def hidden_arms(
    transaction: Transaction, experiment: LockedExperiment, arm_ids: Sequence[str]
) -> set[int]:
    """An id that is no arm's is passed over: what a visitor has seen may be in no experiment."""
    found = (transaction.positions.get((experiment.id, arm_id)) for arm_id in arm_ids)
    return {arm for arm in found if arm is not None}


def best_allowed(
    transaction: Transaction, experiment: LockedExperiment, hidden: Set[int], *, is_in: bool = True
) -> Iterator[int]:
    """Best first. For a visitor who is not being counted, the default arm comes before all."""
    first = None if is_in and transaction.is_issuing(experiment) else experiment.default_arm
    if first is not None and first not in hidden:
        yield first
    for arm in map(int, _lineup(transaction, experiment)):
        if arm != first and arm not in hidden:
            yield arm


def answer_places(
    transaction: Transaction,
    segment: LockedExperiment,
    slate: Slate | None,
    count: int,
    hidden: Set[int],
) -> Callable[[], list[Suggestion]]:
    """`count` distinct arms, or all that are allowed. Own places keep their positions."""
    if slate and slate.home.status == "closed":
        transaction.record_uncounted(slate.home)
        slate = None
    experiment, own = slate or Slate(segment, [])
    for place in own:
        transaction.arms.want((experiment.id, place.arm))
        if place.sequence is not None:
            transaction.entries.want((experiment.id, place.sequence))

    def may_show(place: Place) -> bool:
        return place.arm not in hidden and is_on_offer(transaction, experiment, place.arm)

    def answer() -> list[Suggestion]:
        kept = [place if may_show(place) else None for place in own]
        reserve = filter(None, kept[count:])
        shown = [place or next(reserve, None) for place in kept[:count]]
        shown += [None] * (count - len(shown))
        taken = {place.arm for place in shown if place}
        allowed = best_allowed(transaction, experiment, hidden | taken, is_in=bool(own))
        others = islice(allowed, count - len(taken))
        fill = map(partial(Place, sequence=None), others)
        filled = list(filter(None, (place or next(fill, None) for place in shown)))
        for place in filled:
            transaction.arms.want((experiment.id, place.arm))
        return [
            describe(
                transaction,
                experiment,
                arm,
                None if sequence is None else transaction.entries[experiment.id, sequence],
            )
            for arm, sequence in filled
        ]

    return answer


def is_on_offer(transaction: Transaction, experiment: LockedExperiment, arm: int) -> bool:
    return transaction.arms[experiment.id, arm].is_on_offer


def describe(
    transaction: Transaction, experiment: LockedExperiment, arm: int, counted: Entry | None
) -> Suggestion:
    return Suggestion(
        id=suggestion_id(experiment.id, experiment.settings, counted.sequence, counted.token)
        if counted
        else None,
        experiment_id=shown_name(experiment.public_id),
        segment=experiment.settings.segment,
        experiment_status=experiment.status,
        arm=transaction.arms[experiment.id, arm].shown,
        counted=counted is not None,
        expires_at=_as_time(counted.expires_at) if counted else None,
    )


def _lineup(transaction: Transaction, experiment: LockedExperiment) -> IntArray:
    with _lineups_lock:
        known = _lineups.get(experiment.public_id)
    if known is None or known[0] != experiment.version:
        decisions = find(transaction.connection, experiment.id).decisions
        known = experiment.version, read_lineup(transaction.connection, experiment.id, decisions)
        with _lineups_lock:
            _lineups[experiment.public_id] = known
    return known[1]
