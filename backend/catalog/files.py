"""Bytes to a table: the format is told from the content, never from a file's name."""

import re

from backend.catalog.delimited import read_delimited
from backend.catalog.errors import CatalogError
from backend.catalog.feeds import read_feed
from backend.catalog.records import JSON_START, read_records
from backend.catalog.room import UNLIMITED, Room
from backend.catalog.table import Table
from backend.catalog.workbook import read_workbook

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FILES = (b"%PDF", b"\x1f\x8b", b"PAR1")
_CODE_FENCE = re.compile(r"\s*```\w*")
_HTML = re.compile(r"<!doctype html|<html|<table.*<t[hrb]", re.IGNORECASE | re.DOTALL)
_XML = re.compile(r"<[?!]|<[\w:.-]+(>\s*<|\s+[\w:]+=)")
_FORMATS = "save it as CSV (UTF-8), TSV, xlsx, JSON, JSON Lines or XML"


def read_table(
    data: bytes, *, max_bytes: int, max_lines: int, sheet: str | None = None, room: Room = UNLIMITED
) -> Table:
    from bs4 import dammit  # Slow to import, and most commands read no file.

    if len(data) > max_bytes:
        raise CatalogError(f"the file is larger than the limit of {max_bytes // 2**20} MiB")
    if not data:
        raise CatalogError("the file is empty")
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, sheet, room)
    if sheet is not None:
        raise CatalogError("the file is not a workbook, so it has no sheets", field="sheet")

    declared = dammit.EncodingDetector.find_declared_encoding(data)  # as XML does
    decoded = dammit.UnicodeDammit(data, user_encodings=["utf-8", declared or "cp1252"])
    text, encoding = _unfenced(decoded.unicode_markup or ""), decoded.original_encoding
    guessed = not (declared or str(encoding).startswith(("utf", "cp1252")))
    if decoded.contains_replacement_characters or guessed:
        raise CatalogError(f"the file is not UTF-8, UTF-16 or Windows-1252 text; {_FORMATS}")
    if (lines := max(text.count("\n"), text.count("\r"))) > max_lines:
        raise CatalogError(f"the file has {lines:,} lines, over the limit of {max_lines:,} lines")
    start = text.lstrip()[:200]
    if start.count("\0") * 4 > len(start) or data.startswith(_OTHER_FILES):
        raise CatalogError(f"the file is not text, or UTF-16 with no byte-order mark; {_FORMATS}")
    if _HTML.match(start):
        raise CatalogError(f"the file is HTML; {_FORMATS}")

    read = read_records if JSON_START.match(start) else read_delimited
    table = (read_feed if _XML.match(start) else read)(text, encoding, room)
    if encoding == "cp1252":
        table.warn("encoding", "the file is not UTF-8, and was read as Windows-1252; check accents")
    return table


def _unfenced(text: str) -> str:
    """Without the marks of a block of code in Markdown."""
    if fence := _CODE_FENCE.match(text):
        text = text[fence.end() :]
    return trimmed[:-3] if (trimmed := text.rstrip()).endswith("```") else text
