"""Charts along the run: the arms left, where traffic went, and how much more is forecast."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from backend.results.overview.history import History
from backend.results.overview.traffic import Stream, Traffic
from backend.results.schemas import Experiment
from backend.web.dashboard.charts.axes import Axis, count_axis, log_axis
from backend.web.dashboard.formats import count, plural, share

_X_TITLE = "Suggestions served"
_LOG_ABOVE_ARMS = 200


@dataclass(frozen=True)
class Band:
    """A strip of the plot, and what pointing at it says."""

    x: float
    width: float
    tip: str
    at: datetime | None = None  # ends the tip, in the reader's time zone


@dataclass(frozen=True)
class ArmsLeft:
    x: Axis
    y: Axis
    line: str  # an SVG path
    end: float
    has_rise: bool
    bands: list[Band]


def arms_left(experiment: Experiment, history: History) -> ArmsLeft:
    total, issued = experiment.arms_total, experiment.counts.issued
    x = count_axis(_X_TITLE, issued)
    y = (log_axis if total > _LOG_ABOVE_ARMS else count_axis)("Arms", total)
    steps = [(0, history.arms_at_start, experiment.started_at or experiment.created_at)]
    for settled in history.settled:
        if settled.arms_active != steps[-1][1]:
            steps.append((settled.suggestions, settled.arms_active, settled.at))
    line = "".join(f"H{x.at(start)}V{y.down(arms)}" for start, arms, _ in steps)
    end = y.down(experiment.arms_active)
    stops = [start for start, _, _ in steps[1:]] + [issued]
    bands = [
        _band(
            x,
            start,
            stop,
            f"{plural(arms, 'arm')} left",
            f"From {count(start)} suggestions on",
            at=at,
        )
        for (start, arms, at), stop in zip(steps, stops, strict=True)
    ]
    counts = [arms for _, arms, _ in steps] + [experiment.arms_active]
    has_rise = any(after > before for before, after in pairwise(counts))
    return ArmsLeft(x, y, f"M0 {y.down(total)}{line}H100V{end}", end, has_rise, bands)


@dataclass(frozen=True)
class Layer:
    name: str
    style: str
    served_share: float
    blocks: list[tuple[float, float]]  # y and height, by band


@dataclass(frozen=True)
class TrafficChart:
    x: Axis
    y: Axis
    layers: list[Layer]  # from the bottom up
    bands: list[Band]


def traffic_chart(traffic: Traffic) -> TrafficChart:
    x = count_axis(_X_TITLE, traffic.edges[-1])
    y = Axis("Planned share", 0, 1, (0, 0.25, 0.5, 0.75, 1), share)
    layers, tops = [], [0.0] * (len(traffic.edges) - 1)
    for index, stream in enumerate(traffic.streams):
        tops = [top + part for top, part in zip(tops, stream.shares, strict=True)]
        blocks = [(y.down(top), y.at(part)) for top, part in zip(tops, stream.shares, strict=True)]
        style = f"series-{index + 1}" if stream.kind == "arm" else f"series-{stream.kind}"
        layers.append(Layer(_name(stream), style, stream.served_share, blocks))
    bands = [
        _band(
            x,
            start,
            stop,
            f"Suggestions {count(start + 1)} to {count(stop)}",
            *(f"{_name(one)}: {share(one.shares[index])}" for one in reversed(traffic.streams)),
        )
        for index, (start, stop) in enumerate(pairwise(traffic.edges))
    ]
    return TrafficChart(x, y, layers, bands)


def forecast_axis(experiment: Experiment) -> Axis | None:
    if experiment.forecast is None:
        return None
    most = experiment.counts.issued + experiment.forecast.suggestions_remaining.high
    return count_axis("Suggestions", most)


def _name(stream: Stream) -> str:
    others = "Others still in" if stream.kind == "active" else "Others, now out"
    return stream.name or others


def _band(x: Axis, start: int, stop: int, *lines: str, at: datetime | None = None) -> Band:
    return Band(x.at(start), round(x.at(stop) - x.at(start), 2), "\n".join(lines), at)
