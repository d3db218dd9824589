"""Bytes to a table: the format is told from the content, never from a file's name."""

import codecs
import re

from backend.catalog.delimited import read_delimited
from backend.catalog.errors import CatalogError, Notice
from backend.catalog.records import looks_like_json, read_records
from backend.catalog.table import Table
from backend.catalog.workbook import is_workbook, read_workbook

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OPENING_FENCE = re.compile(r"\A\s*```\w*")
_FORMATS = "save it as CSV (UTF-8), TSV, xlsx, JSON or JSON Lines"


def read_table(data: bytes, *, max_bytes: int, max_lines: int, sheet: str | None = None) -> Table:
    if len(data) > max_bytes:
        raise CatalogError(f"the file is larger than the limit of {max_bytes // 2**20} MiB")
    if is_workbook(data):
        return read_workbook(data, sheet)
    if sheet is not None:
        raise CatalogError("the file is not a workbook, so it has no sheets", field="sheet")

    text, encoding = _decode(data)
    if max(text.count("\n"), text.count("\r")) > max_lines:
        raise CatalogError(f"the file has more than the limit of {max_lines:,} lines")
    text, fenced = _OPENING_FENCE.subn("", text)
    if fenced:
        text = text.rstrip().removesuffix("```")
    start = text.lstrip()[:200]
    if not start:
        raise CatalogError("the file is empty")
    if text.count("\0", 0, 200) * 4 > len(start) or data.startswith(
        (b"%PDF", b"\x1f\x8b", b"PAR1")
    ):
        raise CatalogError(
            f"the file is not text, or is UTF-16 with no byte-order mark; {_FORMATS}"
        )
    if start.lower().startswith(("<?xml", "<!doctype", "<html", "<table")):
        raise CatalogError(f"the file is HTML or XML; {_FORMATS}")

    table = (read_records if looks_like_json(start) else read_delimited)(text, encoding)
    if encoding == "cp1252":
        detail = "the file is not UTF-8, and was read as Windows-1252; check the accents in names"
        table.warnings.append(Notice("encoding", detail))
    return table


def _decode(data: bytes) -> tuple[str, str]:
    marked = [encoding for mark, encoding in _MARKS.items() if data.startswith(mark)]
    for encoding in marked[:1] or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    raise CatalogError(f"the file is not UTF-8, UTF-16 or Windows-1252 text; {_FORMATS}")
