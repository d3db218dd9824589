"""Spreadsheets: xlsx, and also xls and ods."""

import json
import subprocess
import sys
from contextlib import suppress
from typing import Any

from backend.catalog import workbook_process
from backend.catalog.errors import CatalogError, listed, quoted
from backend.catalog.layout import PREVIEW_ROWS, is_blank, lay_out
from backend.catalog.room import Room, refusal
from backend.catalog.table import Row, Source, Table, text_of
from backend.catalog.vocabulary import is_heading

_SECONDS = 30


def read_workbook(data: bytes, wanted: str | None, room: Room) -> Table:
    sheets = _load(data, room)
    grids = {
        name: [Row(line, cells) for line, cells in enumerate(rows, start=1) if not is_blank(cells)]
        for name, visible, rows, _ in sheets
        if (name.casefold() == wanted.casefold() if wanted else visible)
    }
    too_long = {name: length for name, _, _, length in sheets if length}
    if wanted and not grids:
        names = listed([name for name, *_ in sheets], 30)
        raise CatalogError(f"there is no sheet {quoted(wanted)}, only {names}", field="sheet")
    used = [name for name, rows in grids.items() if rows]
    if not used:
        raise CatalogError("the workbook is empty")

    headed = [name for name in used if _has_header(grids[name])]
    chosen = headed[0] if headed else max(used, key=lambda n: too_long.get(n, len(grids[n])))
    table = lay_out(iter(grids[chosen]), Source("workbook", sheet=chosen))
    if chosen in too_long:
        above = sum(row.line <= table.header_line for row in grids[chosen])
        raise refusal(too_long[chosen] - above, len(table.names))
    if others := [name for name in used if name != chosen]:
        detail = (
            f"sheet {quoted(chosen)} was read, and not {listed(others)}; choose another if need be"
        )
        table.warn("other_sheets", detail)
    return table


def _has_header(rows: list[Row]) -> bool:
    return any(is_heading(text_of(cell)) for row in rows[:-1][:PREVIEW_ROWS] for cell in row.cells)


def _load(data: bytes, room: Room) -> Any:
    command = [sys.executable, "-P", workbook_process.__file__, *map(str, room)]
    with suppress(subprocess.TimeoutExpired):
        child = subprocess.run(command, input=data, capture_output=True, timeout=_SECONDS)
        if child.returncode == 0:
            return json.loads(child.stdout)
        if child.returncode == workbook_process.TOO_LONG:
            raise refusal(*json.loads(child.stdout))
        if child.returncode == workbook_process.CANNOT_OPEN:
            raise CatalogError(
                "the file is not a workbook, or is damaged, too large or has a password; "
                "save the table as xlsx or CSV"
            )
    raise CatalogError(
        "a sheet is damaged or too large to read; delete stray cells far from the table and "
        "sheets that are not needed, or save the table as CSV"
    )
