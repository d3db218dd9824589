"""`auto`: quick, seeded parts of `benchmarks.misfits` and `benchmarks.auto_cost`, and its bets."""

import itertools

import numpy as np
import pytest

from benchmarks import auto_cost, instances, misfits
from linbai.live.direct_bets import direct_bets
from linbai.live.history import Observed
from linbai.live.linear_bets import linear_bets
from linbai.live.mixed_bets import hedged
from linbai.simulation import ClickRates, Summary
from linbai.tally import Tally
from tests.support.data import shared_data
from tests.support.live import algorithm_for, steps

pytestmark = pytest.mark.filterwarnings("error")

MISFITS = {case.name: case for case in misfits.CASES}
COSTS = {case.name: case for case in auto_cost.CASES}


@pytest.mark.parametrize("family", misfits.FAMILIES)
def test_misleading_features_do_not_name_a_wrong_winner(family):
    summary = Summary.of(MISFITS[f"{family}, auto"].play(number) for number in range(4))
    assert (summary.errors, summary.capped) == (0, 0)


def test_the_stale_rate_does_mislead_version_1():
    case = MISFITS["stale rate, auto"]
    assert Summary.of(case.play(number, method_version=1) for number in range(4)).errors >= 2


@pytest.mark.parametrize(
    ("name", "runs", "most"),
    [("216 layouts", 3, 1.0), ("headlines", 24, 1.1), ("paper, w = 0.1", 12, 1.5)],
)
def test_what_auto_costs_beside_another_model(name, runs, most):
    if name in instances.REAL_SETS:
        shared_data(name)
    ratio, error = auto_cost.ratio(*auto_cost.compare(COSTS[name], runs))
    assert ratio < most + error


def test_a_factor_that_does_nothing_closes_within_epsilon():
    summary = Summary.of(COSTS["idle factor"].play(number, model="auto") for number in range(4))
    assert {(each.closed_reason, each.wrong) for each in summary.runs} == {
        ("within_epsilon", False)
    }
    assert summary.rewards.median < 150_000


@pytest.mark.parametrize("instance", [instances.odd_arm(0, 0.5), instances.stale_rate(2)])
def test_misleading_features_leave_the_trusting_account_near_the_direct_one(instance):
    for step in steps(instance.algorithm(), instance.environment, 2, max_suggestions=10**7):
        behind = step.state.direct.log_wealth - step.state.trusting.log_wealth
        assert behind.max() < np.log(3) + 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_the_best_arms_hedged_bet_and_its_credit_cannot_gain_on_a_bad_leader(seed):
    features, misleading = np.array([[1.0, 0], [1, 1], [1, 3]]), ClickRates([0.1, 0.35, 0.9])
    algorithm = algorithm_for(features, misleading, delta=1e-9, epsilon=0.3)
    state = steps(algorithm, misleading, seed, max_suggestions=48)[-1].state
    assert state.leader == 2
    arms = np.array([0, 0, 1, 2, 2, 2])
    rates = np.array([0.6, 0.5, 0.3])[arms]
    average = 0.0
    for outcome in itertools.product((0.0, 1.0), repeat=len(arms)):
        observed = Observed.of(Tally.of(arms, outcome, misleading.reward), 3)
        known, tolerance = (algorithm.setting, state.estimates, observed), np.full(3, 0.3)
        direct = direct_bets(*known, np.ones(3, dtype=bool), 2, tolerance)
        linear = linear_bets(*known, np.arange(3) < 2, 2, tolerance)
        bets = hedged(state, direct, linear, 0.3)
        (wealth,) = np.exp(bets.gain + 0.3 * bets.stake)[bets.arms == 0]
        average += wealth * np.where(outcome, rates, 1 - rates).prod()
    assert 0.2 < average <= 1 + 1e-12
