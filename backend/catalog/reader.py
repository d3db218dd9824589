"""A catalog file as arms, with a report of what each column became."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from backend.catalog.advice import advise
from backend.catalog.arms import gather_features, gather_payloads, to_feature, to_ids, to_names
from backend.catalog.errors import CatalogError, Notice, quoted
from backend.catalog.files import read_table
from backend.catalog.layout import MissingHeaderError
from backend.catalog.numbers import DecimalMark, Reading, proven_mark, readings_of
from backend.catalog.roles import ALL_DIFFERENT, Guess, guess_id, guess_name, guess_role
from backend.catalog.table import Row, Source, Table, Values
from backend.catalog.vocabulary import FEATURE_ROLES, ROLES, Role
from linbai.encoding import encode
from linbai.limits import MAX_ARMS, MAX_CELLS, MAX_FEATURES

MAX_CATALOG_BYTES = 32 * 2**20
_MAX_LINES = 1_100_000  # A spreadsheet may save all of its 2**20 rows, most of them empty.
_MAX_FILE_CELLS = 2 * MAX_CELLS
_CHOSEN = "chosen"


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
    columns = [Values.of(table, rows, column) for column in range(len(table.names))]
    guesses = _chosen_roles(table, id, name, roles or {})
    only = None if features is None else table.find_all(features, option="features")
    readings = [readings_of(values) for values in columns]
    _guess_the_rest(columns, readings, guesses, only)

    def having(*wanted: Role) -> list[Values]:
        return [values for values in columns if guesses[values.column].role in wanted]

    ids = _ids(table, having("id"), having("name"), len(rows))
    elsewhere = proven_mark(readings[values.column] for values in having("number"))
    cells = {
        c: to_feature(columns[c], guesses[c].role, readings[c], decimal, elsewhere)
        for c in (values.column for values in having(*FEATURE_ROLES))
    }
    _fit_within_limits(columns, guesses, cells, keep=only or set())
    used = [(v, guesses[v.column].role, cells[v.column]) for v in having(*FEATURE_ROLES)]
    parts: dict[str, list[Any]] = {
        "id": ids,
        "name": next(map(to_names, having("name")), [""] * len(rows)),
        "features": gather_features(used, len(rows)),
        "payload": gather_payloads(having("payload"), len(rows)),
    }
    advice = advise(ids, encode(parts["features"]).matrix)
    return Catalog(
        arms=[
            {key: own[i] for key, own in parts.items() if own[i] not in ("", {})}
            for i in range(len(rows))
        ],
        columns=[
            _report(v, guesses[v.column]) for v in columns if table.names[v.column] or v.filled
        ],
        warnings=table.warnings + advice,
        source=table.source,
    )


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
    def too_many(count: int) -> str:
        return f"it has {count:,} rows, over the limit of {MAX_ARMS:,} arms; keep the contenders"

    try:
        table = read_table(data, max_bytes=MAX_CATALOG_BYTES, max_lines=_MAX_LINES, sheet=sheet)
    except MissingHeaderError as error:
        if error.rows > MAX_ARMS:
            raise CatalogError(f"{error}. Also, {too_many(error.rows)}", line=error.line) from None
        raise
    room = _MAX_FILE_CELLS // max(len(table.names), 1)
    rows = list(islice(table.rows, min(MAX_ARMS, room) + 1))
    if len(rows) > room:
        raise CatalogError(f"the file has more than {_MAX_FILE_CELLS:,} cells; remove some columns")
    if len(rows) > MAX_ARMS:
        count = len(rows) + sum(1 for _ in table.rows)
        raise CatalogError(f"the file is too long: {too_many(count)}", line=rows[-1].line)
    if len(rows) < 2 or not table.names:
        found = "only one arm" if len(rows) == 1 else "no arms"
        raise CatalogError(f"the file has {found}; an experiment needs at least two")
    return table, rows


def _chosen_roles(
    table: Table, id: str | None, name: str | None, roles: Mapping[str, str]
) -> dict[int, Guess]:
    chosen: dict[int, Guess] = {}
    for label, wanted in roles.items():
        role = next((role for role in ROLES if role == wanted), None)
        if role is None:
            message = f"{quoted(wanted)} is not a role; choose from {', '.join(ROLES)}"
            raise CatalogError(message, field="role")
        chosen[table.find(label, option="role")] = Guess(role, _CHOSEN)
    picks: dict[Role, str | None] = {"name": name, "id": id}
    for role, pick in picks.items():
        if pick is not None:
            chosen[table.find(pick, option=role)] = Guess(role, _CHOSEN)
        holders = [table.label(column) for column, guess in chosen.items() if guess.role == role]
        if len(holders) > 1:
            message = f"only one column can be the {role}, not {' and '.join(map(quoted, holders))}"
            raise CatalogError(message, field="role")
    return chosen


def _guess_the_rest(
    columns: list[Values],
    readings: list[list[Reading | None]],
    guesses: dict[int, Guess],
    only: set[int] | None,
) -> None:
    def lacks(role: Role) -> bool:
        return all(guess.role != role for guess in guesses.values())

    def open_columns() -> list[Values]:
        taken = guesses.keys() | (only or set()) | columns[0].table.declared.keys()
        return [values for values in columns if values.column not in taken]

    if lacks("id") and (values := guess_id(open_columns())):
        guesses[values.column] = Guess("id", "by its name")
    if lacks("name") and (values := guess_name(open_columns())):
        guesses[values.column] = Guess("name", "by its name")
    for column, values in enumerate(columns):
        if column in guesses:
            continue
        if only is not None and column not in only:
            guesses[column] = Guess("payload", "not among the chosen features")
        elif declared := values.table.declared.get(column):
            guesses[column] = Guess(declared, "by its JSON type")
        else:
            guesses[column] = guess_role(values, readings[column], feature=only is not None)

    # With nothing named so, text that tells the arms apart can serve.
    spare = sorted(column for column, guess in guesses.items() if guess.reason == ALL_DIFFERENT)
    if lacks("id") and spare and (spare[0] == 0 or lacks("name")):
        guesses[spare.pop(0)] = Guess("id", ALL_DIFFERENT)
    # Measures such as `1h 57m` differ for every arm too.
    worded = [c for c in spare if not all(text[0].isdigit() for text in columns[c].filled)]
    if lacks("name") and worded:
        guesses[worded[0]] = Guess("name", ALL_DIFFERENT)


def _ids(table: Table, ids: list[Values], names: list[Values], arms: int) -> list[str]:
    if ids:
        return to_ids(ids[0])
    instead = "the names serve as ids" if names else "the arms are numbered from 1"
    detail = f"no column looks like an id, so {instead}; choose a column as the id if one is"
    table.warnings.append(Notice("no_id", detail))
    return to_ids(names[0]) if names else [str(number + 1) for number in range(arms)]


def _fit_within_limits(
    columns: list[Values], guesses: dict[int, Guess], cells: dict[int, list[Any]], keep: set[int]
) -> None:
    """Make payloads of the guessed categories and tags that have the most labels, if need be."""

    def width(column: int) -> int:
        role, own = guesses[column].role, cells[column]
        if role == "tags":
            return len({tag for tags in own for tag in tags})
        if role == "vector":
            return len(own[0])
        return len(set(own)) if role == "category" else 1 + (None in own)

    widths = {column: width(column) for column in cells}
    room = min(MAX_FEATURES, MAX_CELLS // len(columns[0].texts)) - 1
    for column in sorted(widths, key=widths.__getitem__, reverse=True):
        role, reason = guesses[column]
        optional = role in ("category", "tags") and reason != _CHOSEN and column not in keep
        if optional and sum(widths.values()) > room:
            detail = f"has {widths.pop(column):,} labels, too many beside the other features"
            columns[column].warn("too_many_labels", f"{detail}, so its role is payload")
            guesses[column] = Guess("payload", "too many labels")


def _report(values: Values, guess: Guess) -> Column:
    distinct = list(dict.fromkeys(values.filled))
    return Column(
        name=values.label,
        key=values.table.keys[values.column],
        role=guess.role,
        reason=guess.reason,
        distinct=len(distinct),
        empty=values.texts.count(""),
        examples=[text if len(text) <= 60 else text[:59] + "…" for text in distinct[:3]],
    )
