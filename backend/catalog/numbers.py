"""Numbers as people write them. A column is read as a whole, since one cell can be ambiguous."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from backend.catalog.errors import quoted
from backend.catalog.table import Values

DecimalMark = Literal[".", ","]

_MISSING = re.compile(
    r"|n/?a|n\.a\.?|nan|null|none|nil|unknown|tb[ad]|[-–—?.]+|\\n|#(n/a|[a-z/0]+[!?])",
    re.IGNORECASE,
)
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN)"
_IS_CURRENCY = re.compile(_CURRENCY)
_PLAIN = re.compile(r"-?([0-9]+)(?:\.([0-9]+))?")
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[0-9][0-9.,' ]*+|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<last_sign>-?) ?(?P<unit>[%$€£¥₹₩₽₺₪฿\"]|°?[^\W\d_]{1,12}(?:/[^\W\d_]{1,6}|[23])?\.?)?"
)
# Thousands come in threes, or in the Indian way in twos and a last three.
_SHAPES = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])"
        rf"(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}}\1)+)[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'"})


class Reading(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""

    @property
    def mark(self) -> DecimalMark | None:
        """The decimal mark that this cell proves."""
        if self.with_comma is None:
            return "."
        return "," if self.with_point is None else None


def is_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None


def looks_numeric(text: str) -> bool:
    reading = read_number(text)
    return reading is not None and (reading.unit in ("", "%") or _is_currency(reading.unit))


def read_number(text: str) -> Reading | None:
    if len(text) > 400:
        return None
    if plain := _PLAIN.fullmatch(text):
        value, (whole, decimals) = float(text), plain.groups()
        if decimals is None:
            return Reading(value, value)
        grouped = len(decimals) == 3 and len(whole) <= 3 and whole[0] != "0"
        return Reading(value, float(text.replace(".", "")) if grouped else None)
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    bracketed = text[:1] == "(" and text[-1:] == ")"
    parts = _WRITTEN.fullmatch(text[1:-1] if bracketed else text)
    if parts is None:
        return Reading(math.inf, math.inf) if _INFINITE.fullmatch(text) else None
    signs = parts["sign"] + parts["inner_sign"] + parts["last_sign"] + "-" * bracketed
    if len(signs) > 1 or (parts["last_sign"] and parts["unit"] and not _is_currency(parts["unit"])):
        return None
    digits, unit = parts["digits"].rstrip(), (parts["currency"] or "") + (parts["unit"] or "")

    def value_with(mark: str) -> float | None:
        if not _SHAPES[mark].fullmatch(digits):
            return None
        bare = re.sub(rf"[^0-9{mark}]", "", digits).replace(mark, ".")
        return float(signs + bare + (parts["exponent"] or "")) / (100 if unit == "%" else 1)

    point, comma = value_with("."), value_with(",")
    if parts["exponent"] and point is not None and comma is not None and point != comma:
        # Nobody groups thousands before an exponent.
        point, comma = (point, None) if "." in digits else (None, comma)
    return None if point is None and comma is None else Reading(point, comma, unit)


def readings_of(values: Values) -> list[Reading | None]:
    """None where a cell is missing or is not a number."""
    known = {text: read_number(text) for text in set(values.texts)}
    return [
        Reading(reading.with_point, reading.with_point)
        if reading is not None and not isinstance(cell, str)
        else reading
        for cell, reading in zip(values.cells, map(known.get, values.texts), strict=True)
    ]


def proven_mark(columns: Iterable[list[Reading | None]]) -> DecimalMark | None:
    """The decimal mark of a file's columns of numbers, if they show one and agree on it."""
    marks = {reading.mark for column in columns for reading in column if reading} - {None}
    return marks.pop() if len(marks) == 1 else None


def odd_unit(readings: list[Reading | None]) -> int | None:
    """The first row whose unit is not the column's. Only a currency may be left out."""
    if not any(reading.unit for reading in readings if reading):
        return None
    units = [(row, reading.unit) for row, reading in enumerate(readings) if reading]
    if any(_is_currency(unit) for _, unit in units):
        units = [(row, unit) for row, unit in units if unit]
    # `1 day` and `2 days` agree; `5 m` and `5 ms` do not.
    stems = [(row, (u.rstrip("s.") if len(u) > 3 else u).casefold()) for row, u in units]
    return next((row for row, stem in stems if stem != stems[0][1]), None)


def to_numbers(
    values: Values,
    readings: list[Reading | None],
    *,
    decimal: DecimalMark | None = None,
    elsewhere: DecimalMark | None = None,
    advice: str = "correct it",
) -> list[float | None]:
    """A column's numbers. `decimal` is the user's mark, and `elsewhere` the rest of the file's."""
    for row, reading in enumerate(readings):
        if reading is None and not is_missing(values.texts[row]):
            raise values.error(row, f"is not a number; {advice}")
    if (odd := odd_unit(readings)) is not None:
        raise values.error(odd, f"has another unit than the cells above it; {advice}")

    proof = next((row for row, reading in enumerate(readings) if reading and reading.mark), None)
    mark = decimal or proven_mark([readings[proof : proof + 1]] if proof is not None else [])
    mark = mark or elsewhere or _assumed_mark(values, readings)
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


def _assumed_mark(values: Values, readings: list[Reading | None]) -> DecimalMark:
    row = next((row for row, r in enumerate(readings) if r and r.with_point != r.with_comma), None)
    if row is None:
        return "."
    reading, separator = readings[row], values.table.source.separator
    assert reading is not None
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


def _is_currency(unit: str) -> bool:
    return _IS_CURRENCY.fullmatch(unit) is not None
