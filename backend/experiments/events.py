"""An experiment's timeline."""

import json
from functools import partial
from typing import Any

from sqlalchemy import Connection, insert, select

from backend.results.experiments import describe
from backend.results.schemas import ExperimentWarning
from backend.storage.tables import events
from backend.subscriptions.outbox import enqueue

Values = dict[str, Any]


def record_event(
    connection: Connection, experiment_id: int, now: float, kind: str, **data: Any
) -> None:
    """Call it in the transaction that makes the change, after the change."""
    if kind == "closed":
        result = {"winner", "certified", "condition", "result", "recommendation"}
        data |= describe(connection, experiment_id, now).model_dump(mode="json", include=result)
        enqueue(connection, experiment_id, now, "experiment.closed", {})
    elif kind == "reopened":
        enqueue(
            connection, experiment_id, now, "experiment.reopened", {"supersedes": data["reason"]}
        )
    elif kind == "warning":
        enqueue(connection, experiment_id, now, "experiment.warning", data)
    connection.execute(
        insert(events), {"experiment_id": experiment_id, "at": now, "type": kind, "data": data}
    )


def announce_warnings(
    connection: Connection, experiment_id: int, warnings: list[ExperimentWarning], now: float
) -> None:
    """An event for each kind of warning, the first time that it appears."""
    if not warnings:
        return
    earlier = connection.scalars(
        select(events.c.data).where(
            events.c.experiment_id == experiment_id, events.c.type == "warning"
        )
    )
    announced = {data["code"] for data in earlier}
    for warning in warnings:
        if warning.code not in announced:
            record_event(connection, experiment_id, now, "warning", **warning.model_dump())


def differences(old: Values, new: Values) -> tuple[Values, Values]:
    """Compared as JSON, in which 1 is not true."""
    text = partial(json.dumps, sort_keys=True)
    changed = [name for name in new if text(new[name]) != text(old[name])]
    return {name: old[name] for name in changed}, {name: new[name] for name in changed}
