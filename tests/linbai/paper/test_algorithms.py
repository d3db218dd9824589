"""The three algorithms that run live, under what live traffic does to them."""

import dataclasses

import numpy as np
import pytest

from linbai import Experiment
from linbai.algorithms import build
from linbai.geometry import Information
from linbai.paper import LeastSquares, all_directions, empirical_winner, paper_instance
from linbai.paper import theorem_1_bound as bound
from linbai.problem import Problem
from linbai.rewards import Binary, Bounded, Gaussian
from linbai.simulation import ClickRates, GaussianMeans, Replay, Traffic, run, simulate
from linbai.tally import Tally

every_algorithm = pytest.mark.parametrize("name", ["xy-adaptive-2014", "xy-static", "g-optimal"])

SQUARE = np.array([[1.0, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])
MEANS = SQUARE @ [0.1, 0.5, 0.3]
QUIET = Gaussian(0.1)


def make(name, features=SQUARE, reward=QUIET, **settings):
    return build(
        Problem(
            arm_count=len(features), features=features, reward=reward, algorithm=name, **settings
        )
    )


def play(algorithm, environment=None, withdraw=lambda progress: None, **options):
    """The run, and its progress after each phase."""
    history = []

    def watch(progress):
        history.append(progress)
        return withdraw(progress)

    environment = environment or GaussianMeans(MEANS, 0.1)
    return run(algorithm, environment, after_phase=watch, **options), history


def codes(algorithm, state):
    return {notice.code for notice in algorithm.report(state).notices}


@every_algorithm
@pytest.mark.parametrize(
    "environment",
    [
        GaussianMeans(MEANS, 0.3),
        GaussianMeans(MEANS + 1e9, 0.3),
        ClickRates(MEANS),
        Replay.guessed(1 + 4 * MEANS, Bounded(1, 5), spread=0.8),
    ],
)
def test_it_finds_the_best_arm_and_its_intervals_hold_the_truth(name, environment):
    algorithm = make(name, reward=environment.reward, control=1)
    result, history = play(algorithm, environment)
    assert (result.winner, result.closed_reason) == (3, "single_survivor")
    report, truth = algorithm.report(history[-1].state), environment.means
    assert ((report.low <= truth) & (truth <= report.high)).all()
    assert ((report.lift_low <= truth - truth[1]) & (truth - truth[1] <= report.lift_high)).all()
    assert report.estimate - truth == pytest.approx(0, abs=0.2)
    assert (report.evidence >= report.threshold).tolist() == [True, True, True, False]
    assert report.progress.tolist() == [1, 1, 1, 0]
    assert not report.notices


@every_algorithm
def test_it_is_right_when_the_near_arm_is_best(name):
    features, _ = paper_instance(3, 0.3)
    environment = GaussianMeans(features @ [2, 1, 0], 0.1)
    summary = simulate(make(name, features, delta=0.3), environment, runs=10)
    assert {each.winner for each in summary.runs} == {3}


@every_algorithm
def test_it_survives_late_and_missing_rewards(name):
    traffic = Traffic(delay=[0, 50, 5, 20], missing=[0.9, 0.5, 0.5, 0.8])
    result, _ = play(make(name), traffic=traffic)
    assert result.winner == 3
    assert result.rewards < 0.6 * result.suggestions
    assert (result.visitors > result.suggestions) == (name == "xy-adaptive-2014")


@every_algorithm
def test_nothing_is_known_before_a_reward_and_empty_phases_change_no_plan(name):
    algorithm = make(name, control=0)
    state = algorithm.start()
    first = algorithm.plan(state)
    for number in range(1, 30):
        phase = algorithm.plan(state).open_phase(number, 0, seed=0)
        state = algorithm.settle(state, phase, Tally.of([], [], QUIET))
    standing, report = algorithm.standing(state), algorithm.report(state)
    assert algorithm.plan(state).min_slots == first.min_slots
    assert standing.active.all()
    assert standing.leader is standing.closed_reason is algorithm.forecast(state) is None
    for unknown in (report.estimate, report.low, report.lift, report.observed_mean):
        assert np.isnan(unknown).all()
    assert np.isfinite(report.evidence).all()


@every_algorithm
def test_an_arm_whose_rewards_never_come_blocks_the_close(name):
    algorithm = make(name, np.eye(3))
    state = algorithm.start()
    phase = algorithm.plan(state).open_phase(1, 10**4, seed=0)
    arms = np.repeat([0, 1], 1000)
    state = algorithm.settle(state, phase, Tally.of(arms, 5.0 * (arms == 0), QUIET))
    assert algorithm.standing(state).active.tolist() == [True, False, True]
    assert np.isnan(algorithm.report(state).estimate[2])
    assert algorithm.forecast(state) is None


@every_algorithm
@pytest.mark.parametrize(("control", "winner"), [(None, 3), (4, 4), (0, 3)])
def test_best_twins_close_as_identical(name, control, winner):
    algorithm = make(name, SQUARE[[0, 1, 2, 3, 3]], control=control)
    result, history = play(algorithm, GaussianMeans(MEANS[[0, 1, 2, 3, 3]], 0.1))
    assert (result.closed_reason, result.winner) == ("identical_features", winner)
    assert history[-1].standing.tied == (3, 4)
    assert codes(algorithm, history[-1].state) == {"identical_features"}


@every_algorithm
def test_arms_that_are_all_alike_close_at_the_first_reward(name):
    result, _ = play(make(name, np.ones((3, 2))), GaussianMeans([1, 1, 1]))
    assert (result.closed_reason, result.phases) == ("identical_features", 1)


@every_algorithm
def test_a_tie_needs_epsilon_and_then_the_control_can_win_it(name):
    tied = GaussianMeans(SQUARE @ [0.1, 0.5, 0.0], 0.1)
    strict = make(name)
    result, history = play(strict, tied, max_suggestions=10**7)
    assert result.closed_reason == "budget"
    assert any("near_tie" in codes(strict, each.state) for each in history[-5:])
    result, _ = play(make(name, epsilon=0.05), tied)
    assert (result.closed_reason, result.wrong) == ("within_epsilon", False)
    for control in (1, 3):
        assert play(make(name, epsilon=5.0, control=control), tied)[0].winner == control


@every_algorithm
@pytest.mark.parametrize("delay", [0, 25])
def test_withdrawing_the_leader_brings_back_the_arms_it_beat(name, delay):
    # The leader is all but tied with the runner-up, so the others fall first.
    environment, when = GaussianMeans([0.0, 0.5, 0.99, 1.0], 0.1), []

    def withdraw(progress):
        if when or progress.standing.active.sum() != 2:
            return None
        when.append(progress)
        return 3

    algorithm = make(name, np.eye(4))
    result, history = play(algorithm, environment, withdraw, traffic=Traffic(delay=delay))
    assert (result.winner, result.wrong) == (2, False)
    assert history[-1].standing.error_bound == 0.05
    later = [each for each in history if each.rewards > when[0].suggestions]
    assert later
    assert not any(3 in each.tally.arm for each in later)
    restarted = "evidence_restarted" in codes(algorithm, history[-1].state)
    assert restarted == (name != "xy-adaptive-2014")
    without_both = algorithm.withdraw(algorithm.withdraw(when[0].state, 3, 99), 2, 99)
    assert algorithm.standing(without_both).active.tolist() == [True, True, False, False]


def test_a_static_allocation_tests_nothing_that_was_issued_before_a_withdrawal():
    algorithm = make("xy-static")
    state = algorithm.start()
    phase = algorithm.plan(state).open_phase(1, 10**6, seed=0)
    arms = np.repeat(phase.arms, phase.slots)
    state = algorithm.withdraw(state, 0, next_phase=2)
    standing = algorithm.standing(
        algorithm.settle(state, phase, Tally.of(arms, MEANS[arms], QUIET))
    )
    assert (standing.leader, standing.active.tolist()) == (3, [False, True, True, True])


@every_algorithm
def test_withdrawals_after_the_close_and_down_to_one_arm(name):
    algorithm = make(name)
    closed = play(algorithm)[1][-1].state
    assert algorithm.standing(algorithm.withdraw(closed, 0, 99)).winner == 3
    standing = algorithm.standing(algorithm.withdraw(closed, 3, 99))
    assert (standing.winner, standing.leader, standing.closed_reason) == (None, 1, "withdrawn")

    state = algorithm.start()
    for arm in (3, 0, 0, 1):
        assert algorithm.standing(state).closed_reason is None
        state = algorithm.withdraw(state, arm, 1)
        assert not algorithm.plan(state).shares(4)[arm]
    standing = algorithm.standing(state)
    assert (standing.winner, standing.leader, standing.closed_reason) == (None, 2, "withdrawn")
    with pytest.raises(ValueError, match="last arm"):
        algorithm.withdraw(state, 2, 1)


@every_algorithm
def test_a_saved_state_resumes_identically_in_a_new_instance(name):
    algorithm, other = make(name, control=2), make(name, control=2)
    _, history = play(algorithm)
    state = other.start()
    for each in history:
        state = other.settle(other.load(other.dump(state)), each.phase, each.tally)
    np.testing.assert_equal(
        dataclasses.asdict(other.load(other.dump(state))), dataclasses.asdict(history[-1].state)
    )
    with pytest.raises(ValueError, match="for 4 arms"):
        make(name, np.eye(3)).load(algorithm.dump(state))


@every_algorithm
def test_broken_assumptions_are_reported(name):
    algorithm = make(name)
    assert codes(make(name, SQUARE[:, 1:]), algorithm.start()) == {"no_intercept"}
    _, history = play(algorithm, GaussianMeans(0.1 * MEANS, sigma=0.3))
    assert codes(algorithm, history[-1].state) == {"noise_above_sigma"}
    _, history = play(algorithm, GaussianMeans([0.0, 0.3, 0.3, 0.1], 0.1))
    assert "poor_fit" in codes(algorithm, history[-1].state)


@every_algorithm
def test_the_forecast_mostly_holds_what_was_left(name):
    algorithm, held = make(name), []
    for seed in range(12):
        result, history = play(algorithm, GaussianMeans(0.2 * MEANS, 0.1), seed=seed)
        known = [each for each in history[:-1] if algorithm.forecast(each.state)]
        for each in known[len(known) // 2 :][:1]:
            low, high = algorithm.forecast(each.state)
            held.append(low <= result.rewards - each.rewards <= high)
    assert len(held) >= 10
    assert np.mean(held) >= 0.6


@every_algorithm
def test_it_runs_behind_the_public_experiment(name):
    rng = np.random.default_rng(0)
    experiment = Experiment(SQUARE, reward=Binary(), algorithm=name)
    while not experiment.closed:
        arms = experiment.next_phase()
        experiment.observe(arms, (rng.random(len(arms)) < MEANS[arms]).astype(float))
    assert experiment.winner == 3


@pytest.mark.parametrize("name", ["xy-static", "g-optimal"])
def test_a_static_allocation_stops_by_the_empirical_rule_with_even_shares(name):
    features, theta = paper_instance()
    result, history = play(make(name, features, Gaussian()), GaussianMeans(features @ theta))
    assert result.pulls / result.suggestions == pytest.approx([0.2] * 5 + [0], abs=1e-3)
    fits = [LeastSquares.of(features, each.state.counts, each.state.totals) for each in history]
    winners = [empirical_winner(features, fit, 0.05) for fit in fits]
    assert winners == [None] * (len(fits) - 1) + [0]


def test_xy_adaptive_has_the_papers_shares_and_keeps_within_theorem_1():
    features, theta = paper_instance()
    algorithm = make("xy-adaptive-2014", features, Gaussian())
    summary = simulate(algorithm, GaussianMeans(features @ theta), runs=5)
    shares = summary.pulls / summary.pulls.sum()
    assert shares == pytest.approx([0.005, 0.995, 0, 0, 0, 0], abs=5e-4)
    assert summary.rewards.max <= bound(features, theta)
    assert not summary.errors


@pytest.mark.parametrize("alpha", [0.1, 0.5])
def test_each_phase_of_xy_adaptive_improves_rho_over_n_by_alpha(alpha):
    features, theta = paper_instance(3, 0.1)
    algorithm = make("xy-adaptive-2014", features, Gaussian(), alpha=alpha)
    _, history = play(algorithm, GaussianMeans(features @ theta))
    assert any(each.phase.size >= 100 for each in history)
    last, active = 1 / 13, np.ones(4, dtype=bool)
    for each in history:
        information = Information.of(features, each.tally.counts(4))
        ratio = information.variances(all_directions(features[active])).max() / each.phase.size
        assert ratio < alpha * last
        assert ratio > 0.8 * alpha * last or each.phase.size < 100
        last, active = ratio, each.standing.active


def test_too_many_arms_are_refused_with_the_way_out():
    with pytest.raises(ValueError, match="at most 2,000 of them, not 2,001; use 'xy-adaptive'"):
        make("xy-static", np.ones((2001, 1)))
