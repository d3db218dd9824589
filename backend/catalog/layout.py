"""The table within a grid: its header among titles and notes, and its rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from statistics import median_high

from backend.catalog.errors import CatalogError, quoted
from backend.catalog.notation import is_missing, looks_numeric, read_number
from backend.catalog.table import MAX_COLUMNS, Cell, Row, Source, Table, text_of, tidy
from backend.catalog.vocabulary import NAMES, is_heading, is_id_name, is_sure_heading, words

PREVIEW_ROWS = 100
_MAX_TITLE_ROWS = 30
_MAX_FOOTER_ROWS = 5
# Under the header of a table in Markdown, or as psql prints it.
_RULE = re.compile(r"|:?--[-+]*:?")
_HIDDEN_COLUMNS = re.compile(r"[,;|\t]|  |^id ", re.IGNORECASE)


class MissingHeaderError(CatalogError):
    def __init__(self, message: str, *, line: int, rows: int) -> None:
        super().__init__(message, line=line)
        self.rows = rows


def is_blank(cells: list[Cell]) -> bool:
    try:
        return not "".join(cells).strip()
    except TypeError:  # Only a workbook has cells that are not text, and they are not empty.
        return False


def lay_out(grid: Iterator[Row], source: Source) -> Table:
    rows = (row for row in grid if not is_blank(row.cells))
    preview = list(islice(rows, PREVIEW_ROWS))
    if not preview:
        raise CatalogError("the file is empty")
    table = Table(source, unit="line" if source.sheet is None else "row")
    if wide := next((row for row in preview if len(row.cells) > MAX_COLUMNS), None):
        raise table.error(wide.line, f"more than the limit of {MAX_COLUMNS:,} columns")

    texts = [[text_of(cell) for cell in row.cells] for row in preview]
    position = _header_position(texts)
    header = preview[position]
    table.header_line = header.line
    if not any(map(is_heading, texts[position])):
        if len(header.cells) == 1 and _HIDDEN_COLUMNS.search(texts[position][0]):
            raise table.error(
                header.line,
                f"the whole header, {quoted(texts[position][0])}, is in one cell; separate the "
                "columns with commas, semicolons or tabs, and do not put whole rows in quotes",
            )
        if clue := _sign_of_data(texts[position], texts[position + 1 :]):
            raise MissingHeaderError(
                f"{table.unit} {header.line}: the file has no header, for {quoted(clue)} looks "
                f"like data; add a first {table.unit} that names its {len(header.cells)} columns, "
                f"such as {quoted((source.separator or ', ').join(['id', 'name', '…']))}",
                line=header.line,
                rows=len(preview) - position + sum(1 for _ in rows),
            )
        table.warn(
            "header_assumed",
            f"{table.unit} {header.line} was taken for the header, though it names no id; "
            "if it is an arm, add a header above it",
        )
    if position:
        note_skipped(table, preview[0], f"all up to the header on {table.unit} {header.line}")

    _name_columns(table, header)
    body = preview[position + 1 :]
    if body and all(_RULE.fullmatch(text) for text in texts[position + 1]):
        del body[0]
    elif body and _holds_units(table.names, texts[position + 1], texts[position + 2 :]):
        note_skipped(table, body.pop(0), "a row of units")
    table.rows = _checked(table, _without_notes(table, chain(body, rows)), header, body)
    return table


def _header_position(texts: list[list[str]]) -> int:
    filled = [sum(map(bool, row)) for row in texts]
    if texts[0][0] == "" and all(texts[0][1:]) and len(texts[0]) == 2:
        filled[0] = 2  # A data frame of one column, whose index has no name.
    usual = median_high(filled)
    # A header may leave an index column unnamed. Titles and export details fill a cell or two.
    wide = [row for row, count in enumerate(filled) if count >= min(usual, max(3, usual - 1))]
    first_numbers = next(
        (row for row in wide if filled[row] > 2 and any(map(looks_numeric, texts[row]))), len(texts)
    )
    reach = min(first_numbers + 1, _MAX_TITLE_ROWS)
    first_full = filled.index(usual)
    headed = [
        row
        for row, cells in enumerate(texts[:reach])
        if any(map(is_heading if row <= first_full else is_sure_heading, cells))
    ]
    return next((row for row in headed if row in wide), headed[-1] if headed else wide[0])


def _sign_of_data(first: list[str], rest: list[list[str]]) -> str | None:
    for column, text in enumerate(first):
        below = [row[column] for row in rest if column < len(row)]
        word = text and not (read_number(text) or is_missing(text))
        if word and len(below) > 1 and all(map(looks_numeric, below)):
            return None  # A word above numbers is a header's.
    for column, text in enumerate(first):
        repeats = text and any(row[column : column + 1] == [text] for row in rest)
        if repeats or looks_numeric(text) or "|" in text or "://" in text:
            return text
    return None


def _holds_units(names: list[str], first: list[str], rest: list[list[str]]) -> bool:
    """Whether the row under the header has no id, and only a word or sign above numbers."""
    ids = {column for column, name in enumerate(names) if is_id_name(name)}
    ids = ids or {column for column, name in enumerate(names) if words(name) in NAMES}
    filled = {column for column, text in enumerate(first) if text}
    if not ids or ids & filled or any(map(looks_numeric, first)):
        return False
    return filled <= {at for row in rest for at, text in enumerate(row) if looks_numeric(text)}


def _name_columns(table: Table, header: Row) -> None:
    table.names = [tidy(text_of(cell)) for cell in header.cells]
    table.keys = [
        name.lower().replace(" ", "_") or f"column_{column + 1}"
        for column, name in enumerate(table.names)
    ]
    key, times = Counter(table.keys).most_common(1)[0]
    if times > 1:
        raise table.error(header.line, f"{times} columns are called {quoted(key)}; rename one")


def _without_notes(table: Table, rows: Iterator[Row]) -> Iterator[Row]:
    held: list[Row] = []
    for row in rows:
        held.append(row)
        if len(held) > _MAX_FOOTER_ROWS + 1:
            yield held.pop(0)

    notes = len(held)
    while notes > 1 and len(filled_cells(held[notes - 1])) == 1:
        notes -= 1
    # Notes stand apart from a table of several columns; a row that lacks cells does not.
    if 0 < notes < len(held) and held[notes].line > held[notes - 1].line + 1:
        several = len(filled_cells(held[notes - 1])) > 1
        if several and all(" " in filled_cells(row)[0] for row in held[notes:]):
            note_skipped(table, held[notes], "notes below the table")
            del held[notes:]
    yield from held


def _checked(table: Table, rows: Iterator[Row], header: Row, sample: list[Row]) -> Iterator[Row]:
    width = len(table.names)
    named = max((column + 1 for column, name in enumerate(table.names) if name), default=0)
    usual = max(width, min((len(r.cells) for r in sample if len(r.cells) >= named), default=0))
    kinds = {kind for row in sample if len(row.cells) <= usual for kind in _kinds(row)}
    uneven = None

    def count(row: Row) -> str:
        return f"{len(row.cells)} cell{'s' * (len(row.cells) != 1)}, but the header has {named}"

    for row in rows:
        cells = row.cells
        if len(cells) < named:
            raise table.error(row.line, f"{count(row)}; add the missing cells, even if empty")
        # An empty last cell hides a separator too many, but then numbers and words change places.
        if len(cells) > width and (
            not is_blank(cells[width:]) or (len(cells) > usual and _kinds(row) - kinds)
        ):
            raise table.error(row.line, f"{count(row)}; {table.unquoted_separator}")
        if cells[1:] == header.cells[1:] and text_of(cells[0]) == text_of(header.cells[0]):
            continue  # Files that were joined end to end repeat their header.
        if len(cells) > usual and not uneven:
            uneven = f"{table.unit} {row.line} has {count(row)}; {table.unquoted_separator}"
            table.warn("uneven_rows", uneven)
        yield row if len(cells) == width else Row(row.line, (cells + [""] * width)[:width])


def _kinds(row: Row) -> set[tuple[int, bool]]:
    """The columns that the row fills, and whether with a number."""
    texts = enumerate(map(text_of, row.cells))
    return {(column, looks_numeric(text)) for column, text in texts if not is_missing(text)}


def filled_cells(row: Row) -> list[str]:
    return [text for cell in row.cells if (text := text_of(cell))]


def note_skipped(table: Table, row: Row, what: str) -> None:
    start = quoted("".join(filled_cells(row)[:1]))
    table.warn("skipped_rows", f"{table.unit} {row.line} ({start}) was skipped: {what}")
