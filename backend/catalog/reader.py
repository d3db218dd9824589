"""A catalog file as arms, with a report of what each column became."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from backend.catalog.advice import advise
from backend.catalog.arms import to_features, to_ids, to_names, to_payloads
from backend.catalog.errors import CatalogError, Notice, quoted, shortened
from backend.catalog.files import read_table
from backend.catalog.layout import MissingHeaderError
from backend.catalog.notation import DecimalMark
from backend.catalog.roles import guess_roles
from backend.catalog.table import Row, Source, Table, Values, having
from backend.catalog.vocabulary import FEATURE_ROLES, ROLES, Role
from linbai.encoding import encode
from linbai.limits import MAX_ARMS, MAX_CELLS

MAX_CATALOG_BYTES = 32 * 2**20
_MAX_LINES = 1_100_000  # A spreadsheet may save all of its 2**20 rows, most of them empty.
_MAX_FILE_CELLS = 2 * MAX_CELLS
_TOO_MANY = f"rows, over the limit of {MAX_ARMS:,} arms; keep the contenders"


@dataclass(frozen=True)
class Column:
    """`name` is as the file has it, and `key` as the arms' features or payloads have it."""

    name: str
    key: str
    role: Role
    reason: str
    distinct: int
    empty: int
    examples: list[str]


@dataclass(frozen=True)
class Catalog:
    """`arms` is ready to be sent to the API. `dataclasses.asdict` makes the whole of it JSON."""

    arms: list[dict[str, Any]]
    columns: list[Column]
    warnings: list[Notice]
    source: Source


def read_catalog(
    data: bytes,
    *,
    id: str | None = None,
    name: str | None = None,
    features: Sequence[str] | None = None,
    roles: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> Catalog:
    """Read CSV, TSV, a workbook, JSON or JSON Lines, or raise `CatalogError`.

    `id` and `name` pick those columns, `features` lists the only columns that are features, and
    `roles` sets the role of any column. What they leave open is guessed.
    """
    table, rows = _read_rows(data, sheet)
    columns = [Values(table, rows, column) for column in range(len(table.names))]
    _choose_roles(table, columns, roles or {}, {"name": name, "id": id})
    guess_roles(columns, None if features is None else table.find_all(features, option="features"))
    parts: dict[str, list[Any]] = {
        "id": to_ids(columns),
        "name": next(map(to_names, having(columns, "name")), [""] * len(rows)),
        "features": to_features(having(columns, *FEATURE_ROLES), len(rows), decimal),
        "payload": to_payloads(having(columns, "payload"), len(rows)),
    }
    advise(table, parts["id"], encode(parts["features"]).matrix)
    arms = [
        {key: part for key, part in zip(parts, own, strict=True) if part not in ("", {})}
        for own in zip(*parts.values(), strict=True)
    ]
    reports = [_report(values) for values in columns if values.name or values.filled]
    return Catalog(arms, reports, table.warnings, table.source)


def parse_roles(pairs: Iterable[str]) -> dict[str, str]:
    """`roles` from texts such as `zip=category`, as a query or a command line has them."""
    roles = {}
    for pair in pairs:
        column, equals, role = pair.rpartition("=")
        if not equals:
            raise CatalogError(f"{quoted(pair)} must be COLUMN=ROLE", field="role")
        roles[column] = role.strip().lower()
    return roles


def _read_rows(data: bytes, sheet: str | None) -> tuple[Table, list[Row]]:
    try:
        table = read_table(data, max_bytes=MAX_CATALOG_BYTES, max_lines=_MAX_LINES, sheet=sheet)
    except MissingHeaderError as error:
        also = f". Also, it has {error.rows:,} {_TOO_MANY}" if error.rows > MAX_ARMS else ""
        raise CatalogError(f"{error}{also}", line=error.line) from None
    room = _MAX_FILE_CELLS // max(len(table.names), 1)
    rows = list(islice(table.rows, min(MAX_ARMS, room) + 1))
    if len(rows) > room:
        raise CatalogError(f"the file has more than {_MAX_FILE_CELLS:,} cells; remove some columns")
    if len(rows) > MAX_ARMS:
        count = len(rows) + sum(1 for _ in table.rows)
        raise CatalogError(f"the file has {count:,} {_TOO_MANY}", line=rows[-1].line)
    if len(rows) < 2 or not table.names:
        found = "only one arm" if len(rows) == 1 else "no arms"
        raise CatalogError(f"the file has {found}; an experiment needs at least two")
    return table, rows


def _choose_roles(
    table: Table, columns: list[Values], roles: Mapping[str, str], picks: dict[Role, str | None]
) -> None:
    for label, wanted in roles.items():
        if wanted not in ROLES:
            message = f"{quoted(wanted)} is not a role; choose from {', '.join(ROLES)}"
            raise CatalogError(message, field="role")
        columns[table.find(label, option="role")].choose(wanted)
    for role, pick in picks.items():
        if pick is not None:
            columns[table.find(pick, option=role)].choose(role)
        if len(holders := [quoted(values.label) for values in having(columns, role)]) > 1:
            message = f"only one column can be the {role}, not {' and '.join(holders)}"
            raise CatalogError(message, field="role")


def _report(values: Values) -> Column:
    distinct = list(dict.fromkeys(values.filled))
    examples, empty = list(map(shortened, distinct[:3])), values.texts.count("")
    return Column(values.label, values.key, *values.guess, len(distinct), empty, examples)
