"""Warnings about an experiment, in plain words."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from linbai.algorithm import Notice
from linbai.live.holding import objectors
from linbai.live.model_choice import features_mislead
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.situation import Situation

# A tie is worth a warning once the gap is known to this share of one reward's deviation.
_TIE_RESOLUTION = 0.02


def notices(setting: Setting, state: LiveState, situation: Situation) -> tuple[Notice, ...]:
    checks = (_no_intercept, _noise_above_sigma, _poor_fit, _near_tie, _restarted, _changed, _twins)
    found = (notice for check in checks for notice in check(setting, state))
    return (*_effect_changed(setting, state, situation), *found)


def _effect_changed(setting: Setting, state: LiveState, situation: Situation) -> Iterator[Notice]:
    if state.trend.changed >= 0:
        yield Notice(
            "effect_changed",
            "The gap between {0} and {1} differs between earlier and later visitors by more than "
            "chance, as with novelty or a weekly pattern. A winner may not last: compare them over "
            "a longer period, with a minimum duration.",
            (state.trend.against, state.trend.changed),
        )
    elif state.closed_reason and (objecting := objectors(setting, state, situation)).any():
        yield Notice(
            "effect_changed",
            "{0} won among earlier visitors, but {1} is clearly ahead among the latest, whose "
            "rewards are not final. Either the effect has changed, or {1} gets its rewards sooner.",
            (state.leader, int(objecting.argmax())),
        )


def _no_intercept(setting: Setting, state: LiveState) -> Iterator[Notice]:
    if setting.model != "direct" and not setting.has_intercept:
        yield Notice(
            "no_intercept",
            "The features have no constant column, so a rise or fall in every arm's rewards, as on "
            "a weekend, could name the wrong winner. Add a feature that is 1 for every arm.",
        )


def _noise_above_sigma(setting: Setting, state: LiveState) -> Iterator[Notice]:
    freedom = np.maximum(state.history.count - 1, 0).sum()
    if setting.bounded or not freedom:
        return
    scatter = state.history.scatter / setting.unit**2
    if scatter > 1.2 * freedom and chdtrc(freedom, scatter) < 1e-5:
        yield Notice(
            "noise_above_sigma",
            f"Rewards vary by about {setting.unit * math.sqrt(scatter / freedom):.3g}, more than "
            f"the declared sigma of {setting.unit:.3g}, so the stated confidence does not hold. "
            "Start again with a larger sigma, or with a bounded reward.",
        )


def _poor_fit(setting: Setting, state: LiveState) -> Iterator[Notice]:
    if setting.model == "direct" or not state.history.count.any():
        return
    if features_mislead(setting, state):
        consequence = (
            "The winner may be wrong: start again with the model 'auto' or 'direct'."
            if state.linear_in_use
            else "Arms are compared on their own rewards, so the stated confidence still holds."
        )
        yield Notice("poor_fit", f"The features do not explain the rewards. {consequence}")


def _near_tie(setting: Setting, state: LiveState) -> Iterator[Notice]:
    rivals = np.flatnonzero(state.in_doubt(setting))
    if state.closed_reason or state.leader < 0 or not len(rivals):
        return
    leader = int(state.leaders[-1])
    estimates, history = state.estimates, state.history
    rival = int(rivals[state.means[rivals].argmax()])
    noise = float(estimates.noise.priced(setting, state.means[[leader]])[0])
    if state.linear_in_use:
        direction = (setting.points[leader] - setting.points[rival]) @ estimates.root
        gap, error = state.means[leader] - state.means[rival], math.sqrt(direction @ direction)
    else:
        gap = history.mean[leader] - history.mean[rival]
        error = math.sqrt((noise / np.maximum(history.count[[leader, rival]], 1)).sum())
    # For rare clicks a small share of the deviation is still a large share of the rate.
    fine = min(_TIE_RESOLUTION * math.sqrt(noise), 0.05 * (state.means[leader] - setting.low))
    tolerance = abs(gap) + 3 * error
    if error <= fine and abs(gap) < 2 * error and tolerance > 2 * setting.epsilon:
        yield Notice(
            "near_tie",
            f"{{0}} and {{1}} are very close: they differ by about {abs(gap):.2g}, give or take "
            f"{2 * error:.2g}. Telling them apart may take very long. If either will do, stop "
            f"now; a tolerance (epsilon) of about {tolerance:.2g} would have ended it by now.",
            (leader, rival),
        )


def _restarted(setting: Setting, state: LiveState) -> Iterator[Notice]:
    if state.restarts:
        yield Notice(
            "evidence_restarted",
            "An arm was withdrawn while still in the running, so the evidence started again and "
            "discarded arms came back. The chance of a wrong winner is now at most "
            f"{100 * min(1, 2 * setting.problem.delta):.3g}%.",
        )


def _changed(setting: Setting, state: LiveState) -> Iterator[Notice]:
    if state.stock.changed:
        best = "the best" if setting.top == 1 else f"among the best {setting.top}"
        yield Notice(
            "catalog_changed",
            f"The catalog has changed. The error bound holds for each arm that was at some time "
            f"{best} on offer, provided that availability does not follow the results.",
        )


def _twins(setting: Setting, state: LiveState) -> Iterator[Notice]:
    if state.leader < 0 or setting.model == "direct":
        return
    twins = state.active() & (setting.twin_group == setting.twin_group[state.leader])
    twins[state.leader] = False
    if twins.any() and (state.linear_ruled_out or setting.model == "linear"):
        consequence = (
            "the linear model cannot tell them apart."
            if state.linear_in_use
            else "they are compared on their own rewards."
        )
        yield Notice(
            "identical_features",
            f"{{0}} and {{1}} have the same features, so {consequence}",
            (state.leader, int(twins.argmax())),
        )
