"""The next design, given the goal and the situation. No design can break the promise."""

import math
from dataclasses import replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.live import planning
from linbai.live.beliefs import informed
from linbai.live.holding import ahead_over_the_period, held_by
from linbai.live.posterior import Posterior
from linbai.live.projection import Projector
from linbai.live.provisional import InFlight, glimpsed
from linbai.live.setting import Setting
from linbai.live.settling import choose_leaders
from linbai.live.state import LiveState
from linbai.phase import Design
from linbai.situation import Situation

# What the other arms get while the phases in flight look like enough to close.
_HEDGE = 0.05
# What all arms share until the minimum duration is over.
_UNTIL_MINIMUM = 0.1
# Under the goal "earn": the power of the chances, and the share that goes to proving.
_GREED, EARNING_FLOOR = 2.0, 0.03
_DRAWS, _GROWTH, _FEWEST_SLOTS = 1000, 0.05, 16


def steer(setting: Setting, state: LiveState, situation: Situation, projector: Projector) -> Design:
    held = held_by(setting, state, situation)
    if state.closed_reason and held is None:
        return planning.plan(setting, state)
    present = ~state.withdrawn
    if setting.problem.goal == "earn":
        design = _earning(setting, state, situation)
    else:
        design = _proving(setting, projector.ahead(state, situation), situation.budget)
    if not situation.may_close:
        design = _mixed(setting, design, present / present.sum(), _UNTIL_MINIMUM)
    elif held == "whole_period":
        leading = ahead_over_the_period(setting, state)
        design = _mixed(setting, design, leading / leading.sum(), 0.4)
    control, share = setting.problem.control, setting.problem.control_share
    if control is not None and share is not None and present[control]:
        planned = design.shares(setting.arm_count)[control]
        if planned < share:
            alone = (np.arange(setting.arm_count) == control).astype(np.float64)
            design = _mixed(setting, design, alone, (share - planned) / (1 - planned))
        design = replace(design, reserved=(control, share))
    disputed = state.leader if held == "open_phases" else None
    return replace(design, horizon=situation.budget, disputed=disputed, borrowed=situation.borrowed)


def _proving(setting: Setting, ahead: LiveState, budget: int | None) -> Design:
    if not ahead.closed_reason:
        return planning.plan(setting, ahead, (budget or math.inf) - ahead.history.served.sum())
    # Nothing more seems needed, so earn. The arms with the least evidence insure against a miss.
    evidence = np.where(ahead.withdrawn, np.inf, ahead.log_evidence(with_credit=True))
    evidence[ahead.leaders] = np.inf
    waiting = Design(ahead.leaders, np.ones(len(ahead.leaders)), _FEWEST_SLOTS, _GROWTH)
    if evidence.min() == np.inf:
        return waiting
    weights = np.exp((evidence.min() - evidence) / 2)
    return _mixed(setting, waiting, weights / weights.sum(), _HEDGE)


def _earning(setting: Setting, state: LiveState, situation: Situation) -> Design:
    """Share traffic by the chance of being best, above a floor that ends in a proof."""
    flight = InFlight.of(setting, state, situation) if setting.problem.missing else None
    latest = glimpsed(setting, state, flight)
    if not latest.history.count.any():
        return planning.plan(setting, state)
    present, active = ~state.withdrawn, state.active()
    served = int(latest.history.served.sum())
    noise = latest.estimates.noise
    believed = informed(setting, latest.history, noise, situation.borrowed)
    posterior = Posterior.of(setting, believed, noise, present, active, _DRAWS, served)
    # What is learnt near the end of a budget has little time left to pay.
    spent = min(served / situation.budget, 1) if situation.budget else 0.25
    greedy = posterior.chance_best(setting.arm_count, setting.top) ** (_GREED / (1 - 0.8 * spent))
    proving = planning.plan(setting, choose_leaders(setting, latest))
    floor = _mixed(setting, proving, active / active.sum(), 0.5)
    design = _mixed(setting, floor, greedy / greedy.sum(), 1 - EARNING_FLOOR)
    return replace(design, growth=_GROWTH, min_slots=max(design.min_slots, _FEWEST_SLOTS))


def _mixed(setting: Setting, design: Design, shares: FloatArray, part: float) -> Design:
    """The design, with this `part` of the traffic going by `shares`."""
    weights = (1 - part) * design.shares(setting.arm_count) + part * shares
    arms = np.flatnonzero(weights)
    optional = weights > 0
    optional[np.setdiff1d(design.arms, design.optional, assume_unique=True)] = False
    return replace(design, arms=arms, weights=weights[arms], optional=np.flatnonzero(optional))
