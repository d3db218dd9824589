"""Numbers as a result states them."""

from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal

MINUS = "−"


def number(value: float, digits: int = 6) -> str:
    return f"{value + 0.0:,.{digits}g}".replace("-", MINUS)


def signed(value: float) -> str:
    """To three digits."""
    return ("+" if value > 0 else "") + number(float(f"{value:.3g}"), 12)


def confidence(error_bound: float) -> str:
    """Rounded down, so that it never claims more than the bound."""
    bound = Decimal(f"{min(max(error_bound, 1e-10), 1):.12g}")
    percent = (100 * (1 - bound)).quantize(Decimal(10) ** min(bound.adjusted(), -1), ROUND_DOWN)
    return f"{percent.normalize():f}%"


def amount(value: float, currency: str | None) -> str:
    return f"{number(value, 12)} {currency}" if currency else number(value, 12)


def tolerance(epsilon: float, is_rate: bool, currency: str | None) -> str:
    if not is_rate:
        return amount(epsilon, currency)
    points = number(100 * epsilon, 12)
    return f"{points} percentage point{'' if points == '1' else 's'}"


def chance(share: float) -> str:
    """A posterior is never certain."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def rounded_up(bound: float) -> float:
    """To two digits, so that it still is a bound."""
    return float(Context(prec=2, rounding=ROUND_UP).create_decimal(f"{bound:.12g}"))
