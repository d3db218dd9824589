"""Estimates, intervals and warnings for the paper's algorithms."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from linbai.algorithm import Notice, Report
from linbai.arrays import FloatArray
from linbai.paper.estimation import log_term
from linbai.paper.setting import Setting
from linbai.paper.state import PaperState
from linbai.rewards import Gaussian

_LARGEST_LOG = 600.0
_UNLIKELY = 1e-5
# A tie is worth a warning once its width is down to this share of sigma.
_TIE_RESOLUTION = 0.05


def report(setting: Setting, state: PaperState) -> Report:
    """Estimates use every reward. The intervals hold for all arms and all looks at once."""
    problem, points = setting.problem, setting.span.points
    reward = problem.reward
    least, most = (-np.inf, np.inf) if isinstance(reward, Gaussian) else (reward.min, reward.max)
    fit, level = setting.fit(state.counts, state.totals)
    unknown = np.full(problem.arm_count, np.nan)
    estimate = np.clip(fit.predict(points) + level, least, most) if state.samples else unknown
    lift = unknown
    if problem.control is not None and state.samples:
        lift = np.clip(fit.predict(points - points[problem.control]), least - most, most - least)
    low, high = np.clip(_around(estimate, state.mean_interval), least, most)
    lift_low, lift_high = np.clip(_around(lift, state.lift_interval), least - most, most - least)
    # lead ≥ width, rearranged as exp(lead² / (c² ‖y‖²)) / (c' n² K²) ≥ 1/δ.
    exponent = (state.strength**2 - 1) * log_term(state.samples, len(points) ** 2, problem.delta)
    return Report(
        estimate=estimate,
        low=low,
        high=high,
        lift=lift,
        lift_low=lift_low,
        lift_high=lift_high,
        level=1 - problem.delta,
        evidence=np.exp(np.minimum(exponent - math.log(problem.delta), _LARGEST_LOG)),
        threshold=1 / problem.delta,
        progress=np.minimum(state.strength**2, 1.0),
        observed_mean=state.totals / np.where(state.counts > 0, state.counts, np.nan),
        predicted=estimate,
        notices=(*_assumptions(setting, state), *_ties(setting, state)),
    )


def _around(estimate: FloatArray, interval: FloatArray) -> FloatArray:
    """An interval from one look, stretched to hold the estimate from all rewards."""
    low, high = np.where(np.isfinite(interval), interval, np.nan)
    return np.array([np.minimum(low, estimate), np.maximum(high, estimate)])


def _assumptions(setting: Setting, state: PaperState) -> Iterator[Notice]:
    if not setting.span.has_intercept:
        yield Notice(
            "no_intercept",
            "No feature is the same for every arm, so a change that lifts all rewards alike could "
            "name the wrong winner. Add a constant feature.",
        )
    if state.restarted:
        yield Notice(
            "evidence_restarted",
            "A withdrawal changed the fixed split of traffic, so the evidence started again. The "
            "chance of a wrong winner is unchanged.",
        )
    seen = np.flatnonzero(state.counts)
    repeats, variance = state.samples - len(seen), setting.sigma**2
    scatter = float(state.scatter.sum()) / variance
    if repeats and scatter > 1.2 * repeats and chdtrc(repeats, scatter) < _UNLIKELY:
        variance *= scatter / repeats
        yield Notice(
            "noise_above_sigma",
            f"The noise in the rewards is about {math.sqrt(variance):.3g}, above the declared "
            f"sigma of {setting.sigma:.3g}, so the stated confidence does not hold.",
        )
    fit, level = setting.fit(state.counts, state.totals)
    freedom = len(seen) - fit.information.rank
    residuals = state.totals[seen] / state.counts[seen] - level
    residuals -= setting.span.points[seen] @ fit.theta
    if freedom > 0 and chdtrc(freedom, state.counts[seen] @ residuals**2 / variance) < _UNLIKELY:
        yield Notice(
            "poor_fit",
            "Rewards are not linear in the features, which this algorithm relies on, so its "
            "winner may be wrong. The algorithm 'xy-adaptive' can do without that assumption.",
        )


def _ties(setting: Setting, state: PaperState) -> Iterator[Notice]:
    leader, groups = state.leader, setting.span.twin_group
    if leader is None:
        return
    twins = np.flatnonzero(state.active & (groups == groups[leader])).tolist()
    if len(twins) > 1:
        twins.remove(leader)
        yield Notice(
            "identical_features",
            "{0} and {1} share their features, so this algorithm cannot tell them apart.",
            (leader, twins[0]),
        )
    rivals = np.flatnonzero(state.active & (groups != groups[leader]))
    if state.closed_reason or not len(rivals):
        return
    fit, _ = setting.fit(state.tested_counts, state.tested_totals)
    directions = setting.span.points[leader] - setting.span.points[rivals]
    closest = int((directions @ fit.theta).argmin())
    gap = abs(float(directions[closest] @ fit.theta))
    norm = math.sqrt(fit.variances(directions)[closest])
    width, error = setting.radius(state.samples) * norm, 2 * setting.sigma * norm
    if width <= _TIE_RESOLUTION * setting.sigma and gap < error:
        yield Notice(
            "near_tie",
            f"{{0}} and {{1}} differ by about {gap:.2g}, give or take {error:.2g}, and may never "
            f"be told apart. A tolerance (epsilon) of about {width:.2g} would accept either.",
            (leader, int(rivals[closest])),
        )
