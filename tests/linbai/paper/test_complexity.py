import math

import numpy as np
import pytest

from linbai.paper import (
    best_directions,
    fixed_radius,
    h_lb,
    h_mab,
    information_lower_bound,
    m_star,
    n_star,
    paper_instance,
    smallest_gap,
    theorem_1_bound,
)
from linbai.paper.complexity import samples_for


def test_the_complexity_of_the_papers_instance():
    features, theta = paper_instance()
    # Elfving: one direction costs the square of the sum of its coefficients.
    one_direction = ((1 - math.cos(0.01) + math.sin(0.01)) / (2 - 2 * math.cos(0.01))) ** 2
    assert h_lb(features, theta) == pytest.approx(one_direction, rel=2e-4)
    assert information_lower_bound(features, theta) == pytest.approx(53_530, rel=1e-3)
    assert information_lower_bound(features, theta, sigma=2) == pytest.approx(214_120, rel=1e-3)


def test_n_star_is_the_least_n_that_meets_its_equation():
    features, theta = paper_instance()
    n, hardness = n_star(features, theta), h_lb(features, theta)
    assert n - 1 < 8 * hardness * math.log(6 / math.pi**2 * n**2 * 36 / 0.05) <= n
    assert n == pytest.approx(2.9e6, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_for_unrelated_arms_h_lb_is_between_h_mab_and_twice_that(seed):
    theta = np.random.default_rng(seed).normal(size=3 + seed)
    features = np.eye(len(theta))
    assert h_mab(features, theta) <= h_lb(features, theta) <= 2 * h_mab(features, theta)


def test_the_upper_bound_needs_the_best_arm_counted_in_h_mab():
    features, theta = np.eye(2), np.array([1.0, 0.0])
    assert h_lb(features, theta) == pytest.approx(4)
    assert h_mab(features, theta) == 2


def test_shared_features_take_h_lb_far_below_h_mab_and_the_printed_lower_bound():
    features, theta = paper_instance()
    longest = np.linalg.norm(best_directions(features, theta), axis=1).max()
    printed = longest**2 / smallest_gap(features, theta) ** 2
    assert h_lb(features, theta) < 1e-4 * min(h_mab(features, theta), printed)


@pytest.mark.parametrize("seed", range(8))
def test_the_bounds_on_h_lb_that_hold_for_any_arms(seed):
    rng = np.random.default_rng(seed)
    features, theta = 10.0 ** (seed - 4) * rng.normal(size=(8, 3)), rng.normal(size=3)
    directions, norm = best_directions(features, theta), np.linalg.norm(features, axis=1).max()
    lower = (np.linalg.norm(directions, axis=1) ** 2 / (norm * directions @ theta) ** 2).max()
    assert lower <= h_lb(features, theta) <= 4 * 3 / smallest_gap(features, theta) ** 2


def test_m_star_on_unrelated_arms_waits_for_the_second_rival():
    # The border of two poor arms is out of reach once either is beaten. Under the even design
    # every difference has variance 2K, and the nearest border is that of the gaps 1 and 2.
    expected = samples_for(8 / 2**2, 4, 1.0, 0.05)
    assert m_star(np.eye(4), np.array([3.0, 2, 1, 0])) == pytest.approx(expected, rel=0.005)
    assert m_star(np.eye(2), np.array([1.0, 0])) == 0


def test_m_star_ignores_the_tiny_gap_and_the_units():
    features, theta = paper_instance()
    assert m_star(features, theta) == pytest.approx(m_star(*paper_instance(5, 0.1)), rel=0.01)
    assert m_star(features * 1e6, theta * 1e-15, sigma=1e-9) == m_star(features, theta)


def test_theorem_1_is_solved_for_its_own_n():
    features, theta = paper_instance(3, 0.1)
    bound = theorem_1_bound(features, theta, beta=0.5)
    phases = math.log10(fixed_radius(bound, 16, 0.05) / smallest_gap(features, theta))
    assert bound == pytest.approx(1.5 * 160 * n_star(features, theta) * phases, abs=1)
