"""Last rows that sum up a table, as against a product that is called Total."""

import re
from statistics import fmean

from backend.catalog.layout import filled_cells, note_skipped
from backend.catalog.notation import looks_numeric
from backend.catalog.table import Row, Table, Values

_LABEL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|average|avg|durchschnitt|mittelwert|moyenne):?",
    re.IGNORECASE,
)
_MAX_ROWS = 5


def is_called_total(row: Row) -> bool:
    label, *rest = filled_cells(row) or [""]
    return bool(_LABEL.fullmatch(label)) and all(map(looks_numeric, rest))


def without_totals(table: Table, rows: list[Row]) -> list[Row]:
    body = len(rows)
    while body > max(1, len(rows) - _MAX_ROWS) and is_called_total(rows[body - 1]):
        body -= 1
    if body == len(rows) or len(table.names) == 1:
        return rows
    columns = [Values(table, rows, column) for column in range(len(table.names))]
    for row in range(body, len(rows)):
        # A product that is called Total is part of the totals below it.
        if _sums_up(columns, row, body):
            note_skipped(table, rows[row], "a row of totals or averages")
        elif row == body:
            table.warn(
                "total_as_arm",
                f"{columns[0].place(row)} is called {filled_cells(rows[row])[0]!r}, and is an arm "
                "since its numbers are neither sums nor averages; remove it if it is none",
            )
            body += 1
        else:
            note_skipped(table, rows[row], "it stands among totals or averages")
    return rows[:body]


def _sums_up(columns: list[Values], row: int, body: int) -> bool:
    """Whether the row lacks what every arm has, holds a sum, or holds only averages and counts."""
    if any(all(values.texts[:body]) and not values.texts[row] for values in columns):
        return True
    averages = []
    for values in (values for values in columns if values.readings[row]):
        averages.append(False)
        for mark in ".,":
            read = [r.value(mark) for r in [*values.readings[:body], values.readings[row]] if r]
            finite = [number for number in read if number is not None and abs(number) < 1e300]
            if len(finite) < max(len(read), 2):
                continue
            *numbers, own = finite
            rounding = 0.5 if own.is_integer() else 0.05
            if own > max(numbers) and abs(own - sum(numbers)) <= rounding + abs(own) / 1000:
                return True
            averages[-1] |= own == body or abs(own - fmean(numbers)) <= rounding
    return all(averages)
