"""The arm to ship now, and what that risks."""

from dataclasses import replace

import numpy as np

from linbai.algorithm import Recommendation
from linbai.arrays import BoolArray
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
    setting: Setting, state: LiveState, situation: Situation, winner: int | None
) -> Recommendation | None:
    flight = InFlight.of(setting, state, situation)
    latest = glimpsed(setting, state, flight)
    if not latest.history.count.any():
        return None
    present = ~state.withdrawn
    if winner is not None:
        eligible: BoolArray = np.arange(setting.arm_count) == winner
    else:
        eligible = state.active() | objectors(setting, state, situation)
        eligible |= ahead_over_the_period(setting, state)
    advice = advise(setting, latest.history, latest.estimates.noise, present, eligible)
    bound = min(_bound(setting, state, advice.arm), setting.high - setting.low)
    known = bound if bound < np.inf else None
    return replace(advice, shortfall_bound=known, provisional=flight is not None)


def advise(
    setting: Setting, history: History, noise: Noise, present: BoolArray, eligible: BoolArray
) -> Recommendation:
    """The eligible arm with the highest posterior mean, with no bound but the reward's range."""
    posterior = Posterior.of(setting, history, noise, present, eligible, _DRAWS)
    column = np.where(eligible[posterior.arms], posterior.draws.mean(axis=0), -np.inf).argmax()
    arm, chances = int(posterior.arms[column]), posterior.chance_best(setting.arm_count)
    both = np.array([posterior.draws.max(axis=1), posterior.draws[:, column]])
    best, own = np.clip(both, setting.low, setting.high)
    return Recommendation(
        arm=arm,
        chance_best=float(chances[arm]),
        expected_shortfall=float((best - own).mean()),
        shortfall_bound=setting.unit if setting.bounded else None,
        provisional=False,
        chances=chances,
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
