"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from backend.catalog.errors import CatalogError, Notice
from backend.catalog.layout import PREVIEW_ROWS, is_blank, lay_out
from backend.catalog.table import Row, Source, Table
from backend.catalog.vocabulary import is_heading

# A tie goes to the earlier, which is less likely to be part of a value.
SEPARATORS = ("\t", "::", ";", ",", "|")
MAX_LINE = 1_000_000

_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# Stands in for `::`, since the csv module takes one character.
_UNIT_SEPARATOR = "\x1f"


def read_delimited(text: str, encoding: str) -> Table:
    if (hint := _EXCEL_HINT.match(text)) and hint[1] in SEPARATORS:
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(text, candidate))
    source = Source("tsv" if separator == "\t" else "csv", encoding, separator)
    stray_quote = _stray_quote(text, separator)
    table = lay_out(_rows(text, separator, quotes=stray_quote is None), source)
    if stray_quote is not None:
        detail = f"line {stray_quote} has an unpaired quotation mark, so all were kept as text"
        table.warnings.append(Notice("stray_quote", detail))
    return table


def _fit(text: str, separator: str) -> tuple[bool, int, bool]:
    """Whether a separator uncovers a header, and how many rows it splits evenly."""
    rows: list[list[str]] = []
    with suppress(CatalogError):
        lenient = (row.cells for row in _rows(text[: 2 * MAX_LINE], separator, strict=False))
        rows.extend(islice((cells for cells in lenient if not is_blank(cells)), PREVIEW_ROWS))
    split = [cells for cells in rows if len(cells) > 1]
    headed = any(is_heading(cell) for cells in split[:30] for cell in cells[:100])
    if not headed and rows and len(rows[0]) == 1 and _is_one_heading(rows[0][0]):
        # One column: the best separator is one that splits nothing.
        return False, -len(split), separator == ","
    evenly = max(Counter(map(len, split)).values(), default=0)
    return headed, evenly, not evenly and separator == ","


def _is_one_heading(cell: str) -> bool:
    return is_heading(cell) and not any(separator in cell for separator in SEPARATORS)


def _stray_quote(text: str, separator: str) -> int | None:
    """The line that shows a file not to quote its cells, as many TSV writers do not."""
    if separator not in ",;" and '"' in text:
        try:
            for _ in _rows(text, separator):
                pass
        except CatalogError as error:
            return error.line
    return None


def _rows(text: str, separator: str, *, quotes: bool = True, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(
        _lines(text, separator),
        delimiter=_UNIT_SEPARATOR if separator == "::" else separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        problem = (
            "a cell is too long, or a quotation mark is never closed"
            if "field limit" in str(error)
            else 'a quotation mark is not closed at the end of its cell; write one in a cell as ""'
        )
        raise CatalogError(f"line {line}: {problem}", line=line) from None


def _lines(text: str, separator: str) -> Iterator[str]:
    for number, match in enumerate(_LINE.finditer(text), start=1):
        line = match[0]
        if len(line) > MAX_LINE:
            raise CatalogError(f"line {number}: longer than {MAX_LINE:,} characters", line=number)
        if line.rstrip("\r\n").endswith(" "):
            line = line.rstrip("\r\n ") + "\n"
        if separator in ",;" and '" ' in line:
            line = re.sub(rf'(?<![{separator}"])" +(?={separator})', '"', line)
        yield line.replace("::", _UNIT_SEPARATOR) if separator == "::" else line
