"""A script that reads a workbook from standard input and prints its sheets as JSON.

It runs in a process of its own because a workbook of a few kilobytes, with one stray cell far
from the rest, makes the parser ask for gigabytes and abort when it cannot have them.

Its arguments are the most rows and cells that a sheet may have. Of a larger sheet it prints only
the first rows, and how many there are.
"""

import io
import json
import re
import sys
import zipfile
import zlib
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 2**30
MAX_OUTPUT = 2**26
CANNOT_OPEN, TOO_LONG = 3, 4

_SPARE_ROWS = 200  # for titles, the header and notes
_SLICE = 2**22


def main(most_rows: float, most_cells: float) -> int:
    def fits(rows: int, columns: int) -> bool:
        return rows - _SPARE_ROWS <= min(most_rows, most_cells / max(columns, 1))

    with suppress(ImportError, OSError, ValueError):  # Not every system has the limit.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    file = io.BytesIO(sys.stdin.buffer.read())
    with suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):  # the parser judges it
        if not fits(*(size := _size_of_only_sheet(file))):
            print(json.dumps([size[0] - 1, size[1]]))  # less the header
            return TOO_LONG
    file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError:
        return CANNOT_OPEN
    sheets = []
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet, too_long = workbook.get_sheet_by_name(about.name), None
            if not fits(sheet.height, sheet.width):
                filled = sum(row.count("") < len(row) for row in sheet.iter_rows())
                too_long = None if fits(filled, sheet.width) else filled
            first = too_long and sheet.total_height - sheet.height + _SPARE_ROWS
            rows = sheet.to_python(skip_empty_area=False, nrows=first)
            sheets.append((about.name, about.visible == SheetVisibleEnum.Visible, rows, too_long))
    output = json.dumps(sheets, default=str)
    if len(output) > MAX_OUTPUT:
        return 1
    sys.stdout.write(output)
    return 0


def _size_of_only_sheet(file: io.BytesIO) -> tuple[int, int]:
    """The rows with a value, and the values in a row, of an xlsx file that has just one sheet.

    Counting marks in its XML takes a fraction of the time of parsing it, and no memory.
    """
    with zipfile.ZipFile(file) as archive:
        names = [n for n in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", n)]
        rows = values = 0
        if len(names) == 1:
            with archive.open(names[0]) as sheet:
                unended = b""
                while len(unended) < _SLICE and (more := sheet.read(_SLICE)):
                    *whole, unended = (unended + more).replace(b"<v></v>", b"").split(b"</row>")
                    counts = [row.count(b"</v>") + row.count(b"</is>") for row in whole]
                    rows, values = rows + len(counts) - counts.count(0), values + sum(counts)
    return rows, round(values / rows) if rows else 0


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
