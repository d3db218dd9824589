"""Exports every suggestion as CSV, a page at a time: flat memory, and no long transaction."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import select

from backend.catalog.outcomes import EXPORT_HEADER
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.arms import arm_ids
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord
from backend.storage.suggestion_ids import suggestion_id
from backend.storage.tables import suggestions

_COLUMNS = [
    "sequence",
    "token",
    "phase",
    "arm",
    "user_id",
    "issued_at",
    "status",
    "value",
    "rewarded_at",
]
_PAGE_ROWS = 1000
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)'*\s*[=+\-@\t\r]")


def export_csv(service: Service, reference: str) -> tuple[str, Iterator[str]]:
    """The slug, and the text. It covers the suggestions issued before the call."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        ids = [_as_text(arm_id) for arm_id in arm_ids(connection, experiment.id)]
    return experiment.settings.slug, _pages(service, experiment, ids)


def _pages(service: Service, experiment: ExperimentRecord, ids: Sequence[str]) -> Iterator[str]:
    yield _lines([EXPORT_HEADER])
    unrewarded = experiment.settings.unrewarded
    own = select(*(suggestions.c[name] for name in _COLUMNS)).where(
        suggestions.c.experiment_id == experiment.id
    )
    for start in range(0, experiment.progress.issued, _PAGE_ROWS):
        last = min(start + _PAGE_ROWS, experiment.progress.issued) - 1
        page = own.where(suggestions.c.sequence.between(start, last))
        with service.database.read() as connection:
            rows = connection.execute(page.order_by(suggestions.c.sequence)).all()
        if len(rows) <= last - start:
            raise RuntimeError("The experiment was deleted during its export.")
        yield _lines(
            (
                suggestion_id(experiment.id, sequence, token),
                phase,
                ids[arm],
                user_id and _as_text(user_id),
                _time(issued_at),
                status,
                unrewarded if status == "expired" else value,
                rewarded_at and _time(rewarded_at),
            )
            for sequence, token, phase, arm, user_id, issued_at, status, value, rewarded_at in rows
        )


def _as_text(value: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the value as a formula."""
    return f"'{value}" if _FORMULA.match(value) else value


def _time(seconds: float) -> str:
    return as_time(seconds).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _lines(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()
