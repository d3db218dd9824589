"""A catalog file as arms, with a report of what each column became."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from backend.catalog.advice import advise
from backend.catalog.arms import to_features, to_ids, to_names, to_payloads
from backend.catalog.availability import to_availability
from backend.catalog.embeddings import MAX_EMBEDDINGS_BYTES, join_numbered_columns
from backend.catalog.errors import CatalogError, Notice, quoted, shortened
from backend.catalog.files import read_table
from backend.catalog.known import Known, keep_roles
from backend.catalog.layout import MissingHeaderError
from backend.catalog.lists import each_vector
from backend.catalog.notation import DecimalMark
from backend.catalog.priors import mark_prior_columns, to_priors
from backend.catalog.roles import guess_roles
from backend.catalog.room import MAX_FILE_CELLS, MAX_ROWS, TOO_MANY, Room, refusal
from backend.catalog.shops import merge_variants
from backend.catalog.table import Row, Source, Table, Values, having
from backend.catalog.totals import without_totals
from backend.catalog.vocabulary import FEATURE_ROLES, ROLES, Role
from linbai.encoding import encode
from linbai.limits import MAX_ARMS, MAX_CELLS, MAX_FEATURES

MAX_CATALOG_BYTES = 32 * 2**20
_MAX_LINES = 1_100_000  # A spreadsheet may save all of its 2**20 rows, most of them empty.
_SAMPLE_BYTES, _SAMPLE_ROWS = 400_000, 200
_NUMBERS_SHOWN = 20
_AS_ZEROS = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True)
class Number:
    """A cell as the file has it, and its value, which is None if it counts as missing."""

    cell: str
    value: float | None


@dataclass(frozen=True)
class Column:
    """`name` is as the file has it, and `key` as the arms' features or payloads have it.

    A column of numbers shows in `numbers` how its cells were read, each way of writing first.
    A vector that was reduced has `variance_kept`, from 0 to 1.
    """

    name: str
    key: str
    role: Role
    reason: str
    distinct: int
    empty: int
    examples: list[str]
    numbers: list[Number] = field(default_factory=list)
    variance_kept: float | None = None


class ColumnsError(CatalogError):
    """A refusal that came after the columns got their roles, so that a form can offer others."""

    def __init__(self, cause: CatalogError, columns: list[Column]) -> None:
        super().__init__(str(cause), field=cause.field, line=cause.line)
        self.columns = columns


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
    components: int | None = None,
    known: Known | None = None,
) -> Catalog:
    """Read CSV, TSV, a workbook, JSON, JSON Lines or XML, or raise `CatalogError`.

    `id` and `name` pick those columns, `features` lists the only columns that are features, and
    `roles` sets the role of any column. What they leave open is guessed. `components` reduces each
    longer vector to that many principal components. A newer file is read by what is `known` of
    its experiment.
    """
    if known and components:
        problem = "components depend on the whole file, so these would not match the experiment's"
        raise CatalogError(problem, field="components")
    table, rows = _read_rows(data, sheet, components)
    picks: dict[Role, str | None] = {"name": name, "id": id, "availability": None}
    rows = without_totals(table, rows)
    if len(data) > 2 * _SAMPLE_BYTES and len(rows) <= MAX_ARMS and not components:
        size = min(max(len(rows) * _SAMPLE_BYTES // len(data), 2), _SAMPLE_ROWS)
        sample = _columns(replace(table, warnings=[]), rows[:size], roles or {}, picks)
        _require_room_for_features(sample, len(rows), features, decimal, known)
    columns = _columns(table, rows, roles or {}, picks)
    if products := merge_variants(columns, decimal):
        columns = _columns(table, products, roles or {}, picks)
    count = _count_arms(columns[0].rows)
    _guess(columns, features)
    try:
        if known:
            keep_roles(columns, known)
        parts: dict[str, list[Any]] = {
            "id": to_ids(columns),
            "name": next(map(to_names, having(columns, "name")), [""] * count),
            "features": to_features(having(columns, *FEATURE_ROLES), count, decimal, components),
            "payload": to_payloads(having(columns, "payload"), count),
            "prior": to_priors(columns, count, decimal),
        }
        for values in having(columns, "availability"):
            parts["available"] = to_availability(values)
        if not known:
            advise(table, parts["id"], encode(parts["features"]).matrix)
    except CatalogError as error:
        raise ColumnsError(error, _reports(columns)) from None
    arms = [
        {key: part for key, part in zip(parts, own, strict=True) if part not in ("", {})}
        for own in zip(*parts.values(), strict=True)
    ]
    return Catalog(arms, _reports(columns), table.warnings, table.source)


def parse_roles(pairs: Iterable[str]) -> dict[str, str]:
    """`roles` from texts such as `zip=category`, as a query or a command line has them."""
    roles = {}
    for pair in pairs:
        column, equals, role = pair.rpartition("=")
        if not equals:
            raise CatalogError(f"{quoted(pair)} must be COLUMN=ROLE", field="role")
        roles[column] = role.strip().lower()
    return roles


def _read_rows(data: bytes, sheet: str | None, components: int | None) -> tuple[Table, list[Row]]:
    if components is None and len(data) > MAX_CATALOG_BYTES:
        raise CatalogError(
            f"the file is larger than the limit of {MAX_CATALOG_BYTES // 2**20} MiB; one with "
            f"embeddings to reduce may have {MAX_EMBEDDINGS_BYTES // 2**20}",
            field="components",
        )
    try:
        table = read_table(
            data,
            max_bytes=MAX_EMBEDDINGS_BYTES,
            max_lines=_MAX_LINES,
            sheet=sheet,
            room=Room(MAX_ROWS) if components else Room(MAX_ROWS, MAX_FILE_CELLS),
        )
    except MissingHeaderError as error:
        also = f". Also, it has {error.rows:,} {TOO_MANY}" if error.rows > MAX_ARMS else ""
        raise CatalogError(f"{error}{also}", line=error.line) from None
    if components:
        join_numbered_columns(table, components)
    room = min(MAX_ROWS, MAX_FILE_CELLS // max(len(table.names), 1))
    rows = list(islice(table.rows, room + 1))
    if len(rows) > room:
        raise refusal(len(rows) + sum(1 for _ in table.rows), len(table.names))
    if not rows or not table.names:
        raise CatalogError("the file has no arms; an experiment needs at least two")
    return table, rows


def _guess(columns: list[Values], features: Sequence[str] | None) -> None:
    mark_prior_columns(columns)
    chosen = None if features is None else columns[0].table.find_all(features, option="features")
    guess_roles(columns, chosen)


def _require_room_for_features(
    sample: list[Values],
    arms: int,
    features: Sequence[str] | None,
    decimal: DecimalMark | None,
    known: Known | None,
) -> None:
    """By the numbers in a large file's first rows: reading all of them takes many seconds."""
    try:
        if merge_variants(sample, decimal):
            return  # there are fewer arms than rows
        _guess(sample, features)
        if known:
            keep_roles(sample, known)
        vectors = {values: len(next(each_vector(values))) for values in having(sample, "vector")}
    except CatalogError:
        return  # the whole file decides, and words it
    width = len(having(sample, "number")) + sum(vectors.values())
    if width <= (room := min(MAX_FEATURES, MAX_CELLS // arms)):
        return
    mend = "choose fewer, or reduce an embedding to its components"
    for values, length in vectors.items():
        if (left := room - 1 - (width - length)) > 0:
            mend = f"reduce column {quoted(values.label)} to at most {left:,} components"
    problem = f"the file has {arms:,} arms of {width:,} features, over the limit of {room:,} an arm"
    raise ColumnsError(CatalogError(f"{problem}; {mend}", field="components"), _reports(sample))


def _count_arms(rows: list[Row]) -> int:
    if len(rows) > MAX_ARMS:
        raise CatalogError(f"the file has {len(rows):,} {TOO_MANY}", line=rows[MAX_ARMS].line)
    if len(rows) == 1:
        raise CatalogError("the file has only one arm; an experiment needs at least two")
    return len(rows)


def _columns(
    table: Table, rows: list[Row], roles: Mapping[str, str], picks: dict[Role, str | None]
) -> list[Values]:
    """The columns, with the roles that the user chose."""
    columns = [Values(table, rows, column) for column in range(len(table.names))]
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
    return columns


def _reports(columns: list[Values]) -> list[Column]:
    reports = []
    for values in (values for values in columns if values.name or values.filled):
        distinct = list(dict.fromkeys(values.filled))
        examples, empty = list(map(shortened, distinct[:3])), values.texts.count("")
        role, reason = values.guess
        shown = len(distinct), empty, examples, _numbers(values), values.variance_kept
        reports.append(Column(values.label, values.key, role, reason, *shown))
    return reports


def _numbers(values: Values) -> list[Number]:
    read = {text: n for text, n in zip(values.texts, values.numbers, strict=False) if text}
    forms: dict[str, str] = {}
    for text in read:
        forms.setdefault(text.translate(_AS_ZEROS), text)
    shown = islice(dict.fromkeys([*forms.values(), *read]), _NUMBERS_SHOWN)
    return [Number(shortened(text), read[text]) for text in shown]
