"""Which arm the next suggestion shows: the open phase's next slot. No solver runs here."""

import hashlib
import json
import threading

from cachetools import LRUCache
from sqlalchemy import ColumnElement, Connection, insert, select, update

from backend.storage.tables import checkpoints, phases
from backend.traffic.rows import LockedExperiment
from linbai.arrays import IntArray
from linbai.phase import Design, Phase

_CHUNK = 1024

# Keyed by the plan's digest, so that a phase whose opening was rolled back misleads nobody.
_orders: LRUCache[tuple[str, int], IntArray] = LRUCache(4096)
_orders_lock = threading.Lock()


def take_slot(connection: Connection, experiment: LockedExperiment, now: float) -> int | None:
    """The arm for sequence number `experiment.issued`; None while the algorithm waits."""
    if experiment.issued == experiment.phase_stop and not _open_phase(connection, experiment, now):
        return None
    chunk, offset = divmod(experiment.issued - experiment.phase_start, _CHUNK)
    with _orders_lock:
        order = _orders.get((experiment.phase_digest, chunk))
    if order is None:
        stored = select(phases.c.plan).where(_newest_phase(experiment))
        phase = Phase.from_dict(connection.execute(stored).scalar_one())
        order = _cache_order(phase, experiment.phase_digest, chunk)
    if experiment.issued + 1 == experiment.phase_stop:
        connection.execute(update(phases).where(_newest_phase(experiment)).values(ended_at=now))
    return int(order[offset])


def _newest_phase(experiment: LockedExperiment) -> ColumnElement[bool]:
    return (phases.c.experiment_id == experiment.id) & (phases.c.number == experiment.phase)


def _open_phase(connection: Connection, experiment: LockedExperiment, now: float) -> bool:
    stored = select(checkpoints.c.design).where(checkpoints.c.experiment_id == experiment.id)
    design = Design.from_dict(connection.execute(stored).scalar_one())
    phase = design.open_phase(experiment.phase + 1, experiment.issued, experiment.settings.seed)
    if phase is None:
        return False
    plan = phase.to_dict()
    if experiment.rewarded or experiment.accruing:
        experiment.due_by(now)  # the next design should see this phase, even if no reward comes
    experiment.phase = phase.number
    experiment.phase_start, experiment.phase_stop = (
        experiment.issued,
        experiment.issued + int(phase.size),
    )
    experiment.phase_digest = hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:32]
    connection.execute(
        insert(phases),
        {
            "experiment_id": experiment.id,
            "number": experiment.phase,
            "start": experiment.phase_start,
            "stop": experiment.phase_stop,
            "opened_at": now,
            "plan": plan,
        },
    )
    _cache_order(phase, experiment.phase_digest, 0)
    return True


def _cache_order(phase: Phase, digest: str, chunk: int) -> IntArray:
    order = phase.order(chunk * _CHUNK, min((chunk + 1) * _CHUNK, phase.size))
    with _orders_lock:
        _orders[digest, chunk] = order
    return order
