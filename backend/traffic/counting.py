"""How a reward counts for its suggestion: alone, as a part of a total, or for a metric."""

from backend.errors import Invalid
from backend.storage.reward_events import RewardEvent, combined
from backend.traffic import early_events, rejections
from backend.traffic.places import is_on_offer
from backend.traffic.rows import Entry, LockedExperiment
from backend.traffic.schemas import Reward, RewardStatus
from backend.traffic.transaction import Transaction
from backend.traffic.values import NoRate, checked_value, measure_of

MAX_EVENTS = 1000  # for one suggestion


def count(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry, reward: Reward
) -> RewardStatus:
    if reward.value < 0 and reward.order_id is not None and reward.currency is None:
        # A refund that names no currency is in its order's.
        events = transaction.events.of[experiment.id, entry.sequence]
        paid_in = (e.currency for e in events if e.order_id == reward.order_id and e.value > 0)
        reward = reward.model_copy(update={"currency": next(paid_in, None)})
    try:
        value = checked_value(experiment.settings, reward)
    except NoRate as error:
        if key := key_at_stake(transaction, experiment, entry, reward):
            transaction.record_rejection(experiment, key, str(error))
        raise
    if reward.arm_id and not _names_its_arm(transaction, experiment, entry, reward.arm_id):
        transaction.record_unmatched(experiment)
        return "mismatch"
    if entry.status == "pending" and transaction.now > entry.expires_at:
        transaction.expire(experiment, entry)
    how = _count_alone if stands_alone(experiment, reward) else _count_part
    status = how(transaction, experiment, entry, reward, value)
    if status == "accepted" and reward.order_id is not None and reward.value >= 0:
        for early in early_events.take(transaction.connection, experiment, reward.order_id):
            try:
                count(transaction, experiment, entry, early)
            except Invalid as error:
                if key := key_at_stake(transaction, experiment, entry, early):
                    transaction.record_rejection(experiment, key, str(error))
    return status


def _names_its_arm(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry, arm_id: str
) -> bool:
    same = transaction.positions.get((experiment.id, arm_id)) == entry.arm
    # After the close, or with their arm off offer, a user is rightly shown another.
    is_open = entry.status == "pending" and experiment.status != "closed"
    if is_open and (same or is_on_offer(transaction, experiment, entry.arm)):
        transaction.record_named_arm(experiment, entry, same=same)
    return same


def stands_alone(experiment: LockedExperiment, reward: Reward) -> bool:
    """Whether it would be the suggestion's one reward."""
    return experiment.settings.combine == "first" and reward.metric is None


def key_at_stake(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry, reward: Reward
) -> str | None:
    """What a refusal is kept under until it is made good; None if it could not have counted."""
    if experiment.result and experiment.result["arm_ids"]:
        return None
    if stands_alone(experiment, reward):
        return str(entry.sequence) if entry.status == "pending" else None
    if transaction.now > entry.expires_at or _earlier(transaction, experiment, entry, reward):
        return None
    return _key(entry, reward.metric, reward.event_id)


def _earlier(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry, reward: Reward
) -> RewardEvent | None:
    """The stored event that makes this one a repeat."""
    settings = experiment.settings
    keys = [None, *(metric["key"] for metric in settings.metrics or ())]
    for event in transaction.events.of[experiment.id, entry.sequence]:
        is_repeat = reward.event_id is not None and event.event_id == reward.event_id
        if keys[event.measure] == reward.metric and (is_repeat or settings.combine == "first"):
            return event
    return None


def _key(entry: Entry, metric: str | None, event_id: str | None) -> str:
    return f"{entry.sequence}/{metric}/{event_id}"


def _count_alone(
    transaction: Transaction,
    experiment: LockedExperiment,
    entry: Entry,
    reward: Reward,
    value: float,
) -> RewardStatus:
    if entry.status == "rewarded":
        return "duplicate"
    if entry.status == "pending":
        transaction.accept(experiment, entry, value)
        if reward.order_id or reward.currency:
            _add_event(transaction, experiment, entry, reward, value, late=False)
        return "accepted"
    if entry.status == "expired":
        transaction.record_late(experiment, entry, value)
    return "late"


def _count_part(
    transaction: Transaction,
    experiment: LockedExperiment,
    entry: Entry,
    reward: Reward,
    value: float,
) -> RewardStatus:
    settings, events = experiment.settings, transaction.events.of[experiment.id, entry.sequence]
    measure = measure_of(settings, reward.metric)
    if earlier := _earlier(transaction, experiment, entry, reward):
        if settings.combine == "sum" and earlier.amount * reward.value < 0:
            raise Invalid("is taken: a refund needs another id than its order", "event_id")
        return "late" if earlier.late else "duplicate"
    if len(events) >= MAX_EVENTS:
        raise Invalid(f"a suggestion takes at most {MAX_EVENTS:,} events", "event_id")
    # Another process's clock may differ, so what has settled decides too.
    settled = entry.phase <= experiment.watched_phases if measure else entry.status != "pending"
    late, kind = settled or transaction.now > entry.expires_at, settings.measure(measure).reward
    before = combined(events, measure, settings.combine, kind)
    _add_event(transaction, experiment, entry, reward, value, late=late)
    if late:
        if not measure:
            transaction.record_late_part(experiment, entry, value)
        return "late"
    after = combined(events, measure, settings.combine, kind)
    transaction.revise(experiment, entry, measure, before, after)
    if experiment.rejection is not None:
        keys = [_key(entry, reward.metric, event_id) for event_id in (reward.event_id, None)]
        rejections.clear(transaction.connection, experiment, keys, transaction.now)
    return "accepted"


def _add_event(
    transaction: Transaction,
    experiment: LockedExperiment,
    entry: Entry,
    reward: Reward,
    value: float,
    *,
    late: bool,
) -> None:
    settings = experiment.settings
    measure = measure_of(settings, reward.metric)
    event = RewardEvent(
        experiment_id=experiment.id,
        sequence=entry.sequence,
        number=len(transaction.events.of[experiment.id, entry.sequence]),
        measure=measure,
        event_id=reward.event_id,
        order_id=reward.order_id,
        refund=reward.refund,
        amount=reward.value,
        currency=reward.currency,
        value=value,
        occurred_at=reward.occurred_at.timestamp() if reward.occurred_at else None,
        received_at=transaction.now,
        late=late,
    )
    transaction.events.add(event)
    # With no currency of its own, an experiment adds amounts as they come. It must then say so.
    is_added = not late and value and settings.measure(measure).type != "binary"
    if reward.currency and is_added and settings.currency is None and experiment.result is None:
        seen = {*(experiment.currencies or "").split(), reward.currency}
        experiment.currencies = " ".join(sorted(seen)[:20])
