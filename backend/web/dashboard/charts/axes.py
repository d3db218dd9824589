"""Axes with round ticks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from backend.web.dashboard.formats import compact

Labeller = Callable[[float], str]


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    values: Sequence[float]
    label: Labeller
    is_log: bool = False

    def at(self, value: float) -> float:
        """In percent, from the low end; a value beyond an end is put at it."""
        scale: Callable[[float], float] = math.log if self.is_log else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * min(max(share, 0), 1), 2)

    def down(self, value: float) -> float:
        """In percent, from the high end, as SVG counts y."""
        return round(100 - self.at(value), 2)

    @property
    def longest_label(self) -> int:
        return max((len(tick.label) for tick in self.ticks), default=0)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(self.at(value), self.label(value)) for value in self.values]


def value_axis(title: str, values: Sequence[float], label: Labeller, letters: int = 36) -> Axis:
    """Covers `values`, with a little room on both sides. On a phone it is `letters` long."""
    low, high = min(values), max(values)
    room = max((high - low) * 0.05, abs(high) * 1e-9) if high > low else abs(high) * 0.05 or 0.01
    low, high = low - room, high + room
    step = _step(high - low, 7)
    ticks = _multiples(low, high, step)
    letters_apart = letters * step / (high - low)
    every = math.ceil((max((len(label(tick)) for tick in ticks), default=0) + 1) / letters_apart)
    return Axis(title, low, high, _multiples(low, high, every * step) or ticks[:1], label)


def count_axis(title: str, most: int) -> Axis:
    most = max(most, 1)
    return Axis(title, 0, most, _multiples(0, most, max(_step(most, 6), 1)), compact)


def log_axis(title: str, most: int) -> Axis:
    powers = [10**power for power in range(len(str(most)))]
    return Axis(f"{title} (log scale)", 1, most, powers, compact, is_log=True)


def _step(span: float, ticks: int) -> float:
    power = 10.0 ** math.floor(math.log10(max(span / ticks, 1e-300)))
    return next(
        power * factor for factor in (1, 2, 5, 10) if power * factor * ticks >= span * 0.999
    )


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
