import numpy as np
import pytest
from scipy.optimize import minimize

from linbai.geometry import Information
from linbai.paper import (
    all_directions,
    best_directions,
    g_optimal_design,
    greedy_g_optimal,
    greedy_oracle,
    greedy_xy,
    oracle_design,
    paper_instance,
    xy_design,
)
from linbai.rounding import apportion
from linbai.solver import solve_design


def random_instance(seed, arms=9, dimension=4):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(arms, dimension)), rng.normal(size=dimension)


def scaled_directions(features, theta):
    directions = best_directions(features, theta)
    return directions / (directions @ theta)[:, None]


def value(features, directions, weights):
    return Information.of(features, weights).variances(directions).max()


def slsqp_value(features, directions):
    """The same programme in epigraph form, solved by scipy with no code of ours."""
    count = len(features)

    def variances(weights):
        inverse = np.linalg.inv(features.T @ (weights[:, None] * features))
        return np.einsum("ij,jk,ik->i", directions, inverse, directions)

    even = np.full(count, 1 / count)
    unit = variances(even).max()
    result = minimize(
        lambda z: z[-1],
        np.append(even, 1.0),
        method="SLSQP",
        bounds=[(1e-7, 1)] * count + [(0, None)],
        constraints=[
            {"type": "eq", "fun": lambda z: z[:-1].sum() - 1},
            {"type": "ineq", "fun": lambda z: z[-1] - variances(z[:-1]) / unit},
        ],
        options={"maxiter": 500, "ftol": 1e-10},
    )
    return variances(result.x[:-1] / result.x[:-1].sum()).max()


@pytest.mark.parametrize(("arms", "dimension"), [(3, 2), (20, 5), (100, 20)])
def test_the_g_optimal_value_is_the_dimension(arms, dimension):
    features, _ = random_instance(arms, arms, dimension)
    for design in (g_optimal_design(features), solve_design(features, features)):
        assert design.lower_bound <= dimension * (1 + 1e-9)
        assert dimension <= design.value <= dimension * 1.001
        assert value(features, features, design.weights) == pytest.approx(design.value)


def test_collinear_and_badly_scaled_columns_count_by_rank():
    features, _ = random_instance(0)
    padded = np.column_stack([features * [1e9, 1, 1e-9, 1], features.sum(axis=1), np.zeros(9)])
    assert g_optimal_design(padded).value == pytest.approx(4, rel=1e-3)
    assert xy_design(padded).value == pytest.approx(xy_design(features).value, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_an_independent_solver_lands_within_the_certificate(seed):
    features, theta = random_instance(seed)
    for design, directions in [
        (xy_design(features), all_directions(features)),
        (oracle_design(features, theta), scaled_directions(features, theta)),
    ]:
        other = slsqp_value(features, directions)
        assert design.gap <= 1e-3
        assert design.lower_bound <= other <= design.value * 1.001
        assert value(features, directions, design.weights) == pytest.approx(design.value)


def test_many_arms_give_the_same_xy_design_without_listing_every_pair():
    features, _ = random_instance(0, arms=60, dimension=5)
    design, directions = xy_design(features), all_directions(features)
    whole = solve_design(features, directions)
    assert value(features, directions, design.weights) == pytest.approx(design.value)
    assert design.lower_bound <= whole.value
    assert design.value == pytest.approx(whole.value, rel=2e-3)


def test_the_designs_of_the_papers_table():
    features, theta = paper_instance()
    for static in (xy_design(features), g_optimal_design(features)):
        assert static.weights == pytest.approx([0.2] * 5 + [0], abs=1e-3)
    close_pair = np.array([True, False, False, False, False, True])
    for focused in (oracle_design(features, theta), xy_design(features, close_pair)):
        assert focused.weights == pytest.approx([0.005, 0.995, 0, 0, 0, 0], abs=2e-4)


@pytest.mark.parametrize(
    "instance",
    [paper_instance(5, 0.1), (np.eye(4), np.array([1, 0.5, 0.5, 0])), random_instance(7)],
)
def test_greedy_steps_and_rounding_both_approach_the_optimum(instance):
    (features, theta), pulls = instance, 1500
    for greedy, design, directions in [
        (greedy_g_optimal(features, pulls), g_optimal_design(features), features),
        (greedy_xy(features, pulls), xy_design(features), all_directions(features)),
        (
            greedy_oracle(features, theta, pulls),
            oracle_design(features, theta),
            scaled_directions(features, theta),
        ),
    ]:
        # Greedy steps start from A = I, which counts as one pull along each axis.
        rows = np.vstack([features, np.eye(features.shape[1])])
        for counts in (greedy, apportion(design.weights, pulls)):
            assert counts.sum() == pulls
            weights = np.append(counts, np.ones(features.shape[1]))
            assert pulls * value(rows, directions, weights) <= 1.02 * design.value


def test_greedy_xy_does_not_stall_on_a_canonical_basis():
    assert greedy_xy(np.eye(5), 50).tolist() == [10] * 5
