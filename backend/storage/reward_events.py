"""A suggestion's events, what they add up to, and the running sums of that."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from backend.schemas.terms import Combine
from backend.storage.event_tables import reward_events, running_tallies
from backend.storage.records import ExperimentRecord, columns_of
from linbai.rewards import Gaussian, RewardModel
from linbai.tally import Tally

RUNNING_KEY = ("experiment_id", "phase", "measure", "arm", "bin")
RUNNING_SUMS = ("count", "total", "squares")


@dataclass(frozen=True, slots=True)
class RewardEvent:
    experiment_id: int
    sequence: int
    number: int
    measure: int
    event_id: str | None
    order_id: str | None
    refund: str | None
    amount: float
    currency: str | None
    value: float
    occurred_at: float | None
    received_at: float
    late: bool


EVENT_COLUMNS = columns_of(RewardEvent)


def read_events(
    connection: Connection, experiment_id: int, first: int, last: int
) -> dict[int, list[RewardEvent]]:
    """By sequence, each list in order of arrival."""
    columns = reward_events.c
    rows = connection.execute(
        select(*(columns[name] for name in EVENT_COLUMNS))
        .where(columns.experiment_id == experiment_id, columns.sequence.between(first, last))
        .order_by(columns.sequence, columns.number)
    )
    found = defaultdict(list)
    for row in rows:
        found[row.sequence].append(RewardEvent(*row))
    return dict(found)


def combined(
    events: Iterable[RewardEvent], measure: int, combine: Combine, reward: RewardModel
) -> float | None:
    """The one observation that a suggestion's events make so far, if any."""
    counted = [event for event in events if event.measure == measure and not event.late]
    if not counted:
        return None
    if combine == "sum":
        value = _net(counted)
    elif combine == "last":
        value = max(counted, key=lambda e: (e.occurred_at or e.received_at, e.number)).value
    else:
        value = counted[0].value
    return value if isinstance(reward, Gaussian) else min(max(value, reward.min), reward.max)


def _net(events: Sequence[RewardEvent]) -> float:
    """It does not depend on their order. No order is refunded by more than it was worth."""
    by_order = defaultdict(list)
    for event in events:
        by_order[event.order_id].append(event)
    parts = [event.value for event in by_order.pop(None, [])]
    has_unnamed = any(value > 0 for value in parts)
    for own in by_order.values():
        paid = math.fsum(event.value for event in own if event.value > 0)
        # A sender may report one refund twice: by itself, and in the total refunded so far.
        refunded = max(
            -math.fsum(event.value for event in own if event.value < 0 and not event.refund),
            *(paid if event.refund == "full" else -event.value for event in own if event.refund),
            0,
        )
        # The refund of an unknown order can only be of one that came with no id.
        parts.append(paid - (refunded if has_unnamed and not paid else min(refunded, paid)))
    return math.fsum(parts)


def origin_of(reward: RewardModel) -> float:
    """Running sums are taken from here, so that their squares keep their digits."""
    return 0.0 if isinstance(reward, Gaussian) else reward.min


def read_running(
    connection: Connection, experiment: ExperimentRecord, measure: int, after: int
) -> dict[int, Tally]:
    """By phase, for the phases after `after` that have any value."""
    columns, origin = running_tallies.c, origin_of(experiment.settings.measure(measure).reward)
    rows = connection.execute(
        select(columns.phase, columns.arm, columns.bin, *(columns[name] for name in RUNNING_SUMS))
        .where(columns.experiment_id == experiment.id, columns.phase > after)
        .where(columns.measure == measure, columns["count"] > 0)
        .order_by(columns.phase, columns.arm, columns.bin)
    )
    table = np.array([tuple(row) for row in rows], dtype=np.float64).reshape(-1, 6)
    found = {}
    for phase in np.unique(table[:, 0]):
        own = table[table[:, 0] == phase]
        (arm, bins, count), (total, squares) = own[:, 1:4].T.astype(np.int64), own[:, 4:].T
        scatter = np.maximum(squares - total**2 / count, 0)
        found[int(phase)] = Tally(arm, bins, count, total + origin * count, scatter)
    return found
