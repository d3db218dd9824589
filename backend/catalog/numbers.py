"""A column of numbers, which is read as a whole since one cell can be ambiguous."""

import math
from collections.abc import Iterable

from backend.catalog.errors import quoted
from backend.catalog.notation import DecimalMark, Reading, is_currency
from backend.catalog.table import Values


def proven_mark(columns: Iterable[Values]) -> DecimalMark | None:
    """The decimal mark of a file's columns of numbers, if they show one and agree on it."""
    marks = {r.mark for values in columns for r in values.readings if r and r.mark}
    return marks.pop() if len(marks) == 1 else None


def odd_unit(readings: list[Reading | None]) -> int | None:
    """The first row whose unit is not the column's. Only a currency may be left out."""
    units = [(row, reading.unit) for row, reading in enumerate(readings) if reading]
    if any(is_currency(unit) for _, unit in units):
        units = [(row, unit) for row, unit in units if unit]
    # `1 day` and `2 days` agree; `5 m` and `5 ms` do not.
    stems = [(row, (u.rstrip("s.") if len(u) > 3 else u).casefold()) for row, u in units]
    return next((row for row, stem in stems if stem != stems[0][1]), None)


def to_numbers(
    values: Values, decimal: DecimalMark | None, elsewhere: DecimalMark | None, advice: str
) -> list[float | None]:
    """A column's numbers. `decimal` is the user's mark, and `elsewhere` the rest of the file's."""
    readings = values.readings
    if values.words_among_numbers:
        raise values.error(values.words_among_numbers[0], f"is not a number; {advice}")
    if (odd := odd_unit(readings)) is not None:
        raise values.error(odd, f"has another unit than the cells above it; {advice}")

    proofs = ((row, r.mark) for row, r in enumerate(readings) if r and r.mark)
    proof, proven = next(proofs, (None, None))
    mark = decimal or proven or elsewhere or _assumed_mark(values)
    numbers: list[float | None] = []
    for row, reading in enumerate(readings):
        number = reading and (reading.with_point if mark == "." else reading.with_comma)
        if reading and number is None:
            why = "as asked" if decimal or proof is None else f"as on {values.place(proof)}"
            raise values.error(row, f"is not a number with {quoted(mark)} as decimal mark, {why}")
        if number is not None and not math.isfinite(number):
            raise values.error(row, "is not a finite number; correct it")
        numbers.append(number)
    return numbers


def _assumed_mark(values: Values) -> DecimalMark:
    open_ = (
        (row, r) for row, r in enumerate(values.readings) if r and r.with_point != r.with_comma
    )
    row, reading = next(open_, (0, None))
    if reading is None:
        return "."
    separator = values.table.source.separator
    if separator == ";":
        raise values.error(
            row,
            f"could be {reading.with_point:.12g} or {reading.with_comma:.12g}; "
            "set `decimal` to '.' or ',', or save the numbers without thousands separators",
        )
    if separator != "," or "," in values.texts[row]:
        values.warn(
            "ambiguous_number",
            f"has {quoted(values.texts[row])} on {values.place(row)}, which was read as "
            f"{reading.with_point:.12g}; if it is {reading.with_comma:.12g}, set `decimal` to ','",
        )
    return "."
