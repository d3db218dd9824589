"""A script that reads a workbook from standard input and prints its sheets as JSON.

It runs in a process of its own because a workbook of a few kilobytes, with one stray cell far
from the rest, makes the parser ask for gigabytes and abort when it cannot have them.
"""

import io
import json
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 2**30
MAX_OUTPUT = 2**26
CANNOT_OPEN = 3


def main() -> int:
    with suppress(ImportError, OSError, ValueError):  # Not every system has the limit.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    except CalamineError:
        return CANNOT_OPEN
    sheets = [
        (
            sheet.name,
            sheet.visible == SheetVisibleEnum.Visible,
            workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False),
        )
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    output = json.dumps(sheets, default=str)
    if len(output) > MAX_OUTPUT:
        return 1
    sys.stdout.write(output)
    return 0


if __name__ == "__main__":
    sys.exit(main())
