"""The answer at any time. A quick, seeded part of `python -m benchmarks.headline_tests`."""

import numpy as np
import pytest

from benchmarks import headline_tests as bench
from benchmarks.captions import compare
from benchmarks.instances import Instance
from benchmarks.outlook import chances, resolved
from linbai.errors import InputError
from linbai.live.account import Account, Bets
from linbai.live.ledger import Ledger, shortfall_bound
from linbai.resolution import resolvable_epsilon
from linbai.simulation import ClickRates, GaussianMeans, run, simulate
from tests.support.live import LINE, algorithm_for, steps

TESTS = [test for test in bench.made_up_tests(60) if test.visitors < 20_000][:16]


@pytest.fixture(scope="module")
def played():
    return {goal: bench.play(TESTS, goal) for goal in ("prove", "earn")}


def test_a_budget_ends_with_a_good_arm_and_a_true_bound(played):
    true, expected, bound = bench.shortfalls(TESTS, played["prove"])
    even = np.mean([1 - test.rates.mean() / test.rates.max() for test in TESTS])
    assert max(true.mean(), expected.mean()) < even / 4
    assert np.median(bound) < 0.5
    assert sum(each.bound_broken for runs in played.values() for each in runs) <= 2


def test_chance_best_says_how_often_the_arm_is_best():
    said, was = bench.after_even_split(list(bench.made_up_tests(400))).T
    for half in (said < np.median(said), said >= np.median(said)):
        assert said[half].mean() == pytest.approx(was[half].mean(), abs=0.08)


def test_earning_loses_less_than_proving_and_about_what_thompson_does(played):
    lost = {goal: bench.share_lost(TESTS, [r.lost for r in runs]) for goal, runs in played.items()}
    assert lost["earn"] < 0.85 * lost["prove"]
    assert lost["earn"] < 1.2 * bench.lost_by_thompson(TESTS)


def test_earning_closes_in_the_end():
    environment = ClickRates([0.1, 0.2, 0.3])
    summary = simulate(algorithm_for(None, environment, goal="earn"), environment, 5)
    assert [each.winner for each in summary.runs] == [2] * 5


def test_the_bound_is_the_missing_evidence_over_the_stake_against_that_arm():
    bets = Bets(np.array([1, 2, 2]), np.array([0, 0, 1]), np.array([10.0, 4, 50]), np.zeros(3))
    ledger, everyone = Ledger.empty(3).after(bets, 3).after(bets, 3), np.ones(3, dtype=bool)
    account = Account(np.array([0, -1.0, 2]), np.zeros(3), ~everyone, ~everyone, 0)
    assert shortfall_bound(ledger, account, 0, everyone, 3) == max(4 / 20, 1 / 8)
    assert shortfall_bound(ledger, account, 1, everyone, 3) == np.inf


def test_the_bound_holds_at_every_look_within_delta():
    environment = GaussianMeans([0, 0, 0.1])
    algorithm, broken = algorithm_for(None, environment, delta=0.3), 0
    for seed in range(40):
        looks = steps(algorithm, environment, seed, budget=600)[::4]
        advice = [algorithm.recommend(each.state) for each in looks]
        bounds = [(each.arm, each.shortfall_bound) for each in advice]
        assert bounds[0][1] is None
        broken += any(arm != 2 and bound is not None and bound < 0.1 for arm, bound in bounds)
    assert broken <= 0.3 * 40


@pytest.mark.parametrize("model", ["direct", "linear"])
def test_a_winner_is_the_recommendation_and_its_bound_is_within_epsilon(model):
    environment = GaussianMeans(0.1 * np.arange(5))
    ended = run(algorithm_for(LINE, environment, epsilon=0.2, model=model), environment)
    assert ended.recommendation.arm == ended.winner
    assert ended.recommendation.shortfall_bound <= 0.2


def test_stakes_for_a_budget_tighten_the_bound():
    environment = ClickRates([0.05] * 5)
    algorithm = algorithm_for(None, environment)
    told = simulate(algorithm, environment, 8, budget=5000)
    untold = simulate(algorithm, environment, 8, max_suggestions=5000)
    assert told.shortfall_bound.median < 0.9 * untold.shortfall_bound.median


def test_tied_arms_mostly_close_with_the_resolvable_epsilon():
    assert 12 <= resolved(3, 0.2, 3000, runs=20)[1] < 20


def test_the_chance_of_closing_tells_runs_that_close_from_those_that_do_not():
    said, closed = np.array(
        list(chances([bench.ClickTest(t.rates, 3 * t.visitors) for t in TESTS]))
    ).T
    assert said[closed == 1].mean() > said[closed == 0].mean() + 0.3


@pytest.mark.parametrize(
    ("settings", "field"),
    [({}, "base_rate"), ({"base_rate": 1}, "base_rate"), ({"sigma": np.nan}, "sigma")],
)
def test_the_resolvable_epsilon_refuses_what_is_no_noise(settings, field):
    with pytest.raises(InputError) as refusal:
        resolvable_epsilon(2, 1000, **settings)
    assert refusal.value.field == field


def test_many_arms_take_fewer_rewards_than_an_even_split_or_kl_lucb():
    found = compare(Instance(None, ClickRates([0.6, *np.linspace(0.1, 0.45, 29)])), runs=3)
    assert [wrong for _, wrong in found.values()] == [0, 0, 0]
    assert found["xy-adaptive"][0].mean < min(found[name][0].mean for name in ("even", "KL-LUCB"))
