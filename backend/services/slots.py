"""Which arm the next suggestion shows: the open phase's next slot. No solver runs here."""

import hashlib
import json
import threading

from cachetools import LRUCache
from sqlalchemy import ColumnElement, Connection, insert, select, update

from backend.services.books import Book
from backend.services.lookup import ExperimentRow
from backend.storage.tables import checkpoints, experiments, phases
from linbai.arrays import IntArray
from linbai.phase import Design, Phase

_CHUNK = 1024

# Keyed by the plan's digest, so that a phase whose opening was rolled back misleads nobody.
_orders: LRUCache[tuple[str, int], IntArray] = LRUCache(4096)
_orders_lock = threading.Lock()


def take_slot(connection: Connection, book: Book, now: float) -> int | None:
    """The arm for sequence number `book.issued`; None while the algorithm waits for rewards."""
    if book.issued == book.phase_stop and not _open_phase(connection, book, now):
        return None
    chunk, offset = divmod(book.issued - book.phase_start, _CHUNK)
    with _orders_lock:
        order = _orders.get((book.phase_digest, chunk))
    if order is None:
        stored = select(phases.c.plan).where(_newest_phase(book))
        phase = Phase.from_dict(connection.execute(stored).scalar_one())
        order = _cache_order(phase, book.phase_digest, chunk)
    if book.issued + 1 == book.phase_stop:
        connection.execute(update(phases).where(_newest_phase(book)).values(ended_at=now))
    return int(order[offset])


def end_open_phase(connection: Connection, experiment: ExperimentRow, now: float) -> None:
    """Cuts the phase that is issuing, if any, at the slots served. The experiment is locked."""
    if experiment.issued == experiment.phase_stop:
        return
    connection.execute(
        update(phases).where(_newest_phase(experiment)).values(stop=experiment.issued, ended_at=now)
    )
    connection.execute(
        update(experiments)
        .where(experiments.c.id == experiment.id)
        .values(phase_stop=experiment.issued)
    )


def _newest_phase(experiment: Book | ExperimentRow) -> ColumnElement[bool]:
    return (phases.c.experiment_id == experiment.id) & (phases.c.number == experiment.phase)


def _open_phase(connection: Connection, book: Book, now: float) -> bool:
    stored = select(checkpoints.c.design).where(checkpoints.c.experiment_id == book.id)
    design = Design.from_dict(connection.execute(stored).scalar_one())
    phase = design.open_phase(book.phase + 1, book.issued, book.seed)
    if phase is None:
        return False
    plan = phase.to_dict()
    book.phase = phase.number
    book.phase_start, book.phase_stop = book.issued, book.issued + int(phase.size)
    book.phase_digest = hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:32]
    connection.execute(
        insert(phases),
        {
            "experiment_id": book.id,
            "number": book.phase,
            "start": book.phase_start,
            "stop": book.phase_stop,
            "opened_at": now,
            "plan": plan,
        },
    )
    _cache_order(phase, book.phase_digest, 0)
    return True


def _cache_order(phase: Phase, digest: str, chunk: int) -> IntArray:
    order = phase.order(chunk * _CHUNK, min((chunk + 1) * _CHUNK, phase.size))
    with _orders_lock:
        _orders[digest, chunk] = order
    return order
