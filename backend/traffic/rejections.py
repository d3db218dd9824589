"""Rewards that were refused with no error to their sender, until they are accepted after all."""

from sqlalchemy import Connection, delete, insert, select, update

from backend.experiments.events import record_event
from backend.storage.tables import experiments, rejections
from backend.traffic.rows import LockedExperiment


def add(connection: Connection, experiment: LockedExperiment, key: str, detail: str) -> None:
    _forget(connection, experiment, [key])
    connection.execute(
        insert(rejections), {"experiment_id": experiment.id, "key": key, "detail": detail}
    )
    experiment.rejection = detail


def clear(
    connection: Connection, experiment: LockedExperiment, keys: list[str], now: float
) -> None:
    """The last one takes the result's caveat with it: a pending reward was in no evidence."""
    if not _forget(connection, experiment, keys):
        return
    left = select(rejections.c.detail).where(rejections.c.experiment_id == experiment.id)
    experiment.rejection = connection.scalar(left.order_by(rejections.c.id.desc()).limit(1))
    claim = experiment.result
    if experiment.rejection is None and claim and "rewards_rejected" in claim["caveats"]:
        claim["caveats"].remove("rewards_rejected")
        connection.execute(
            update(experiments).where(experiments.c.id == experiment.id).values(result=claim)
        )
        record_event(connection, experiment.id, now, "closed", reason=claim["reason"])


def _forget(connection: Connection, experiment: LockedExperiment, keys: list[str]) -> int:
    these = (rejections.c.experiment_id == experiment.id, rejections.c.key.in_(keys))
    return connection.execute(delete(rejections).where(*these)).rowcount
