"""Numbers as people type them into a form, in any country's notation."""

from collections.abc import Callable, Mapping
from decimal import Decimal

from backend.catalog.notation import is_currency, read_number
from backend.errors import Invalid
from backend.limits import MAX_MAGNITUDE
from backend.schemas.base import MAX_INTEGER


def typed_number(
    form: Mapping[str, str],
    field: str,
    wanted: str = "a number",
    fits: Callable[[Decimal], bool] = lambda _: True,
    *,
    percent: bool = False,
) -> Decimal:
    """A decimal, so that 95% confidence is a delta of exactly 0.05. `wanted` words `fits`."""
    text = form[field].strip()
    numbers = list(filter(fits, _readings(text.removesuffix("%") if percent else text)))
    if not numbers:
        raise Invalid(f"Enter {wanted}.", field)
    if len(numbers) > 1:
        low, high = (f"{number.normalize():f}" for number in numbers)
        raise Invalid(f"Is that {high} or {low}? Enter {high} or {_unmistakable(low)}.", field)
    return numbers[0]


def typed_count(form: Mapping[str, str], field: str) -> int:
    """Nobody gives a count three decimals, so `10.000` is ten thousand."""
    number = max(_readings(form[field]), default=Decimal(0))
    if not 1 <= number <= MAX_INTEGER or number != int(number):
        raise Invalid("Enter a whole number above 0, such as 10000.", field)
    return int(number)


def as_typed(number: float | None, *, percent: bool = False) -> str:
    """Text that `typed_number` reads back as this number."""
    if number is None:
        return ""
    return _unmistakable(f"{(Decimal(repr(number)) * (100 if percent else 1)).normalize():f}")


def _unmistakable(number: str) -> str:
    """Three decimals could be thousands, and four cannot."""
    return f"{number}0" if len(number.partition(".")[2]) == 3 and number[0] != "0" else number


def _readings(text: str) -> list[Decimal]:
    """With a point as the decimal mark and with a comma, the smaller first."""
    reading = read_number(text.strip())
    if reading is None or (reading.unit and not is_currency(reading.unit)):
        return []
    values = {v for v in reading[:2] if v is not None and abs(v) <= MAX_MAGNITUDE}
    return [Decimal(repr(value)) for value in sorted(values, key=abs)]
