import numpy as np
import pytest
from scipy import stats

from linbai.algorithms import build
from linbai.problem import Problem
from linbai.rewards import Gaussian
from linbai.simulation import (
    GaussianMeans,
    Spread,
    Summary,
    Traffic,
    binomial_interval,
    repeat,
    run,
    simulate,
)
from linbai.simulation.run import is_wrong

MEANS = GaussianMeans([0.0, 0.3, 0.1])


def algorithm(**settings):
    return build(Problem(**{"arm_count": 3, "features": None, "reward": Gaussian(), **settings}))


def test_a_run_finds_the_best_arm_and_accounts_for_every_visitor():
    seen = []
    result = run(algorithm(), MEANS, after_phase=seen.append)
    assert (result.winner, result.closed_reason, result.wrong) == (1, "single_survivor", False)
    assert result.rewards == result.suggestions == result.visitors == seen[-1].rewards
    assert [each.phase.number for each in seen] == list(range(1, result.phases + 1))
    assert sum(each.tally.counts(3) for each in seen).tolist() == result.pulls.tolist()


def test_runs_depend_only_on_the_seed_and_their_place():
    def costs(runs, seed):
        return [each.rewards for each in repeat(algorithm(), MEANS, runs, seed)]

    assert costs(4, seed=1)[:2] == costs(2, seed=1)
    assert costs(4, seed=1) != costs(4, seed=2)
    assert len(set(costs(4, seed=1))) > 1


@pytest.mark.parametrize("delay", [500, [0, 500, 20]])
def test_later_phases_go_on_issuing_while_rewards_are_delayed(delay):
    seen = []
    result = run(algorithm(), MEANS, traffic=Traffic(delay=delay), after_phase=seen.append)
    assert result.winner == 1
    assert result.suggestions == result.visitors == result.rewards + 500
    assert {each.suggestions - each.rewards for each in seen} == {500}


def test_missing_rewards_cost_visitors_and_a_wait_for_the_window():
    seen = []
    traffic = Traffic(missing=[0.75, 0.0, 0.0], window=40)
    run(algorithm(), GaussianMeans([0.05, 0.0, -3.0]), traffic=traffic, after_phase=seen.append)
    arrived = sum(each.tally.counts(3) for each in seen)
    slots = sum(np.bincount(each.phase.arms, each.phase.slots, 3) for each in seen)
    assert arrived / slots == pytest.approx([0.25, 1, 1], abs=0.03)
    assert seen[-1].suggestions == slots.sum() + 40


def test_drift_is_told_the_phase_and_the_visitors_before_it():
    calls, seen = [], []

    def drift(number, visitors):
        calls.append((number, visitors))
        return 100.0 * number

    run(algorithm(), MEANS, traffic=Traffic(drift=drift), after_phase=seen.append)
    assert calls[:2] == [(1, 0), (2, seen[0].phase.size)]
    assert seen[1].tally.total.sum() / seen[1].phase.size == pytest.approx(200, abs=2)


@pytest.mark.parametrize("delay", [0, 300])
def test_at_the_cap_issuing_stops_and_open_phases_settle(delay):
    tied = GaussianMeans([0.0, 0.0, 0.0])
    result = run(algorithm(delta=1e-6), tied, max_suggestions=1001, traffic=Traffic(delay=delay))
    assert (result.closed_reason, result.winner, result.wrong) == ("budget", None, False)
    assert result.suggestions == result.rewards == 1001
    assert result.leader is not None


@pytest.mark.parametrize("delay", [0, 37])
def test_a_withdrawn_arm_is_never_served_again_and_the_runner_up_is_right(delay):
    at_withdrawal, seen = [], []

    def withdraw_best(progress):
        seen.append(progress)
        if progress.phase.number == 3:
            at_withdrawal.append(progress.suggestions)
            return 1
        return None

    result = run(algorithm(), MEANS, traffic=Traffic(delay=delay), after_phase=withdraw_best)
    assert (result.winner, result.wrong) == (2, False)
    later = [each for each in seen if each.rewards > at_withdrawal[0]]
    assert later
    assert all(1 not in each.tally.arm for each in later)


def test_a_winner_withdrawn_at_the_close_is_not_reported():
    result = run(algorithm(), MEANS, after_phase=lambda progress: progress.standing.winner)
    assert (result.winner, result.closed_reason) == (None, "withdrawn")
    assert not result.wrong


def test_wrong_honours_ties_epsilon_and_withdrawals():
    means, none = np.array([0.1 + 0.2, 0.3, 0.25, 0.1]), np.zeros(4, dtype=bool)
    assert [is_wrong(arm, means, 0.0, none) for arm in range(4)] == [False, False, True, True]
    assert [is_wrong(arm, means, 0.05, none) for arm in range(4)] == [False, False, False, True]
    assert not is_wrong(2, means, 0.0, np.array([True, True, False, False]))


def test_false_features_show_up_as_errors():
    line = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])
    summary = simulate(
        algorithm(features=line, model="linear"), GaussianMeans([0, 1.2, 1]), runs=10
    )
    assert summary.error_rate > 0.5
    assert summary.error_interval == binomial_interval(summary.errors, 10)


@pytest.mark.parametrize(("events", "trials"), [(0, 100), (3, 1000), (7, 7)])
def test_the_binomial_interval_is_clopper_pearson(events, trials):
    expected = stats.binomtest(events, trials).proportion_ci()
    assert binomial_interval(events, trials) == pytest.approx((expected.low, expected.high))


def test_a_spread_gives_the_middle_eight_runs_in_ten():
    spread = Spread.of(list(range(101)))
    assert (spread.min, spread.low, spread.median, spread.high, spread.max) == (0, 10, 50, 90, 100)
    assert spread.standard_error == pytest.approx(stats.sem(range(101)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traffic": Traffic(delay=-1)}, "delay"),
        ({"traffic": Traffic(delay=[1, 2])}, "each of the 3 arms"),
        ({"traffic": Traffic(missing=1.0)}, "below 1"),
        ({"traffic": Traffic(delay=10, window=5)}, "shorter than the delay"),
        ({"max_suggestions": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run(algorithm(), MEANS, **options)


def test_the_environment_must_match_the_problem():
    with pytest.raises(ValueError, match="has 2 arms"):
        run(algorithm(), GaussianMeans([0, 1]))


def test_a_summary_needs_a_run():
    with pytest.raises(ValueError, match="at least one run"):
        Summary.of([])
