"""One number, as people write it."""

import math
import re
import unicodedata
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

_MISSING = re.compile(
    r"|n/?a|n\.a\.?|nan|null|none|nil|unknown|tb[ad]|[-–—?.]+|\\n|#(n/a|[a-z/0]+[!?])",
    re.IGNORECASE,
)
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_CODES = (
    "USD EUR GBP CHF JPY CAD AUD INR SEK NOK DKK PLN CZK HUF RON BGN ISK TRY RUB UAH BRL MXN ARS "
    "CLP COP CNY RMB HKD TWD KRW SGD MYR IDR THB VND PHP PKR NZD ZAR NGN KES EGP AED SAR ILS"
)
# A lone R is the rand only where it cannot be a label such as R2.
_CURRENCY = (
    rf"(?:[A-Z]{{0,3}}[$¥]|[£֏৳฿₠-₿円元원đ]|{_CODES.replace(' ', '|')}|R(?= |[0-9]+[., ][0-9])"
    r"|(?:[kK]r|S?Fr|Rs|Rp|RM|KSh|S/|Kč|zł|Ft|lei|TL|лв|руб|грн)\.?+)"
)
_PRICE = re.compile(rf"(?<![A-Za-z]){_CURRENCY} ?[0-9]|[0-9] ?{_CURRENCY}(?![A-Za-z])")
_PLAIN = re.compile(r"-?([0-9]+)(?:\.([0-9]+))?")
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[0-9][0-9.,' ]*+|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<whole>(?<=[.,])[-=]{1,2}|[:/]-)?(?P<last_sign>-?) ?"
    r'(?P<unit>[%"]|°?[^\W\d_]{1,12}(?:/[^\W\d_]{1,6}|[23])?\.?'
    rf"|{_CURRENCY}(?: ?[A-Z]{{2,3}})?)?"
)
_SIGN_AS_MARK = re.compile(r"^([0-9]+) ?€ ?([0-9]{2})$")
# The dash of `-,99 €` stands for no euros.
_NO_WHOLE_PART = re.compile(r"^-(?=,[0-9]{2} ?€$)|(?<=^€ )-(?=,[0-9]{2}$)")
# Thousands come in threes, or in the Indian way in twos and a last three.
_SHAPES = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])"
        rf"(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}}\1)+)[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans("−–—’‘ʼ٫٬٠١٢٣٤٥٦٧٨٩", "---'''.'0123456789", "\u200e\u200f")


class Reading(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""

    def value(self, mark: str) -> float | None:
        return self.with_point if mark == "." else self.with_comma

    @property
    def is_ambiguous(self) -> bool:
        return self.mark is None and self.with_point != self.with_comma

    @property
    def mark(self) -> DecimalMark | None:
        """The decimal mark that this cell proves."""
        if self.with_comma is None:
            return "."
        return "," if self.with_point is None else None


def is_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None


def is_currency(unit: str) -> bool:
    return unit == "R" or re.fullmatch(f"{_CURRENCY}+", unit) is not None


def holds_price(text: str) -> bool:
    return _PRICE.search(text[:400]) is not None


def looks_numeric(text: str) -> bool:
    reading = read_number(text)
    return reading is not None and (reading.unit in ("", "%") or is_currency(reading.unit))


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
    text = _SIGN_AS_MARK.sub(r"\1,\2 €", text.rstrip("* "))  # a star points to a note on tax
    text = _NO_WHOLE_PART.sub("0", text)
    bracketed = text[:1] == "(" and text[-1:] == ")"
    parts = _WRITTEN.fullmatch(text[1:-1] if bracketed else text)
    if parts is None:
        return Reading(math.inf, math.inf) if _INFINITE.fullmatch(text) else None
    signs = parts["sign"] + parts["inner_sign"] + parts["last_sign"] + "-" * bracketed
    if len(signs) > 1 or (parts["last_sign"] and parts["unit"] and not is_currency(parts["unit"])):
        return None
    digits, unit = parts["digits"].rstrip(), (parts["currency"] or "") + (parts["unit"] or "")
    if parts["whole"]:
        # The dash of `49,-` stands for no cents, so any other mark groups thousands.
        digits = re.sub("[.,]", " ", digits).rstrip()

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
