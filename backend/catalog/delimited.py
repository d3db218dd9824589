"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from backend.catalog.errors import CatalogError
from backend.catalog.layout import PREVIEW_ROWS, lay_out
from backend.catalog.room import Room, refusal
from backend.catalog.table import Row, Source, Table
from backend.catalog.vocabulary import is_heading

# The unit separator stands in for MovieLens's `::`, since a dialect has one character.
_DELIMITERS = ",;\t|\x1f"
_SAMPLE = 20_000
_MAX_LINE = 1_000_000
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")
_EXCEL_HINT = re.compile(r'"?sep=[,;|\t]"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# It begins with the quotation mark, which is far quicker to search for than what precedes it.
_SPACE_AFTER_QUOTE = re.compile(r'"(?<![,;"]") ++(?=[,;\r\n]|\Z)')
_SLICE = 2**16


def read_delimited(text: str, encoding: str | None, room: Room) -> Table:
    import clevercsv  # Slow to import, and most commands read no file.

    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    text = _SPACE_AFTER_QUOTE.sub('"', text)
    sample = text[:_SAMPLE].replace("::", "\x1f").replace("\0", "")
    # Only what the header holds can part columns: commas in a list of names are their own.
    headers = "".join(filter(_is_header, sample.splitlines()[:30])) or sample
    candidates = [mark for mark in _DELIMITERS if mark in headers] or ["\t" if "," in text else ","]
    dialect = clevercsv.Detector().detect(sample, candidates)
    delimiter = (dialect and dialect.delimiter) or candidates[0]
    separator = delimiter.replace("\x1f", "::")
    text = text.replace(separator, delimiter)
    source = Source("tsv" if separator == "\t" else "csv", encoding, separator)
    # Many writers of TSV never quote, so that a title may begin with a quotation mark.
    unquoted = delimiter not in ",;" and '"' in text and not _well_quoted(text, delimiter)
    table = lay_out(_rows(text, delimiter, unquoted), source)
    if not room.holds(max(text.count("\n"), text.count("\r")), len(table.names)):
        rows = _count_rows(text, delimiter, unquoted, table.header_line)
        if not room.holds(rows - PREVIEW_ROWS, len(table.names)):  # some may be notes or totals
            raise refusal(rows, len(table.names))
    if unquoted:
        table.warn("stray_quote", "a quotation mark has no pair, so all were kept as text")
    return table


def _is_header(line: str) -> bool:
    return any(is_heading(cell.strip('" ')) for cell in re.split(f"[{_DELIMITERS}]", line))


def _well_quoted(text: str, delimiter: str) -> bool:
    cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *")[^{delimiter}\r\n]*+)'
    return re.fullmatch(rf"{cell}(?:[{delimiter}\r\n]{cell})*+", text) is not None


def _count_rows(text: str, delimiter: str, unquoted: bool, after_line: int) -> int:
    """Those that are not blank, several times as fast as they can be read."""
    lines = islice(chain.from_iterable(_slices_of_lines(text)), after_line, None)
    quote = None if unquoted else '"'
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    try:
        return sum(1 for cells in reader if any(cells))
    except csv.Error:
        return 0  # reading says where


def _slices_of_lines(text: str) -> Iterator[io.StringIO]:
    start = 0
    while start < len(text):
        last = _LINE.match(text, start + _SLICE)
        stop = last.end() if last else len(text)
        yield io.StringIO(text[start:stop], newline="")
        start = stop


def _rows(text: str, delimiter: str, unquoted: bool) -> Iterator[Row]:
    quote = None if unquoted else '"'
    reader = csv.reader(
        _lines(text), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise CatalogError(
            f"line {line}: a quotation mark is not closed at the end of its cell (write one in a "
            f'cell as ""), or a cell is longer than {csv.field_size_limit():,} characters',
            line=line,
        ) from None


def _lines(text: str) -> Iterator[str]:
    for number, line in enumerate(_LINE.finditer(text), start=1):
        if len(line[0]) > _MAX_LINE:
            raise CatalogError(f"line {number}: longer than {_MAX_LINE:,} characters", line=number)
        yield line[0]
