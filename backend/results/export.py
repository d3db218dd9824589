"""Exports every suggestion as CSV, a page at a time: flat memory, and no long transaction."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain

from sqlalchemy import select

from backend.catalog.outcomes import EXPORT_HEADER
from backend.errors import Gone
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.arms import arm_ids
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, find
from backend.storage.records import ExperimentRecord, ExperimentSettings
from backend.storage.reward_events import RewardEvent, combined, read_events
from backend.storage.segments import parts_of, shown_name
from backend.storage.suggestion_ids import suggestion_id
from backend.storage.tables import experiments, suggestions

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
    "expires_at",
]
_EVENT_FIELDS = ("event_id", "order_id", "refund", "amount", "currency", "value", "late")
_PAGE_ROWS = 1000
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)'*\s*[=+\-@\t\r]")


def export_csv(
    service: Service, reference: str | int, since: datetime | None = None
) -> tuple[str, Iterator[str]]:
    """The slug, and the text. It covers the suggestions issued before the call."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        if forgotten_at := experiment.work.forgotten_at:
            raise Gone(
                f"There is nothing to export: retention_days removed this experiment's suggestions "
                f"on {as_time(forgotten_at):%Y-%m-%d}. Its tallies, result and report remain."
            )
        ids = [_as_text(arm_id) for arm_id in arm_ids(connection, experiment.id)]
        parts = parts_of(connection, experiment)
    settings, after = experiment.settings, since.timestamp() if since else None
    currencies = settings.currency or any(part.progress.currencies for part in parts)
    has_events = bool(settings.metrics or currencies or settings.combine != "first")
    more = ["events", *(f"metric.{one.key}" for one in settings.metric_list)] if has_events else []
    header = _lines([EXPORT_HEADER + more + (["segment"] if parts[0].settings.segment else [])])
    pages = (page for part in parts for page in _pages(service, part, ids, after, has_events))
    return shown_name(settings.slug), chain([header], pages)


def _pages(
    service: Service,
    experiment: ExperimentRecord,
    ids: Sequence[str],
    since: float | None,
    has_events: bool,
) -> Iterator[str]:
    settings = experiment.settings
    keys = [metric.key for metric in settings.metric_list]
    segment = (_as_text(settings.segment),) if settings.segment else ()
    own = select(*(suggestions.c[name] for name in _COLUMNS)).where(
        suggestions.c.experiment_id == experiment.id
    )
    state = experiments.c
    kept = select(state.id).where(
        state.id == experiment.id, state.status != DELETING, state.forgotten_at.is_(None)
    )
    for start in range(0, experiment.progress.issued, _PAGE_ROWS):
        last = min(start + _PAGE_ROWS, experiment.progress.issued) - 1
        page = own.where(suggestions.c.sequence.between(start, last))
        with service.database.read() as connection:
            rows = connection.execute(page.order_by(suggestions.c.sequence)).all()
            events = read_events(connection, experiment.id, start, last) if has_events else {}
            is_whole = connection.scalar(kept) is not None
        if not is_whole:
            raise RuntimeError("The experiment's suggestions were removed during their export.")
        if since is not None:
            rows = [
                r for r in rows if _changed_at(settings, r, events.get(r.sequence, [])) >= since
            ]
        yield _lines(
            _cells(experiment, ids, row)
            + (_event_cells(settings, keys, events.get(row.sequence, [])) if has_events else ())
            + segment
            for row in rows
        )


def _cells(experiment: ExperimentRecord, ids: Sequence[str], row: AnyRow) -> tuple[object, ...]:
    sequence, token, phase, arm, user_id, issued_at, status, value, rewarded_at, _ = row
    return (
        suggestion_id(experiment.id, experiment.settings, sequence, token),
        phase,
        ids[arm],
        user_id and _as_text(user_id),
        _time(issued_at),
        status,
        experiment.settings.unrewarded
        if status == "expired"
        else None
        if status == "pending"
        else value,
        rewarded_at and _time(rewarded_at),
    )


def _event_cells(
    settings: ExperimentSettings, keys: list[str], events: list[RewardEvent]
) -> tuple[object, ...]:
    if not events:
        return (None,) * (1 + len(keys))
    listed = [
        {
            "metric": keys[event.measure - 1] if event.measure else None,
            **{name: getattr(event, name) for name in _EVENT_FIELDS},
            "occurred_at": event.occurred_at and _time(event.occurred_at),
            "received_at": _time(event.received_at),
        }
        for event in events
    ]
    values = (
        combined(events, measure, settings.combine, settings.measure(measure).reward)
        for measure in range(1, len(keys) + 1)
    )
    return json.dumps(listed, ensure_ascii=False), *values


def _changed_at(settings: ExperimentSettings, row: AnyRow, events: list[RewardEvent]) -> float:
    final_at_once = row.status == "rewarded" and settings.combine == "first"
    ended = 0 if row.status == "pending" or final_at_once else row.expires_at
    return float(max(row.issued_at, row.rewarded_at or 0, ended, *(e.received_at for e in events)))


def _as_text(value: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the value as a formula."""
    return f"'{value}" if _FORMULA.match(value) else value


def _time(seconds: float) -> str:
    return as_time(seconds).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _lines(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()
