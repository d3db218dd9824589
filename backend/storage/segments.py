"""How segments are stored: each is an experiment's row of its own, under a parent.

The parent is the experiment that users name. It holds the sources and serves the visitors of no
segment, but issues nothing. A segment is locked after its parent, or else alone.
"""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select

from backend.errors import Invalid, NotFound
from backend.storage.experiments import DELETING, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import experiments

_SEGMENTS = (
    select(experiments)
    .where(experiments.c.parent_id.in_(bindparam("parents")), experiments.c.status != DELETING)
    .order_by(experiments.c.id)
)
_LOCKING = _SEGMENTS.with_for_update(key_share=True)


def hidden_name(name: str, segment_number: int) -> str:
    """A segment's public id or slug, from its parent's. With its dot, no request can name it."""
    return f"{name}.{segment_number}" if segment_number else name


def shown_name(name: str) -> str:
    return name.partition(".")[0]


def read_segments(
    connection: Connection, parent_ids: Collection[int], *, lock: bool = False
) -> list[ExperimentRecord]:
    if not parent_ids:
        return []
    rows = connection.execute(_LOCKING if lock else _SEGMENTS, {"parents": list(parent_ids)})
    return list(map(ExperimentRecord.of, rows))


def parts_of(connection: Connection, experiment: ExperimentRecord) -> list[ExperimentRecord]:
    """The rows that hold its traffic."""
    if experiment.settings.segments:
        return read_segments(connection, [experiment.id])
    return [experiment]


def find_segment(connection: Connection, reference: str, value: str) -> int:
    parent = find(connection, reference)
    if parent.settings.segments is None:
        raise Invalid("the experiment has no segments", "segment")
    values = parent.settings.segments["values"]
    if value not in values:
        raise NotFound(f"{value!r} is none of {', '.join(values)}", "segment")
    this = (experiments.c.parent_id == parent.id, experiments.c.segment == value)
    return int(connection.execute(select(experiments.c.id).where(*this)).scalar_one())


def require_one_segment(experiment: ExperimentRecord, what: str) -> None:
    if segments := experiment.settings.segments:
        values = ", ".join(segments["values"])
        raise Invalid(f"each segment has its own {what}; name one of {values}", "segment")


def lock_with_parent(connection: Connection, experiment: ExperimentRecord) -> ExperimentRecord:
    if experiment.settings.parent_id:
        find(connection, experiment.settings.parent_id, lock=True)
    return find(connection, experiment.id, lock=True)
