"""Estimates and intervals for people to read. No decision uses them."""

import math

import numpy as np

from linbai.algorithm import Report
from linbai.arrays import FloatArray
from linbai.geometry import Information
from linbai.live.notices import notices
from linbai.live.provisional import InFlight, glimpsed
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.situation import Situation

_LARGEST_LOG = 700.0
# The intervals are narrowest, for their sample size, at about ten times this many rewards.
_TUNED_FOR = 30.0

Interval = tuple[FloatArray, FloatArray, FloatArray]


def report(setting: Setting, state: LiveState, situation: Situation) -> Report:
    flight = InFlight.of(setting, state, situation) if setting.problem.missing else None
    latest, count = glimpsed(setting, state, flight), state.history.count
    if flight is not None:
        count = count + flight.count.sum(axis=0)
    unknown = np.full(setting.arm_count, np.nan)
    observed_mean = np.divide(latest.history.total, count, unknown.copy(), where=count > 0)
    predicted, means, lifts = unknown, (unknown,) * 3, (unknown,) * 3
    if count.any():
        if setting.has_features:
            predicted, means, lifts = _through_features(setting, latest)
        if not latest.linear_in_use:
            means, lifts = _from_own_rewards(setting, latest)
    estimate, low, high = (np.clip(values, setting.low, setting.high) for values in means)
    widest = setting.high - setting.low
    lift, lift_low, lift_high = (np.clip(values, -widest, widest) for values in lifts)
    if setting.problem.control is not None:
        # A fit can leave the range. The lift shown must be the difference of the estimates shown.
        shown = estimate - estimate[setting.problem.control]
        lift = np.where(np.isnan(shown), lift, shown)
        lift_low, lift_high = np.minimum(lift_low, lift), np.maximum(lift_high, lift)
    log_threshold = state.log_threshold(setting)
    progress = np.clip(state.log_evidence(with_credit=True) / log_threshold, 0, 1)
    progress[~state.active() & ~state.withdrawn] = 1
    return Report(
        estimate=estimate,
        low=low,
        high=high,
        lift=lift,
        lift_low=lift_low,
        lift_high=lift_high,
        level=1 - setting.problem.delta,
        evidence=np.exp(np.minimum(state.log_evidence(with_credit=False), _LARGEST_LOG)),
        threshold=2**state.restarts * setting.top / setting.problem.delta,
        progress=progress,
        observed_mean=observed_mean,
        predicted=predicted,
        notices=notices(setting, state, situation),
        provisional=flight is not None,
    )


def _width(setting: Setting, rewards: FloatArray) -> FloatArray:
    """Standard errors on each side that hold at every sample size at once (a normal mixture)."""
    ratio = 1 + rewards / _TUNED_FOR
    return np.sqrt((np.log(ratio) - 2 * math.log(setting.problem.delta)) * ratio / (ratio - 1))


def _through_features(setting: Setting, state: LiveState) -> tuple[FloatArray, Interval, Interval]:
    history, noise, points = state.history, state.estimates.noise, setting.points
    means = (
        state.means if state.linear_in_use else noise.steadied(setting, state.means, history.count)
    )
    variance = noise.priced(setting, means)
    weights = history.count / variance
    information = Information.of(points, weights)
    origin = noise.level * setting.has_intercept
    theta = information.solve(points.T @ (weights * (history.mean - origin)))

    def interval(directions: FloatArray, offset: float) -> Interval:
        error = information.variances(directions)
        error[np.isinf(error)] = np.nan
        centre = np.where(np.isnan(error), np.nan, directions @ theta + offset)
        worth = variance / np.maximum(error, 1e-12 * variance)
        half = np.sqrt(error) * _width(setting, worth)
        return centre, centre - half, centre + half

    fitted, control = interval(points, origin), setting.problem.control
    unknown = np.full(setting.arm_count, np.nan)
    lifts = (unknown,) * 3 if control is None else interval(points - points[control], 0.0)
    return np.clip(fitted[0], setting.low, setting.high), fitted, lifts


def _from_own_rewards(setting: Setting, state: LiveState) -> tuple[Interval, Interval]:
    count = np.where(state.history.count > 0, state.history.count, np.nan)
    mean = np.clip(state.history.mean, setting.low, setting.high) + 0 * count
    reach = np.square(_width(setting, count)) / count
    if setting.bounded:
        # Wilson's interval, which stays wide for an arm with no click yet.
        reach *= state.estimates.noise.dispersion
        share = (mean - setting.low) / setting.unit
        centre = setting.low + setting.unit * (share + reach / 2) / (1 + reach)
        half = setting.unit * np.sqrt(reach * share * (1 - share) + reach**2 / 4) / (1 + reach)
    else:
        centre, half = mean, setting.unit * np.sqrt(reach)
    low, high = np.minimum(centre - half, mean), np.maximum(centre + half, mean)
    control = setting.problem.control
    if control is None:
        return (mean, low, high), (np.full(setting.arm_count, np.nan),) * 3
    # Newcombe's rule for a difference, from the two intervals.
    other = np.arange(setting.arm_count) != control
    lift = mean - mean[control]
    below = np.hypot(mean - low, high[control] - mean[control]) * other
    above = np.hypot(high - mean, mean[control] - low[control]) * other
    return (mean, low, high), (lift, lift - below, lift + above)
