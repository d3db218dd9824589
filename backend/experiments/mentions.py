"""A user's id inside a sender's other text: an event's id, an Idempotency-Key, an error's quote."""

import json
import re
import secrets
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, Text, cast, or_, select, update

from backend.storage import tables
from backend.storage.bulk import AnyRow
from backend.storage.database import Database
from backend.storage.event_tables import early_events
from backend.storage.pieces import rest, scan
from backend.storage.webhook_tables import deliveries, outbox

# A shorter id is too likely to be something else as well: user 1001 is not order 1001.
_FEWEST_CHARACTERS, _FEWEST_DIGITS = 5, 10
_PLAIN_RUN = re.compile(r"[A-Za-z0-9@._:-]+")  # reads the same in JSON and in quotes


class Mentions:
    """Each id is masked by a word of its own, so labels that differed still do."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self.long_ids = [
            one
            for one in ids
            if len(one) >= (_FEWEST_DIGITS if one.isdigit() else _FEWEST_CHARACTERS)
        ]
        self._masks = {one: f"erased-{secrets.token_hex(4)}" for one in self.long_ids}

    def masked(self, value: Any) -> Any:
        """Labels, alone or in JSON, without the ids that stand in them as whole words."""
        return self._each_text(value, self._without_words)

    def unquoted(self, value: Any) -> Any:
        """The service's own sentences, which hold a sender's text only in quotes."""
        return self._each_text(value, self._without_quotes)

    def _without_words(self, label: str) -> str:
        for one, mask in self._masks.items():
            if one in label:
                label = re.sub(rf"(?<![^\W_]){re.escape(one)}(?![^\W_])", mask, label)
        return label

    def _without_quotes(self, sentence: str) -> str:
        for one, mask in self._masks.items():
            for quote in (repr(one), json.dumps(repr(one))[1:-1]):  # a message's body is JSON
                sentence = sentence.replace(quote, repr(mask))
        return sentence

    def _each_text(self, value: Any, change: Callable[[str], str]) -> Any:
        match value:
            case str():
                return change(value)
            case list():
                return [self._each_text(item, change) for item in value]
            case dict():
                return {key: self._each_text(item, change) for key, item in value.items()}
        return value


class _Place(NamedTuple):
    table: Table
    labels: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()


# Masked and not removed: a refusal that casts doubt on a result must go on doing so.
_PLACES = (
    _Place(tables.idempotency, labels=("key",)),
    _Place(early_events, labels=("order_id", "key", "reward")),
    _Place(deliveries, labels=("event_id", "event_type"), sentences=("detail",)),
    _Place(tables.rejections, labels=("key",), sentences=("detail",)),
    _Place(tables.experiments, sentences=("rejection", "warnings")),
    _Place(tables.events, sentences=("data",)),
    _Place(outbox, sentences=("body",)),
)


def erase_mentions(database: Database, mentions: Mentions) -> None:
    clues = {max(_PLAIN_RUN.findall(one), key=len, default="") for one in mentions.long_ids}
    for place in _PLACES if clues else ():
        key = list(place.table.primary_key.columns)
        columns = [place.table.c[name] for name in place.labels + place.sentences]
        has_clue = or_(
            *(cast(c, Text).contains(clue, autoescape=True) for c in columns for clue in clues)
        )
        wanted = select(*dict.fromkeys(key + columns)).where(has_clue)
        found = [row for row in scan(database, wanted, key) if _changes(place, mentions, row)]
        for row in found:
            # A row to a transaction, which so waits for no lock while it holds another.
            began = time.perf_counter()
            with database.write() as connection:
                _mask(connection, place, mentions, row)
            rest(time.perf_counter() - began)


def _changes(place: _Place, mentions: Mentions, row: AnyRow) -> dict[str, Any]:
    before = row._asdict()
    after = {name: mentions.masked(before[name]) for name in place.labels}
    after |= {name: mentions.unquoted(before[name]) for name in place.sentences}
    return {name: value for name, value in after.items() if value != before[name]}


def _mask(connection: Connection, place: _Place, mentions: Mentions, seen: AnyRow) -> None:
    table = place.table
    this = [column == seen._asdict()[column.name] for column in table.primary_key.columns]
    row = connection.execute(select(table).where(*this).with_for_update(key_share=True)).first()
    if row and (changes := _changes(place, mentions, row)):
        connection.execute(update(table).where(*this).values(changes))
