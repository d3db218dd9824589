"""Charts of what was estimated: the arms' intervals, the features' worth, and their fit."""

import math
from dataclasses import dataclass

from backend.results.numbers import number
from backend.results.overview.features import Effect, Fitted
from backend.results.overview.leaderboard import Leaderboard
from backend.web.dashboard.charts.axes import Axis, value_axis
from backend.web.dashboard.formats import Units, plural

_MOST_EFFECTS = 10


def interval_axis(leaderboard: Leaderboard, units: Units) -> Axis | None:
    """One axis for the intervals on a page, which also holds the control's estimate."""
    intervals = [placed.arm.interval for placed in leaderboard.rows if placed.arm.interval]
    values = [end for interval in intervals for end in (interval.low, interval.high)]
    if not values:
        return None
    if leaderboard.control and leaderboard.control.arm.estimate is not None:
        values.append(leaderboard.control.arm.estimate)
    return value_axis(units.axis_title, values, units.tick, letters=20)


@dataclass(frozen=True)
class Bar:
    feature: str
    level: str
    size: float
    low: float
    high: float
    is_clear: bool  # its range excludes 0
    tip: str


@dataclass(frozen=True)
class Worth:
    x: Axis
    bars: list[Bar]
    left_out: int


def worth_chart(effects: list[Effect], units: Units) -> Worth:
    shown = sorted(effects[:_MOST_EFFECTS], key=lambda effect: -effect.size)
    bars = [_bar(effect, units) for effect in shown]
    values = [0.0, *(end for bar in bars for end in (bar.low, bar.high))]
    x = value_axis(f"Change in {units.axis_title}", values, lambda v: units.tick(v).rstrip("%"), 18)
    return Worth(x, bars, len(effects) - len(bars))


def _bar(effect: Effect, units: Units) -> Bar:
    feature, size, margin = effect.column.feature, effect.size, effect.margin or 0
    low, high = size - margin, size + margin
    level, against = _describe(effect)
    lines = [f"{feature}: {level}", f"{units.change(size)} {against}"]
    if margin:
        lines.append(f"Likely from {units.change(low)} to {units.change(high)}")
    return Bar(feature, level, size, low, high, 0 < margin < abs(size), "\n".join(lines))


def _describe(effect: Effect) -> tuple[str, str]:
    """The level, and what it is compared with."""
    column = effect.column
    if column.kind in ("number", "vector"):
        step = number(effect.step)
        return f"+{step}", f"for each {step} more"
    if column.level is None:
        return "missing", "where it is missing"
    if column.kind == "tag":
        return column.level, "against an arm without it"
    return column.level, f"against {effect.other_level or f'the average {column.feature}'}"


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    radius: float
    arm: Fitted
    tip: str


@dataclass(frozen=True)
class Fit:
    x: Axis
    y: Axis
    dots: list[Dot]
    diagonal: tuple[float, float]  # the values at which it enters and leaves the plot


def fit_chart(fitted: list[Fitted], units: Units) -> Fit:
    predicted = [arm.predicted for arm in fitted]
    x = value_axis(f"Predicted {units.axis_title}", predicted, units.tick)
    observed = [arm.observed for arm in fitted]
    y = value_axis(f"Observed {units.axis_title}", predicted + observed, units.tick)
    most = max(arm.observations for arm in fitted)
    dots = [
        Dot(
            x.at(arm.predicted),
            y.down(arm.observed),
            round(3 + 4 * math.sqrt(arm.observations / most), 1),
            arm,
            f"{arm.name}\nPredicted {units.value(arm.predicted)}\n"
            f"Observed {units.value(arm.observed)}, from {plural(arm.observations, 'observation')}",
        )
        for arm in sorted(fitted, key=lambda arm: arm.predicted)
    ]
    return Fit(x, y, dots, (max(x.low, y.low), min(x.high, y.high)))
