"""CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator

from backend.catalog.errors import CatalogError
from backend.catalog.layout import lay_out
from backend.catalog.table import Row, Source, Table
from backend.catalog.vocabulary import is_heading

# The unit separator stands in for MovieLens's `::`, since a dialect has one character.
_DELIMITERS = ",;\t|\x1f"
_SAMPLE = 20_000
_MAX_LINE = 1_000_000
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")
_EXCEL_HINT = re.compile(r'\A"?sep=[,;|\t]"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_SPACE_AFTER_QUOTE = re.compile(r'(?<![,;"])" ++(?=[,;\r\n]|\Z)')


def read_delimited(text: str, encoding: str | None) -> Table:
    import clevercsv  # Slow to import, and most commands read no file.

    text = _SPACE_AFTER_QUOTE.sub('"', _EXCEL_HINT.sub("", text))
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
    if unquoted:
        table.warn("stray_quote", "a quotation mark has no pair, so all were kept as text")
    return table


def _is_header(line: str) -> bool:
    return any(is_heading(cell.strip('" ')) for cell in re.split(f"[{_DELIMITERS}]", line))


def _well_quoted(text: str, delimiter: str) -> bool:
    cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *")[^{delimiter}\r\n]*+)'
    return re.fullmatch(rf"{cell}(?:[{delimiter}\r\n]{cell})*+", text) is not None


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
