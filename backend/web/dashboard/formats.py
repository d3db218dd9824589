"""Numbers and times as people read them."""

import math
from dataclasses import dataclass
from datetime import datetime

from backend.results.metrics import bound_of
from backend.results.numbers import MINUS, number, tolerance
from backend.schemas.terms import GuardrailSettings, Measure

_SPANS = (("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60))
_NOISE_DECIMALS = 9  # this far below the usual last digit, a figure is rounding error


def count(value: float) -> str:
    return f"{value:,.0f}"


def plural(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def compact(value: float) -> str:
    """Three significant digits: 950, 12.5k, 3M."""
    rounded = float(f"{value:.3g}")
    for limit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rounded >= limit:
            return f"{rounded / limit:g}{suffix}"
    return f"{rounded:g}"


def roughly(value: float) -> str:
    """Two significant digits, for a forecast."""
    rounded = float(f"{value:.2g}")
    return count(rounded) if rounded < 1e6 else compact(rounded)


def share(value: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < value < 0.001:
        return "<0.1%"
    if 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return f"{value:.1%}" if 0 < value < 0.0995 else f"{value:.0%}"


def duration(seconds: float) -> str:
    amount, unit = _in_one_unit(seconds)
    return plural(amount, unit)


def duration_range(low: float, high: float) -> str:
    (least, small_unit), (most, unit) = _in_one_unit(low), _in_one_unit(high)
    if small_unit != unit:
        return f"{duration(low)} to {duration(high)}"
    return f"about {duration(high)}" if least == most else f"{least:,} to {duration(high)}"


def ago(moment: datetime, now: datetime) -> str:
    seconds = (now - moment).total_seconds()
    return "just now" if seconds < 60 else f"{duration(60 * (seconds // 60))} ago"


def _in_one_unit(seconds: float) -> tuple[int, str]:
    """90 minutes stay minutes, since "2 hours" would be a third off."""
    seconds = round(seconds)
    for unit, length in _SPANS:
        if seconds >= 1.95 * length or seconds == length:
            return round(seconds / length), unit
    return max(1, int(seconds)), "second"


@dataclass(frozen=True)
class Units:
    """How one experiment's rewards are written: a rate as a percentage, the rest as they are."""

    is_rate: bool
    decimals: int
    currency: str | None = None

    @classmethod
    def of(
        cls, reward: Measure, typical: float | None = None, currency: str | None = None
    ) -> "Units":
        spread = reward.sigma or (reward.max or 0) - (reward.min or 0) or 1.0
        size = min(max(abs(typical or spread), spread / 1000), spread)
        if reward.type == "binary":
            return cls(True, max(1, -math.floor(math.log10(size))))
        decimals = 2 - math.floor(math.log10(reward.sigma or size))
        return cls(False, max(decimals, 2) if decimals > 0 else 0, currency)

    @property
    def measure(self) -> str:
        return "rate" if self.is_rate else "mean reward"

    @property
    def axis_title(self) -> str:
        return f"{self.measure}, in {self.currency}" if self.currency else self.measure

    def value(self, value: float) -> str:
        return self._digits(value, "") + ("%" if self.is_rate else self._money)

    def between(self, low: float, high: float) -> str:
        return " to ".join(self.value(end).removesuffix(self._money) for end in (low, high))

    def change(self, value: float, *, with_unit: bool = True) -> str:
        unit = " pts" if self.is_rate else self._money
        return self._digits(value, "+") + (unit if with_unit else "")

    def tolerance(self, epsilon: float) -> str:
        return tolerance(epsilon, self.is_rate, self.currency)

    def tick(self, value: float) -> str:
        return f"{number(100 * value)}%" if self.is_rate else number(value, 12)

    @property
    def _money(self) -> str:
        return f" {self.currency}" if self.currency else ""

    def _digits(self, value: float, sign: str) -> str:
        shown = 100 * value if self.is_rate else value
        if abs(shown) <= 10.0 ** -(self.decimals + _NOISE_DECIMALS):
            return f"{0:.{min(self.decimals, 8)}f}"
        decimals = max(self.decimals, 1 - math.floor(math.log10(abs(shown))))  # two digits or more
        plain = decimals <= 8 and abs(shown) < 1e15
        text = f"{shown:{sign},.{decimals}f}" if plain else f"{shown:{sign}.3g}"
        return text.replace("-", MINUS)


def guarded(rule: GuardrailSettings, units: Units) -> str:
    return bound_of(rule, units.is_rate, units.currency)
