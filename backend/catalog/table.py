"""A file of any format as named columns and numbered rows."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from backend.catalog.errors import CatalogError, Notice, listed, quoted
from backend.catalog.notation import Reading, is_missing, read_number
from backend.catalog.vocabulary import Role, words

# Text from a delimited file; from JSON or a workbook also a number, boolean, list, object or None.
Cell = Any

MAX_COLUMNS = 2_048

# Control characters but for tab and line ends, terminal colour codes, and halves of characters.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff]")


class Row(NamedTuple):
    line: int
    cells: list[Cell]


class Guess(NamedTuple):
    role: Role
    reason: str


UNDECIDED = Guess("ignored", "")


@dataclass(frozen=True)
class Source:
    """How the file was read."""

    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None


@dataclass
class Table:
    """`rows` can be read once, and adds to `warnings` as it goes."""

    source: Source
    names: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    warnings: list[Notice] = field(default_factory=list)
    # What the number of a row counts: "line", "row" or "record".
    unit: str = "line"
    header_line: int = 0  # of a grid
    # The roles that the format or the kind of export gives to columns.
    declared: dict[int, Guess] = field(default_factory=dict)

    def error(self, line: int, message: str, mend: str | None = None) -> CatalogError:
        return CatalogError(f"{self.unit} {line}: {message}", line=line, field=mend)

    def warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code, detail))

    @property
    def unquoted_separator(self) -> str:
        name = {",": "comma", ";": "semicolon"}.get(self.source.separator or "", "separator")
        return f"the likely cause is an unquoted {name} within a value; put that value in quotes"

    def label(self, column: int) -> str:
        return self.names[column] or self.keys[column]

    def find_all(self, names: Iterable[str], *, option: str) -> set[int]:
        """The columns in `names`, of which each is a column's name or several with commas."""
        split = ([name] if name in self.names else name.split(",") for name in names)
        return {self.find(part, option=option) for parts in split for part in parts if part}

    def find(self, name: str, *, option: str) -> int:
        """The column that a user means by `name`, whatever its case and spacing."""
        labels = [self.label(column) for column in range(len(self.names))]
        for spellings, wanted in (
            (labels, name),
            (self.keys, name),
            ([words(label) for label in labels], words(name) or name),
        ):
            if wanted in spellings:
                return spellings.index(wanted)
        raise CatalogError(
            f"there is no column {quoted(name)}; the file has {listed(labels, 30)}", field=option
        )


class Values:
    """One column's cells and role, with the means to say where each cell came from."""

    def __init__(self, table: Table, rows: list[Row], column: int) -> None:
        self.table, self.rows, self.column = table, rows, column
        self.name, self.key = table.names[column], table.keys[column]
        self.label = table.label(column)
        self.guess = UNDECIDED
        self.asked_for = False
        self.numbers: list[float | None] = []
        self.variance_kept: float | None = None

    @cached_property
    def cells(self) -> list[Cell]:
        return [row.cells[self.column] for row in self.rows]

    @cached_property
    def texts(self) -> list[str]:
        return [text_of(cell) for cell in self.cells]

    @cached_property
    def filled(self) -> list[str]:
        return [text for text in self.texts if text]

    @cached_property
    def readings(self) -> list[Reading | None]:
        """None where a cell is missing or is not a number. A stored number has one reading."""
        known = {text: read_number(text) for text in set(self.texts)}
        return [
            Reading(r.with_point, r.with_point) if r and not isinstance(cell, str) else r
            for cell, r in zip(self.cells, map(known.get, self.texts), strict=True)
        ]

    @cached_property
    def words_among_numbers(self) -> list[int]:
        rows = (row for row, reading in enumerate(self.readings) if reading is None)
        return [row for row in rows if not is_missing(self.texts[row])]

    def choose(self, role: Role) -> None:
        self.guess, self.asked_for = Guess(role, "chosen"), True

    def place(self, row: int) -> str:
        return f"{self.table.unit} {self.rows[row].line}"

    def error(self, row: int, problem: str, mend: str | None = None) -> CatalogError:
        cell = quoted(self.texts[row]) if self.texts[row] else "the empty cell"
        message = f"{cell} in column {quoted(self.label)} {problem}"
        return self.table.error(self.rows[row].line, message, mend)

    def warn(self, code: str, detail: str) -> None:
        self.table.warn(code, f"column {quoted(self.label)} {detail}")


def having(columns: list[Values], *roles: Role) -> list[Values]:
    return [values for values in columns if values.guess.role in roles]


def text_of(cell: Cell) -> str:
    """A cell as text, with nothing around it; empty when the cell is."""
    if isinstance(cell, str):
        text = (cell if cell.isprintable() else _UNPRINTABLE.sub("", cell)).strip()
        # ="007" is how exports stop a spreadsheet from dropping leading zeros.
        return text[2:-1] if text[:2] == '="' and text[-1] == '"' and text.count('"') == 2 else text
    if cell is None or cell == [] or cell == {}:
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if type(cell) in (int, float):
        return str(cell)
    return _UNPRINTABLE.sub("", json.dumps(cell, ensure_ascii=False))


def tidy(text: str) -> str:
    """The same text however it is spaced, and whether an accent is in its letter or after it."""
    return " ".join(unicodedata.normalize("NFC", text).split())
