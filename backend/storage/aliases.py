"""The user ids that stand for one person."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from backend.errors import Conflict
from backend.storage import bulk
from backend.storage.tables import aliases

MAX_IDS = 100  # of one person. More is a shared device or a constant, and would join strangers
_JOINING = int.from_bytes(b"alias")  # among PostgreSQL's advisory locks
_COLUMNS = ("user_id", "person")


class Person(NamedTuple):
    id: str
    user_ids: list[str]


def read_people(connection: Connection, user_ids: Collection[str]) -> dict[str, Person]:
    """By each of their ids. A user with no alias is left out."""
    named = bulk.fetch(connection, aliases, ("person",), ("user_id",), [(u,) for u in user_ids])
    ids = defaultdict(list)
    for user_id, person in bulk.fetch(
        connection, aliases, _COLUMNS, ("person",), set(map(tuple, named))
    ):
        ids[person].append(user_id)
    people = [Person(person, sorted(own)) for person, own in ids.items()]
    return {user_id: person for person in people for user_id in person.user_ids}


def ids_of(connection: Connection, user_id: str) -> list[str]:
    """Itself included."""
    person = read_people(connection, [user_id]).get(user_id)
    return person.user_ids if person else [user_id]


def lock_aliases(connection: Connection) -> None:
    """For a write. It comes after the locks of experiments."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_JOINING)))


def join(connection: Connection, user_id: str, alias: str) -> list[str]:
    """Makes two ids one person, and returns all that person's ids."""
    if alias in (ids := ids_of(connection, user_id)):
        return ids
    lock_aliases(connection)
    known = read_people(connection, [user_id, alias])
    # A person goes by the id that was seen first: a known one's, or else the anonymous one.
    kept = known.get(user_id) or known.get(alias) or Person(alias, [])
    stored = {one for person in known.values() for one in person.user_ids}
    ids = sorted({user_id, alias, *stored})
    if len(ids) > MAX_IDS:
        raise Conflict(f"one person can have at most {MAX_IDS} ids", "alias")
    bulk.insert(connection, aliases, _COLUMNS, [(new, kept.id) for new in ids if new not in stored])
    moved = [(kept.id, one) for one in stored.difference(kept.user_ids)]
    bulk.assign(connection, aliases, ("person",), ("user_id",), moved)
    return ids
