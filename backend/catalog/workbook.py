"""Spreadsheets: xlsx, and also xls and ods."""

import json
import subprocess
import sys
from typing import Any

from backend.catalog import workbook_process
from backend.catalog.errors import CatalogError, Notice, listed, quoted
from backend.catalog.layout import PREVIEW_ROWS, is_blank, lay_out
from backend.catalog.table import Row, Source, Table, text_of
from backend.catalog.vocabulary import is_heading

_SECONDS = 30


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(data: bytes, wanted: str | None) -> Table:
    sheets = _load(data)
    grids = {
        sheet["name"]: [
            Row(number, cells)
            for number, cells in enumerate(sheet["rows"], start=1)
            if not is_blank(cells)
        ]
        for sheet in sheets
        if sheet["name"].casefold() == (wanted or "").casefold()
        or (sheet["visible"] and not wanted)
    }
    if wanted and not grids:
        names = listed([sheet["name"] for sheet in sheets], 30)
        raise CatalogError(f"there is no sheet {quoted(wanted)}, only {names}", field="sheet")
    used = [name for name, rows in grids.items() if rows]
    if not used:
        raise CatalogError("the workbook is empty")

    headed = [name for name in used if _has_header(grids[name])]
    chosen = headed[0] if headed else max(used, key=lambda name: len(grids[name]))
    table = lay_out(iter(grids[chosen]), Source("workbook", sheet=chosen))
    if others := [name for name in used if name != chosen]:
        detail = f"sheet {quoted(chosen)} was read, and not {listed(others)}; `sheet` picks another"
        table.warnings.append(Notice("other_sheets", detail))
    return table


def _has_header(rows: list[Row]) -> bool:
    return any(is_heading(text_of(cell)) for row in rows[:-1][:PREVIEW_ROWS] for cell in row.cells)


def _load(data: bytes) -> Any:
    too_large = CatalogError(
        "the workbook is too large to read; delete stray cells far from the table and sheets "
        "that are not needed, or save the table as CSV"
    )
    command = [sys.executable, "-P", workbook_process.__file__]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise too_large from None
    if child.returncode == workbook_process.UNREADABLE:
        raise CatalogError(
            "the file is not a workbook, or is damaged or has a password; save it as xlsx or CSV"
        )
    if child.returncode:
        raise too_large
    return json.loads(child.stdout)
