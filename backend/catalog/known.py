"""A newer file is read as the experiment's first one was, whatever its cells now suggest."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from backend.catalog.errors import CatalogError, listed
from backend.catalog.lists import read_vector
from backend.catalog.table import Guess, Values, having
from backend.catalog.vocabulary import FEATURE_ROLES, Role, words
from linbai.encoding import EncodedColumn

_AS_BEFORE = "as in the experiment"
_VECTOR_ENTRY = re.compile(r"(.+)\[\d+\]")
_ROLE_OF_KIND: dict[str, Role] = {"number": "number", "category": "category", "tag": "tags"}


@dataclass(frozen=True)
class Known:
    """An experiment's encoded columns, and the keys of its payloads."""

    columns: Sequence[EncodedColumn]
    payload_keys: Set[str]

    def roles(self) -> dict[str, Role]:
        roles: dict[str, Role] = {}
        for column in self.columns:
            if column.kind in _ROLE_OF_KIND:
                roles.setdefault(column.feature, _ROLE_OF_KIND[column.kind])
                if entry := _VECTOR_ENTRY.fullmatch(column.feature):
                    roles.setdefault(entry[1], "vector")
        return roles


def keep_roles(columns: list[Values], known: Known) -> None:
    """Overrules the guesses, but not what the user chose."""
    if not having(columns, "id", "name"):
        problem = "no column looks like an id, so the rows cannot be matched with the arms"
        raise CatalogError(f"{problem}; choose one as the id", field="id")
    roles = known.roles()
    is_vector = any(column.kind == "vector" for column in known.columns)
    for values in columns:
        role = values.guess.role
        if values.guess.reason == "chosen" or role in ("id", "availability"):
            continue
        if roles.get(values.key) == "vector" and not _has_length_of(roles, values):
            values.guess = Guess("ignored", "the experiment has it reduced, or of another length")
        elif values.key in roles:
            values.guess = Guess(roles[values.key], _AS_BEFORE)
        elif values.key in known.payload_keys:
            values.guess = Guess("payload", _AS_BEFORE)
        elif role == "payload" and words(values.label) != "payload":
            values.guess = Guess("ignored", "not in the experiment's payloads")
        elif role in FEATURE_ROLES and not (is_vector and role == "vector"):
            values.guess = Guess("ignored", "not a feature of the experiment")
    read = {values.key for values in having(columns, *FEATURE_ROLES)}
    if lacking := [key for key in roles if key not in read and not _VECTOR_ENTRY.fullmatch(key)]:
        detail = (
            f"the file lacks the features {listed(lacking)}, so new arms will have none of them"
        )
        columns[0].table.warn("missing_features", detail)


def _has_length_of(roles: dict[str, Role], values: Values) -> bool:
    length = len(read_vector(values.texts[0]) or ())
    return f"{values.key}[{length - 1}]" in roles and f"{values.key}[{length}]" not in roles
