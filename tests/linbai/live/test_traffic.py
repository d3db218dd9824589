"""Situations from live traffic, and awkward catalogs."""

import numpy as np
import pytest

from benchmarks.instances import random_linear
from linbai.rewards import Bounded, Gaussian
from linbai.simulation import ClickRates, GaussianMeans, Replay, Traffic, run, simulate
from tests.support.live import LINE, algorithm_for, notices, steps

pytestmark = pytest.mark.filterwarnings("error")

TWINS = np.array([[1.0, 0], [1, 1], [1, 2], [1, 2]])


def test_auto_compares_the_best_twins_directly():
    environment = GaussianMeans([0, 1, 1.9, 2.1])
    summary = simulate(algorithm_for(TWINS, environment), environment, runs=10)
    assert {(each.winner, each.model_in_use) for each in summary.runs} == {(3, "direct")}


@pytest.mark.parametrize(("control", "winner"), [(None, 2), (3, 3), (0, 2)])
def test_linear_closes_on_twins_and_names_both(control, winner):
    environment = GaussianMeans([0, 1, 2, 2])
    algorithm = algorithm_for(TWINS, environment, model="linear", control=control)
    last = steps(algorithm, environment)[-1]
    assert last.standing.closed_reason == "identical_features"
    assert (last.standing.tied, last.standing.winner) == ((2, 3), winner)
    assert set(notices(algorithm, last.state)["identical_features"].arms) == {2, 3}


@pytest.mark.parametrize(
    ("model", "reason"), [("auto", "single_survivor"), ("linear", "identical_features")]
)
def test_every_arm_has_the_same_features(model, reason):
    environment = GaussianMeans([0, 0, 1])
    result = run(algorithm_for(np.ones((3, 2)), environment, model=model), environment)
    assert result.closed_reason == reason


def test_a_true_tie_stays_open_and_suggests_a_tolerance_that_ends_it():
    environment = ClickRates([0.1, 0.2, 0.2])
    algorithm = algorithm_for(None, environment)
    last = steps(algorithm, environment, max_suggestions=200_000)[-1]
    assert last.standing.closed_reason is None
    tie = notices(algorithm, last.state)["near_tie"]
    assert set(tie.arms) == {1, 2}
    epsilon = float(tie.detail.split("(epsilon) of about ")[1].split()[0])
    summary = simulate(algorithm_for(None, environment, epsilon=epsilon), environment, runs=15)
    assert summary.rewards.median < 200_000


def test_a_clear_gap_is_no_near_tie():
    environment = ClickRates([0.1, 0.2])
    algorithm = algorithm_for(None, environment)
    assert not any(notices(algorithm, step.state) for step in steps(algorithm, environment))


def test_the_control_wins_most_ties_but_not_a_clear_loss():
    tie, loss = GaussianMeans([0, 0, 0]), GaussianMeans([0.4, 0, 0])
    algorithm = algorithm_for(None, tie, epsilon=0.2, control=1)
    assert sum(each.winner == 1 for each in simulate(algorithm, tie, runs=40).runs) > 20
    assert {each.winner for each in simulate(algorithm, loss, runs=10).runs} == {0}


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
@pytest.mark.parametrize(
    "features",
    [
        np.column_stack([LINE, 2 * LINE[:, 1] + 1]),
        np.column_stack([LINE, np.zeros(5)]),
        LINE @ np.random.default_rng(0).normal(size=(2, 40)),
        LINE * [1, 1e6],
        LINE * [1e-150, 1e150],
        LINE + np.array([0, 1e6]),
        np.random.default_rng(0).normal(size=(5, 40)),
    ],
    ids=["collinear", "zero", "wide", "large", "extreme", "far from zero", "wide, full rank"],
)
def test_awkward_columns_reach_the_same_decision(features, model):
    environment = GaussianMeans(0.5 * np.arange(5))
    assert run(algorithm_for(features, environment, model=model), environment).winner == 4


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (-1e6, 1), (0, 1e-90), (0, 1e90)])
def test_the_origin_and_unit_of_rewards_do_not_matter(model, offset, scale):
    plain = GaussianMeans(0.2 * np.arange(5))
    moved = GaussianMeans(offset + scale * plain.means, scale)
    costs = []
    for environment in (plain, moved):
        algorithm = algorithm_for(LINE, environment, model=model)
        last = steps(algorithm, environment, seed=1)[-1]
        assert last.standing.winner == 4
        assert not notices(algorithm, last.state)
        costs.append(last.rewards)
    assert costs[1] == pytest.approx(costs[0], rel=0.2)


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
@pytest.mark.parametrize(("low", "high"), [(1, 5), (-3, -1), (1e9, 1e9 + 1), (0, 1e-90), (0, 1e90)])
def test_any_range_of_bounded_rewards(model, low, high):
    environment = Replay.guessed(low + (high - low) * np.linspace(0.3, 0.7, 5), Bounded(low, high))
    assert run(algorithm_for(LINE, environment, model=model), environment).winner == 4


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
@pytest.mark.parametrize("rate", [0, 1])
def test_rewards_that_never_vary_close_only_with_a_tolerance(model, rate):
    environment = ClickRates([rate] * 5)
    exact = algorithm_for(LINE, environment, model=model)
    last = steps(exact, environment, max_suggestions=3000)[-1]
    assert last.standing.active.all()
    assert np.isfinite(exact.report(last.state).high).all()
    assert exact.forecast(last.state)[0] > 0
    tolerant = algorithm_for(LINE, environment, model=model, epsilon=0.05)
    assert run(tolerant, environment, max_suggestions=3000).closed_reason == "within_epsilon"


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
def test_a_jump_in_the_baseline_changes_neither_winner_nor_lift(model):
    environment = GaussianMeans(0.05 * np.arange(5))
    algorithm = algorithm_for(LINE, environment, model=model, control=0, delta=0.001)
    jump = Traffic(drift=lambda _, visitors: 5.0 * (visitors > 200))
    last = steps(algorithm, environment, traffic=jump)[-1]
    report = algorithm.report(last.state)
    assert last.standing.winner == 4
    assert report.lift_low[4] < 0.2 < report.lift_high[4]
    assert not report.notices


def test_features_without_a_constant_are_flagged_from_the_start():
    environment = GaussianMeans(np.arange(5))
    for features, model, flagged in [
        (LINE[:, 1:], "auto", True),
        (LINE, "auto", False),
        (LINE[:, 1:], "direct", False),
    ]:
        algorithm = algorithm_for(features, environment, model=model)
        assert ("no_intercept" in notices(algorithm, algorithm.start())) == flagged


@pytest.mark.parametrize(("noise", "flagged"), [(1, False), (3, True)])
def test_noise_above_sigma_is_flagged(noise, flagged):
    environment = GaussianMeans(np.zeros(20), noise)
    environment.reward = Gaussian(1)
    algorithm = algorithm_for(None, environment, delta=1e-6)
    last = steps(algorithm, environment, max_suggestions=500)[-1]
    assert ("noise_above_sigma" in notices(algorithm, last.state)) == flagged


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
def test_slow_and_missing_rewards_do_not_favour_the_quick_arm(model):
    environment = ClickRates(np.linspace(0.1, 0.3, 5))
    traffic = Traffic(delay=[0, 0, 0, 0, 500], missing=[0, 0.3, 0.3, 0.3, 0.8])
    algorithm = algorithm_for(LINE, environment, model=model)
    assert run(algorithm, environment, traffic=traffic).winner == 4


def test_auto_leaves_features_that_mislead():
    environment = GaussianMeans([0, 0.2, 1.5, 0.6, 0.8])
    algorithm = algorithm_for(LINE, environment)
    last = steps(algorithm, environment)[-1]
    assert (last.standing.winner, last.standing.model_in_use) == (2, "direct")
    assert "poor_fit" in notices(algorithm, last.state)


def test_audited_arms_that_fall_back_together_are_not_taken_for_drift():
    instance = random_linear(2000, 10, seed=3)
    last = steps(instance.algorithm(), instance.environment, seed=1)[-1]
    assert not last.state.history.drifting
    assert last.standing.model_in_use == "linear"


def test_many_arms_with_a_few_clicks_each_are_not_dragged_toward_zero():
    environment = ClickRates(np.full(2500, 0.1))
    algorithm = algorithm_for(random_linear(2500, 40, seed=3).features, environment)
    last = steps(algorithm, environment, seed=1, max_suggestions=13_000)[-1]
    report = algorithm.report(last.state)
    assert report.predicted.mean() == pytest.approx(0.1, abs=0.01)
    assert last.state.estimates.shrunk.mean() == pytest.approx(0.1, abs=0.01)
    assert not report.notices
