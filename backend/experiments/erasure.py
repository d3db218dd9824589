"""Erases a person: each of their ids, wherever it is stored. What they did stays in the tallies.

Rows are found in reads, which block nobody, and changed in short writes. The aliases go last, so
an erasure that was cut short finds all the ids when it is asked for again.
"""

import json
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, or_, select, text, update

from backend.experiments.mentions import Mentions, erase_mentions
from backend.limits import MAX_ID
from backend.service import Service
from backend.storage import space
from backend.storage.aliases import ids_of, lock_aliases
from backend.storage.database import Database
from backend.storage.event_tables import reward_events
from backend.storage.experiments import lock_rows
from backend.storage.idempotency import ERASED
from backend.storage.pieces import in_pieces, rest, scan
from backend.storage.records import ExperimentRecord
from backend.storage.suggestion_ids import numbered, suggestion_id
from backend.storage.tables import IS_STICKY, aliases, experiments, idempotency, slates, suggestions
from backend.storage.webhook_tables import deliveries, sources

_SCAN_ROWS = 10_000
_FEW_NUMBERS = 20  # so many are quicker to look for in SQL than to read every receipt


class _Suggestion(NamedTuple):
    sequence: int
    token: str


def erase_user(service: Service, user_id: str) -> None:
    """An id that is stored nowhere is no error."""
    if len(user_id) > MAX_ID or "\x00" in user_id:
        return  # no such id is ever stored
    database, erased = service.database, set[str]()
    while True:
        with database.write() as connection:
            lock_aliases(connection)
            # Read again each time, for an alias that came meanwhile.
            if not (ids := sorted(set(ids_of(connection, user_id)) - erased)):
                connection.execute(delete(aliases).where(aliases.c.user_id.in_(erased)))
                break
        mentions = Mentions(ids)
        for experiment_id in _places_to_look(database, ids):
            _erase_in(database, experiment_id, mentions)
        erase_mentions(database, mentions)
        erased.update(ids)
    space.empty_log(database)


def _places_to_look(database: Database, ids: list[str]) -> Sequence[int]:
    """Those that are being deleted too. An index knows only sticky users' own suggestions."""
    row = experiments.c
    has_suggestion = select(suggestions.c.sequence).where(
        suggestions.c.experiment_id == row.id,
        suggestions.c.user_id.in_(ids),
        text(f"suggestions.{IS_STICKY}"),
    )
    has_slate = select(slates.c.user_id).where(
        slates.c.experiment_id == row.id, slates.c.user_id.in_(ids)
    )
    possible = or_(~row.sticky, row.slates > 0, has_suggestion.exists(), has_slate.exists())
    with database.read() as connection:
        return connection.scalars(select(row.id).where(row.issued > 0, possible)).all()


def _erase_in(database: Database, experiment_id: int, mentions: Mentions) -> None:
    start, this = 0, select(experiments).where(experiments.c.id == experiment_id)
    while True:
        with database.read() as connection:
            if (row := connection.execute(this).first()) is None:
                return
        experiment = ExperimentRecord.of(row)
        found = list(_suggestions_of(database, experiment, mentions.ids, start))
        if found:
            _erase_receipts(database, experiment, found, mentions)
        elif start:
            return
        if found or experiment.settings.sticky:
            in_pieces(database, partial(_detach, experiment, iter(found), mentions))
        if not found or experiment.settings.sticky:
            return
        start = experiment.progress.issued  # `suggest_next` may have passed the id on meanwhile


def _suggestions_of(
    database: Database, experiment: ExperimentRecord, ids: list[str], start: int
) -> Iterator[_Suggestion]:
    row = suggestions.c
    theirs = select(row.sequence, row.token).where(
        row.experiment_id == experiment.id, row.user_id.in_(ids)
    )
    queries = [theirs.where(text(IS_STICKY))]
    if experiment.progress.slates or not experiment.settings.sticky:
        firsts = range(start, experiment.progress.issued, _SCAN_ROWS)
        queries = [theirs.where(row.sequence.between(n, n + _SCAN_ROWS - 1)) for n in firsts]
    for query in queries:
        began = time.thread_time()
        with database.read() as connection:
            found = connection.execute(query).all()
        yield from (_Suggestion(*one) for one in found)
        rest(time.thread_time() - began)


def _detach(
    experiment: ExperimentRecord,
    found: Iterator[_Suggestion],
    mentions: Mentions,
    connection: Connection,
    rows: int,
) -> int:
    settings, piece = experiment.settings, list(islice(found, rows))
    owner, sequences = settings.parent_id or experiment.id, [one.sequence for one in piece]
    lock_rows(connection, [owner, experiment.id])
    connection.execute(
        delete(slates).where(
            slates.c.experiment_id == experiment.id, slates.c.user_id.in_(mentions.ids)
        )
    )
    # `sticky` goes on telling `closing.mark_switched` that a returning user was behind the row.
    connection.execute(
        update(suggestions)
        .where(suggestions.c.experiment_id == experiment.id, suggestions.c.sequence.in_(sequences))
        .values(user_id=None, sticky=settings.sticky)
    )
    event = reward_events.c
    own = event.experiment_id == experiment.id
    labels = select(event.sequence, event.number, event.event_id, event.order_id)
    events = connection.execute(labels.where(own, event.sequence.in_(sequences))).all()
    for sequence, number, *before in events:
        if (after := mentions.masked(before)) != before:
            this = update(reward_events).where(
                own, event.sequence == sequence, event.number == number
            )
            connection.execute(this.values(event_id=after[0], order_id=after[1]))
    public_ids = [suggestion_id(experiment.id, settings, *one) for one in piece]
    log = deliveries.c
    connection.execute(
        delete(deliveries).where(
            log.source_id.in_(select(sources.c.id).where(sources.c.experiment_id == owner)),
            log.suggestion_id.in_(public_ids)
            | log.event_id.in_(select(event.event_id).where(own, event.sequence.in_(sequences))),
        )
    )
    return len(piece)


def _erase_receipts(
    database: Database, experiment: ExperimentRecord, found: list[_Suggestion], mentions: Mentions
) -> None:
    """A receipt holds a hash of its request. Without the hash it still answers a retry."""
    receipt, sequences = idempotency.c, {one.sequence for one in found}
    numbers = {numbered(experiment.settings, sequence) for sequence in sequences}
    scope = receipt.scope == (experiment.settings.parent_id or experiment.id)
    wanted = select(receipt["key"], receipt.sequences)
    if len(numbers) <= _FEW_NUMBERS:
        wanted = wanted.where(
            or_(*(receipt.sequences.contains(str(n)) for n in numbers | sequences))
        )

    def holds(noted: Any) -> bool:
        match noted:
            case [int(home), [[_, _], *_] as places]:
                return home == experiment.id and any(place[1] in sequences for place in places)
            case list():
                return any(map(holds, noted))
        return noted in numbers

    rows = scan(database, wanted, [receipt["key"]], scope)
    keys = iter([row.key for row in rows if holds(json.loads(row.sequences))])

    def erase(connection: Connection, most: int) -> int:
        piece = list(islice(keys, most))
        named = [key for key in piece if key in mentions.ids]
        connection.execute(delete(idempotency).where(scope, receipt["key"].in_(named)))
        these = update(idempotency).where(scope, receipt["key"].in_(piece))
        connection.execute(these.values(fingerprint=ERASED))
        return len(piece)

    in_pieces(database, erase)
