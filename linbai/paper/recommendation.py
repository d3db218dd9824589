"""The arm to ship now, from the live method's posterior under the linear model."""

from dataclasses import replace

import numpy as np

from linbai.algorithm import Recommendation
from linbai.live.estimates import Estimates
from linbai.live.history import History
from linbai.live.recommendation import advise
from linbai.live.setting import Setting
from linbai.paper.state import PaperState
from linbai.problem import Problem
from linbai.situation import Situation, so_far


def with_open_phases(problem: Problem, state: PaperState, situation: Situation) -> PaperState:
    """The state with what the open phases hold so far in its sums; itself if that is nothing."""
    if not situation.open_phases:
        return state
    tally = so_far(problem, situation.open_phases).without(state.withdrawn)
    return state.including(tally) if len(tally.arm) else state


def recommend(setting: Setting, state: PaperState, situation: Situation) -> Recommendation | None:
    """These algorithms keep no ledger, so only a certified winner has a bound below the range."""
    if not (state.samples or any(len(each.tally.arm) for each in situation.open_phases)):
        return None
    latest = with_open_phases(setting.problem, state, situation)
    if not latest.samples:
        return None
    count = latest.counts.astype(np.float64)
    mean, scatter = latest.totals / np.maximum(count, 1), float(latest.scatter.sum())
    history = History(count, count, count, latest.totals, mean, scatter, drifting=False)
    noise = Estimates.empty(setting).updated(setting, history, first=True).noise
    present, winner = ~state.withdrawn, state.winner
    eligible = state.active if winner is None else np.arange(len(count)) == winner
    advice = advise(setting, history, noise, present, eligible)
    bound = advice.shortfall_bound if winner is None else setting.epsilon
    return replace(advice, shortfall_bound=bound, provisional=latest is not state)
