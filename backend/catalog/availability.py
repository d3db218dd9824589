"""A column that says whether an arm is on offer, as feeds and shops write it."""

import re

from backend.catalog.errors import quoted
from backend.catalog.notation import is_missing, read_number
from backend.catalog.table import Values
from backend.catalog.vocabulary import words

_NAME = re.compile(r"(.*_)?availability|(is_)?(available|in_?stock)|stock_status|verfügbar(keit)?")
# Under these names a number is an amount, and a shop may sell what it does not count.
_NAME_IF_WORDED = re.compile(r"stock|inventory")
# What can be ordered is on offer, though it ships later.
_YES = re.compile(
    r"true|yes|y|wahr|ja|instock|available(fororder)?|limited(availability|stock)?|lowstock"
    r"|pre(order|sale)|(on)?backorder|(made|build)toorder|onlineonly|auflager|verfügbar|lieferbar"
)
_NO = re.compile(
    r"false|no|n|falsch|nein|outofstock|(un|not)available|notinstock|soldout|discontinued"
    r"|instoreonly|ausverkauft|nicht(auflager|verfügbar|lieferbar)"
)


def read_availability(text: str) -> bool | None:
    """None where the cell does not say. `https://schema.org/InStock` is `in stock`."""
    word = words(text.rpartition("/")[2]).replace("_", "")
    if _YES.fullmatch(word) or _NO.fullmatch(word):
        return _YES.fullmatch(word) is not None
    reading = read_number(text)
    amount = reading and (reading.value(".") or reading.value(",") or 0)
    return None if amount is None else amount > 0


def availability_column(columns: list[Values]) -> Values | None:
    """The one that was chosen, or else the first that says so by its name and its cells."""
    chosen = (values for values in columns if values.guess.role == "availability")
    guessed = (values for values in columns if not values.asked_for and _is_availability(values))
    return next(chosen, None) or next(guessed, None)


def _is_availability(values: Values) -> bool:
    name, texts = words(values.label), values.filled
    if not _NAME.fullmatch(name) and not (
        _NAME_IF_WORDED.fullmatch(name) and not any(values.readings)
    ):
        return False
    return 2 * sum(read_availability(text) is not None for text in texts) > len(texts)


def to_availability(values: Values) -> list[bool]:
    said = list(map(read_availability, values.texts))
    unclear = (row for row, text in enumerate(values.texts) if not is_missing(text))
    if (row := next((row for row in unclear if said[row] is None), None)) is not None:
        values.warn(
            "unclear_availability",
            f"has {quoted(values.texts[row])} on {values.place(row)}, which counts as available; "
            "write in_stock or out_of_stock",
        )
    return [answer is not False for answer in said]
