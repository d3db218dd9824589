"""An experiment's timeline."""

from typing import Any

from sqlalchemy import Connection, insert

from backend.results.experiments import describe
from backend.storage.tables import events
from backend.subscriptions.outbox import enqueue


def record_event(
    connection: Connection, experiment_id: int, now: float, kind: str, **data: Any
) -> None:
    """Call it in the transaction that makes the change, after the change."""
    if kind == "closed":
        result = {"winner", "certified", "condition"}
        data |= describe(connection, experiment_id, now).model_dump(include=result)
        enqueue(connection, experiment_id, now, "experiment.closed", data)
    elif kind == "warning":
        enqueue(connection, experiment_id, now, "experiment.warning", data)
    connection.execute(
        insert(events), {"experiment_id": experiment_id, "at": now, "type": kind, "data": data}
    )
