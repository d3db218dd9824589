"""Events that name an order which has not come yet. Senders deliver in any order."""

from sqlalchemy import Connection, delete, insert

from backend.storage.event_tables import early_events
from backend.traffic.rows import LockedExperiment
from backend.traffic.schemas import Reward

_COLUMNS = early_events.c


def keep(connection: Connection, experiment: LockedExperiment, reward: Reward, now: float) -> None:
    """For one reward window. Most are of orders that were never in the experiment."""
    key = f"{reward.metric}/{reward.event_id}"
    old = _COLUMNS.received_at < now - experiment.settings.window_seconds
    for gone in (old, (_COLUMNS.order_id == reward.order_id) & (_COLUMNS["key"] == key)):
        connection.execute(
            delete(early_events).where(_COLUMNS.experiment_id == experiment.owner_id, gone)
        )
    stored = reward.model_dump(mode="json", exclude_none=True, exclude={"suggestion_id", "user_id"})
    row = {"order_id": reward.order_id, "key": key, "received_at": now, "reward": stored}
    connection.execute(insert(early_events).values(experiment_id=experiment.owner_id), row)


def take(connection: Connection, experiment: LockedExperiment, order_id: str) -> list[Reward]:
    these = (_COLUMNS.experiment_id == experiment.owner_id, _COLUMNS.order_id == order_id)
    taken = delete(early_events).where(*these).returning(_COLUMNS.received_at, _COLUMNS.reward)
    rows = sorted(connection.execute(taken), key=lambda row: row.received_at)
    return [Reward.model_validate(row.reward) for row in rows]
