"""A column of numbers, which is read as a whole since one cell can be ambiguous."""

import math
from collections.abc import Iterable

from backend.catalog.errors import quoted
from backend.catalog.notation import DecimalMark, Reading, is_currency, looks_numeric
from backend.catalog.table import Values
from backend.catalog.vocabulary import is_price_name

# Fuel is priced to a thousandth of these, so that `1.299 €` stays open.
_FINE_CURRENCIES = ("€", "$", "£", "EUR", "USD", "GBP")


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
    stems = [(row, u.rstrip("s." if len(u) > 3 else ".").casefold()) for row, u in units]
    return next((row for row, stem in stems if stem != stems[0][1]), None)


def to_numbers(
    values: Values, decimal: DecimalMark | None, elsewhere: DecimalMark | None, advice: str
) -> list[float | None]:
    """A column's numbers. `decimal` is the user's mark, and `elsewhere` the rest of the file's."""
    readings = values.readings
    if values.words_among_numbers:
        _check_for_shift(values, values.words_among_numbers[0])
        raise values.error(values.words_among_numbers[0], f"is not a number; {advice}", "role")
    if (odd := odd_unit(readings)) is not None:
        raise values.error(odd, f"has another unit than the cells above it; {advice}", "role")

    proofs = ((row, r.mark) for row, r in enumerate(readings) if r and r.mark)
    proof, proven = next(proofs, (None, None))
    doubt = next((row for row, r in enumerate(readings) if r and r.is_ambiguous), None)
    if doubt is None:
        mark = proven or "."
    else:
        mark = decimal or _assumed_mark(values, doubt, proven, elsewhere)
    numbers: list[float | None] = []
    for row, reading in enumerate(readings):
        number = reading and reading.value(mark)
        if reading and number is None:
            problem = f"is not a number with {quoted(mark)} as decimal mark"
            if mark != proven or proof is None:
                raise values.error(row, f"{problem}, as asked", "decimal")
            raise values.error(row, f"{problem}, as on {values.place(proof)}")
        if number is not None and not math.isfinite(number):
            raise values.error(row, "is not a finite number; correct it")
        numbers.append(number)
    return numbers


def _check_for_shift(values: Values, row: int) -> None:
    """Refuse a row whose numbers stand one cell too far, in a column that has no others."""
    line, cells = values.rows[row]
    if not values.table.source.separator or not values.column:
        return
    others = [other.cells for other in values.rows[:100] if other.line != line]
    for at in range(values.column + 1, len(cells)):
        if not looks_numeric(cells[at].strip()):
            return
        if not any(looks_numeric(other[at].strip()) for other in others):
            raise values.error(row, f"is not a number; {values.table.unquoted_separator}")


def _assumed_mark(
    values: Values, row: int, proven: DecimalMark | None, elsewhere: DecimalMark | None
) -> DecimalMark:
    """The mark of a column whose cell in `row`, such as `1.299`, can be read both ways."""
    reading, separator = values.readings[row], values.table.source.separator
    assert reading is not None
    as_thousands: DecimalMark = "," if "." in values.texts[row] else "."
    mark = proven or elsewhere or "."
    priced = is_currency(reading.unit) or is_price_name(values.label)
    readings = [r for r in values.readings if r]
    beside_wholes = any(
        r.with_point == r.with_comma and (r.with_point or 0) >= 10 for r in readings
    )
    coarse = is_currency(reading.unit) and reading.unit not in _FINE_CURRENCIES

    if proven:
        sure = mark == as_thousands or not priced
    elif coarse or (priced and beside_wholes):
        sure, mark = elsewhere == as_thousands, as_thousands
    elif (separator == ";" and not elsewhere) or (
        is_currency(reading.unit) and mark != as_thousands
    ):
        problem = f"could be {reading.with_point:.12g} or {reading.with_comma:.12g}"
        raise values.error(row, f"{problem}; choose the decimal mark", "decimal")
    elif mark == as_thousands:
        sure = bool(elsewhere)
    else:
        # Thousands are round, and decimals are seldom all padded to three places.
        round_ = all(r.is_ambiguous and (r.value(as_thousands) or 0) % 10 == 0 for r in readings)
        sure = not (priced or beside_wholes or round_) and bool(elsewhere or separator == ",")
    if not sure:
        read, other = reading.value(mark), reading.value("," if mark == "." else ".")
        other_mark = "comma" if mark == "." else "point"
        fix = "correct the cell" if proven else f"choose the {other_mark} as decimal mark"
        values.warn(
            "ambiguous_number",
            f"has {quoted(values.texts[row])} on {values.place(row)}, which was read as "
            f"{read:.12g}; if it is {other:.12g}, {fix}",
        )
    return mark
