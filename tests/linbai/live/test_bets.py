"""The inequality that the promise rests on, checked exactly: the best arm's bet cannot gain."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linbai.live.account import Account, Bets
from linbai.live.direct_bets import direct_bets
from linbai.live.history import Observed
from linbai.live.linear_bets import linear_bets
from linbai.live.wealth import bounded_gain
from linbai.rewards import Bounded
from linbai.simulation import GaussianMeans, Replay
from linbai.tally import Tally
from tests.support.live import algorithm_for, steps

SEEDS = st.integers(0, 2**32 - 1)
SETTINGS = settings(max_examples=12, deadline=None, derandomize=True)
WITH_CONSTANT = np.array([[1.0, 0], [1, 1], [1, 3]])
WITHOUT_CONSTANT = np.array([[1.0, 0], [0, 1], [0.7, 0.7]])
KINDS = pytest.mark.parametrize(
    ("place", "features"),
    [(direct_bets, WITH_CONSTANT), (linear_bets, WITH_CONSTANT), (linear_bets, WITHOUT_CONSTANT)],
)


def bettor(place, features, misleading, seed):
    """Bets placed on a history that has nothing to do with the truth."""
    algorithm = algorithm_for(features, misleading, delta=1e-9)
    state = steps(algorithm, misleading, seed, max_suggestions=64)[-1].state

    def bet(arms, values):
        observed = Observed.of(Tally.of(arms, values, misleading.reward), 3)
        everyone, tolerance = np.ones(3, dtype=bool), np.full(3, 0.3 * (seed % 2))
        return place(
            algorithm.setting, state.estimates, observed, everyone, state.leader, tolerance
        )

    return bet


@KINDS
@SETTINGS
@given(seed=SEEDS)
def test_a_bounded_bet_averages_at_most_exp_of_stake_times_gap(place, features, seed):
    rng, reward = np.random.default_rng(seed), Bounded(1, 5)
    bet = bettor(place, features, Replay.guessed(rng.uniform(1.2, 4.8, 3), reward), seed)
    theta = rng.uniform(2.5, 3, 2) * ([1, rng.uniform(-0.15, 0.15)] if features[1, 0] else 1)
    means = features @ theta
    arms = np.array([0, 0, 1, 2, 2, 2])
    chance_of_five = (means[arms] - 1) / 4
    average = np.zeros(3)
    for outcome in itertools.product((1.0, 5.0), repeat=len(arms)):
        bets = bet(arms, outcome)
        chance = np.where(np.array(outcome) == 5, chance_of_five, 1 - chance_of_five).prod()
        average += chance * np.exp(bets.gain - bets.stake * (means[bets.rival] - means[bets.arms]))
    assert (bets.stake > 0).all()
    assert (average <= 1 + 1e-12).all()
    assert (average > 0.2).all()


@KINDS
@SETTINGS
@given(seed=SEEDS)
def test_a_gaussian_bet_averages_exactly_exp_of_stake_times_gap(place, features, seed):
    rng, sigma = np.random.default_rng(seed), 2.0
    bet = bettor(place, features, GaussianMeans(rng.normal(size=3), sigma), seed)
    means = features @ rng.normal(size=2)
    arms = np.array([0, 0, 1, 2, 2, 2])
    bets = bet(arms, means[arms])
    # The log gain is linear in the rewards, so its slopes give its variance.
    slopes = np.array([bet(arms, means[arms] + step).gain - bets.gain for step in np.eye(6)])
    log_average = bets.gain + sigma**2 * np.square(slopes).sum(axis=0) / 2
    assert log_average == pytest.approx(bets.stake * (means[bets.rival] - means), abs=1e-9)


def test_a_direction_that_the_phase_does_not_span_gets_no_bet():
    bet = bettor(linear_bets, WITH_CONSTANT, GaussianMeans([0, 0.1, 0.3]), 0)
    assert not len(bet([1, 1], [5.0, 5.0]).arms)


@SETTINGS
@given(seed=SEEDS)
def test_a_binned_tally_gives_a_tight_lower_bound_on_the_exact_product(seed):
    rng, reward = np.random.default_rng(seed), Bounded(0, 1000)
    values = np.minimum(rng.lognormal(3.5, 1.2, 400), 1000) * (rng.random(400) < 0.3)
    setting = algorithm_for(None, Replay.guessed([1, 2], reward)).setting
    tally = Tally.of(np.zeros(400), values, reward)
    for stake in (-0.9 / 985, 0.002, 0.9 / 15):
        exact = (stake * 15 + np.log1p(stake * (values - 15))).sum()
        rows = np.arange(len(tally.arm))
        bound = bounded_gain(setting, tally, rows, np.array(stake), np.array(15.0)).sum()
        second_order = stake * values.sum() - exact
        assert exact - 0.05 * second_order <= bound <= exact + 1e-9


def test_credit_counts_only_against_the_present_leader():
    bets = Bets(np.array([1, 2]), np.array([0, 1]), np.array([30.0, 30.0]), np.zeros(2))
    account = Account.opened(3, leader=0).after(bets, epsilon=0.1, log_threshold=math.log(20))
    assert account.covered.tolist() == [False, True, False]
    assert not account.beaten.any()
    assert not account.led_by(2).covered.any()
    assert not account.led_by(2).credit.any()
