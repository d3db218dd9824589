"""What the traffic to come can do."""

import math

import numpy as np

from linbai.algorithm import Outlook
from linbai.live.forecast import likely_range, rewards_to_close
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.resolution import resolvable_epsilon
from linbai.situation import Situation


def outlook(setting: Setting, state: LiveState, ahead: LiveState, situation: Situation) -> Outlook:
    """`ahead` is `state` as the open phases would leave it."""
    remaining = rewards_to_close(setting, ahead)
    if remaining is None:
        return Outlook()
    settled, response_rate = state.history, 1.0
    if setting.problem.missing != "zero" and settled.count.any():
        response_rate = min(settled.count.sum() / settled.served.sum(), 1)
    unseen = situation.in_flight if ahead is state else 0
    low, high = (max(end / response_rate - unseen, 0) for end in likely_range(ahead, remaining))
    # If the phases in flight are enough, the close can come with any of them.
    visitors = round(low + situation.window * bool(low)), round(high + situation.window)
    if situation.budget is None:
        return Outlook(visitors)
    left = max(situation.budget - settled.served.sum() - situation.in_flight, 0)
    rewards, contending = (left + unseen) * response_rate, ahead.active()
    epsilon = resolvable_epsilon(
        max(int(contending.sum()), 2),
        rewards + ahead.history.count[contending].sum(),
        sigma=math.sqrt(ahead.estimates.noise.priced(setting, ahead.means)[ahead.leader]),
        delta=math.exp(-state.log_threshold(setting)),
    )
    # The formula is fitted to the search for one arm.
    return Outlook(
        visitors, float(np.mean(remaining <= rewards)), None if setting.top > 1 else epsilon
    )
