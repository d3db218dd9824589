import math

import numpy as np
import pytest

from linbai.paper import LeastSquares, adaptive_radius, fixed_radius, log_term, widths
from linbai.paper.estimation import noise_scale
from linbai.rewards import Binary, Bounded, Gaussian


def test_least_squares_from_counts_matches_numpy_on_single_rewards():
    rng = np.random.default_rng(0)
    features, arms, rewards = rng.normal(size=(6, 3)), rng.integers(6, size=80), rng.normal(size=80)
    counts, totals, rows = np.bincount(arms), np.bincount(arms, rewards), features[arms]
    fit = LeastSquares.of(features, counts, totals)
    assert fit.theta == pytest.approx(np.linalg.lstsq(rows, rewards)[0])
    assert fit.variances(features) == pytest.approx(
        np.diag(features @ np.linalg.inv(rows.T @ rows) @ features.T)
    )
    ridge = LeastSquares.of(features, counts, totals, ridge=2.0)
    assert ridge.theta == pytest.approx(
        np.linalg.solve(rows.T @ rows + 2 * np.eye(3), rows.T @ rewards)
    )


def test_an_unobserved_direction_is_unknown_and_not_zero():
    fit = LeastSquares.of(np.eye(2), np.array([4, 0]), np.array([6.0, 0.0]))
    assert fit.variances(np.eye(2)).tolist() == [0.25, math.inf]
    assert fit.predict(np.eye(2)) == pytest.approx([1.5, np.nan], nan_ok=True)


def test_the_radii_use_the_papers_constants():
    assert log_term(1000, 36, 0.05) == pytest.approx(19.897, abs=1e-3)
    assert fixed_radius(1000, 36, 0.05, sigma=2) == pytest.approx(25.233, abs=1e-3)
    radius = adaptive_radius(99, 5, 0.05, sigma=2, arm_norm=2, theta_norm=3, ridge=4)
    assert radius == pytest.approx(2 * math.sqrt(5 * math.log(2000)) + 6)
    assert widths(np.array([4.0, np.inf]), 3.0).tolist() == [6.0, math.inf]


def test_the_adaptive_width_holds_when_rewards_choose_the_arms():
    rng, theta, delta = np.random.default_rng(1), np.array([0.3, -0.2]), 0.3
    features = np.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    worst = []
    for _ in range(40):
        counts, totals, ratios = np.zeros(3, dtype=int), np.zeros(3), []
        for pulls in range(60):
            fit = LeastSquares.of(features, counts, totals, ridge=1.0)
            radius = adaptive_radius(pulls, 2, delta, arm_norm=1, theta_norm=np.linalg.norm(theta))
            errors = np.abs(features @ (fit.theta - theta))
            ratios.append((errors / widths(fit.variances(features), radius)).max())
            arm = np.argmax(features @ fit.theta)
            counts[arm] += 1
            totals[arm] += features[arm] @ theta + rng.normal()
        worst.append(max(ratios))
    assert np.mean(np.array(worst) > 1) <= delta
    assert max(worst) > 0.5


def test_a_bounded_reward_is_sub_gaussian_with_half_its_range():
    assert [noise_scale(each) for each in (Gaussian(3), Binary(), Bounded(1, 5))] == [3, 0.5, 2]
