"""A file of any format as named columns and numbered rows."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from backend.catalog.errors import CatalogError, Notice, listed, quoted
from backend.catalog.vocabulary import Role, words

# Text from a delimited file; from JSON or a workbook also a number, boolean, list, object or None.
Cell = Any

MAX_COLUMNS = 2_048

# Control characters but for tab and line ends, terminal colour codes, and halves of characters.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff]")


class Row(NamedTuple):
    line: int
    cells: list[Cell]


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
    names: list[str]
    keys: list[str]
    rows: Iterator[Row]
    warnings: list[Notice]
    # What the number of a row counts: "line", "row" or "record".
    unit: str = "line"
    declared: dict[int, Role] = field(default_factory=dict)

    def error(self, line: int, message: str) -> CatalogError:
        return CatalogError(f"{self.unit} {line}: {message}", line=line)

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


@dataclass(frozen=True, eq=False)
class Values:
    """One column's cells, with the means to say where each came from."""

    table: Table
    column: int
    lines: list[int]
    cells: list[Cell]
    texts: list[str]

    @classmethod
    def of(cls, table: Table, rows: list[Row], column: int) -> "Values":
        cells = [row.cells[column] for row in rows]
        return cls(table, column, [row.line for row in rows], cells, [text_of(c) for c in cells])

    @property
    def label(self) -> str:
        return self.table.label(self.column)

    @cached_property
    def filled(self) -> list[str]:
        return [text for text in self.texts if text]

    def describe(self, row: int) -> str:
        cell = quoted(self.texts[row]) if self.texts[row] else "the empty cell"
        return f"{cell} in column {quoted(self.label)}"

    def place(self, row: int) -> str:
        return f"{self.table.unit} {self.lines[row]}"

    def error(self, row: int, problem: str) -> CatalogError:
        return self.table.error(self.lines[row], f"{self.describe(row)} {problem}")

    def warn(self, code: str, detail: str) -> None:
        self.table.warnings.append(Notice(code, f"column {quoted(self.label)} {detail}"))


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


def composed(text: str) -> str:
    """The same text whether an accent was saved with its letter or after it."""
    return unicodedata.normalize("NFC", text)
