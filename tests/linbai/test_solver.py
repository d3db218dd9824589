import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from linbai.geometry import Information, Span
from linbai.solver import solve_design

RANDOM = settings(max_examples=10, deadline=None, derandomize=True)
SEEDS = st.integers(0, 2**32 - 1)


@RANDOM
@given(seed=SEEDS, iterations=st.sampled_from([1, 5, 5000]))
def test_the_certificate_brackets_the_g_optimal_value_d(seed, iterations):
    points = np.random.default_rng(seed).normal(size=(15, 4))
    solution = solve_design(points, points, max_iterations=iterations)
    assert solution.lower_bound - 1e-9 <= 4 <= solution.value + 1e-9
    assert Information.of(points, solution.weights).variances(points).max() == pytest.approx(
        solution.value
    )
    assert iterations < 5000 or solution.gap <= 1e-3


@RANDOM
@given(seed=SEEDS)
def test_one_direction_agrees_with_elfvings_linear_programme(seed):
    points = np.random.default_rng(seed).normal(size=(12, 4))
    direction = points[0] - points[1]
    elfving = linprog(np.ones(24), A_eq=np.vstack([points, -points]).T, b_eq=direction).fun ** 2
    assert solve_design(points, direction[None]).value == pytest.approx(elfving, rel=2e-3)


@RANDOM
@given(seed=SEEDS)
def test_reordering_and_a_change_of_features_leave_the_value(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(10, 3))
    directions, change = points[0] - points[1:], rng.normal(size=(3, 5))
    changed = solve_design(rng.permutation(points) @ change, rng.permutation(directions) @ change)
    assert changed.value == pytest.approx(solve_design(points, directions).value, rel=2e-3)


def test_a_direction_outside_the_span_has_infinite_variance_and_no_design():
    variances = Information.of(np.eye(3), np.array([4.0, 1, 0])).variances(
        np.array([[1.0, -1, 0], [1, 0, 1e-6]])
    )
    assert variances.tolist() == [pytest.approx(1.25), np.inf]
    with pytest.raises(ValueError, match="outside the span"):
        solve_design(np.eye(3)[:2], np.eye(3))


def test_the_span_finds_rank_twins_and_the_intercept():
    features = np.array([[1.0, 0, 0, 5e6], [0, 1, 0, 1e6], [1, -0.0, 0, 5e6], [0, 1, 0, 2e6]])
    span = Span.of(features)
    assert (span.rank, span.twin_group.tolist(), span.has_intercept) == (3, [0, 1, 0, 3], True)
    assert features @ span.transform == pytest.approx(span.points)
    assert not Span.of(features[:, 3:]).has_intercept
