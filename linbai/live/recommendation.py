"""The arm to ship now, and what that risks."""

from dataclasses import replace

import numpy as np

from linbai.algorithm import Recommendation
from linbai.arrays import BoolArray
from linbai.live.beliefs import informed
from linbai.live.history import History
from linbai.live.holding import ahead_over_the_period, objectors
from linbai.live.ledger import shortfall_bound
from linbai.live.noise import Noise
from linbai.live.posterior import Posterior
from linbai.live.provisional import InFlight, glimpsed
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.situation import Situation

_DRAWS = 4000


def recommend(
    setting: Setting, state: LiveState, situation: Situation, winners: tuple[int, ...]
) -> Recommendation | None:
    flight = InFlight.of(setting, state, situation)
    latest = glimpsed(setting, state, flight)
    if not latest.history.count.any():
        return None
    present = ~state.withdrawn
    eligible = np.isin(np.arange(setting.arm_count), winners) & present
    if not winners:
        eligible = state.active() | objectors(setting, state, situation)
        eligible = (eligible | ahead_over_the_period(setting, state)) & present
    noise, short = latest.estimates.noise, np.count_nonzero(eligible) < setting.top
    believed = informed(setting, latest.history, noise)
    advice = advise(setting, believed, noise, present, present if short else eligible)
    if setting.top > 1 or (state.concluded and state.stock.changed):
        # These bets bound no single arm, or were last judged for another catalog.
        arms = winners if winners and not short else advice.arms
        chance = float(advice.chances[arms[0]])
        advice = replace(advice, arm=arms[0], others=arms[1:], chance_best=chance)
        return replace(advice, provisional=flight is not None)
    bound = min(_bound(setting, state, advice.arm), setting.high - setting.low)
    known = bound if bound < np.inf else None
    return replace(advice, shortfall_bound=known, provisional=flight is not None)


def advise(
    setting: Setting, history: History, noise: Noise, present: BoolArray, eligible: BoolArray
) -> Recommendation:
    """The eligible arms with the highest posterior means, with no bound but the reward's range."""
    posterior = Posterior.of(setting, history, noise, present, eligible, _DRAWS)
    order = np.argsort(-posterior.draws.mean(axis=0), kind="stable")
    columns = order[eligible[posterior.arms[order]]][: setting.top]
    arm, *others = posterior.arms[columns].tolist()
    chances = posterior.chance_best(setting.arm_count)
    highest = posterior.highest(len(columns))
    both = np.array([highest.mean(axis=1), posterior.draws[:, columns].mean(axis=1)])
    best, own = np.clip(both, setting.low, setting.high)
    return Recommendation(
        arm=arm,
        chance_best=float(chances[arm]),
        expected_shortfall=float((best - own).mean()),
        shortfall_bound=setting.unit if setting.bounded else None,
        provisional=False,
        chances=chances,
        others=tuple(others),
    )


def _bound(setting: Setting, state: LiveState, arm: int) -> float:
    account, rivals = state.direct, ~state.withdrawn
    if setting.model == "linear":
        account, rivals = state.trusting, rivals & (setting.twin_group != setting.twin_group[arm])
    covered = rivals & account.covered & (account.leader == arm)
    log_threshold = state.log_threshold(setting)
    near = shortfall_bound(state.ledger, account, arm, covered, log_threshold)
    others = shortfall_bound(state.ledger, account, arm, rivals & ~covered, log_threshold)
    return max(min(near, setting.epsilon), others)
