import numpy as np
from scipy.optimize import linprog

from linbai.geometry import Information
from linbai.paper import (
    Comparison,
    ConfidenceSet,
    LeastSquares,
    best_arm,
    cone,
    empirical_winner,
    fixed_radius,
    n_star,
    oracle_design,
    oracle_stops,
    paper_instance,
)
from linbai.rounding import apportion


def noiseless_fit(features, theta, counts):
    counts = np.array(counts)
    return LeastSquares.of(features, counts, counts * (features @ theta))


def test_the_set_lies_in_the_cone_exactly_when_a_linear_programme_says_so():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(25):
        features, theta = rng.normal(size=(5, 3)), rng.normal(size=3)
        faces = cone(features, best_arm(features, theta))
        information = Information.of(features, rng.integers(1, 50, size=5))
        region = ConfidenceSet.around(theta, faces, information, radius=3.0)
        lowest = [
            linprog(face, -faces, region.widths - faces @ theta, bounds=(None, None))
            for face in faces
        ]
        assert region.keeps_signs() == all(each.fun >= 0 for each in lowest)
        assert region.contains(0.999 * lowest[0].x + 0.001 * theta)
        assert not region.contains(1.001 * lowest[0].x - 0.001 * theta)
        verdicts.add(region.keeps_signs())
    assert verdicts == {True, False}


def test_the_oracle_stops_at_n_star():
    features, theta = paper_instance(5, 0.1)
    weights, needed = oracle_design(features, theta).weights, n_star(features, theta)
    assert oracle_stops(features, theta, apportion(weights, int(1.02 * needed)), 0.05)
    assert not oracle_stops(features, theta, apportion(weights, int(0.99 * needed)), 0.05)


def test_the_empirical_rule_stops_once_the_lead_reaches_the_width():
    counts = [500, 500]
    width = fixed_radius(1000, 4, 0.05) * np.sqrt(2 / 500)
    for lead, winner in [(1.001 * width, 1), (0.999 * width, None)]:
        fit = noiseless_fit(np.eye(2), np.array([0, lead]), counts)
        assert empirical_winner(np.eye(2), fit, 0.05) == winner


def test_an_arm_that_was_never_observed_is_neither_beaten_nor_a_winner():
    fit = noiseless_fit(np.eye(3), np.array([5.0, 0, 9]), [10**6, 10**6, 0])
    assert Comparison.of(np.eye(3), fit, 10.0).dominated().tolist() == [False, True, False]
    assert empirical_winner(np.eye(3), fit, 0.05) is None


def test_an_arm_never_dominates_its_twin():
    features = np.array([[0.1, 0.7], [0.3, 0.2], [0.1, 0.7]])
    comparison = Comparison.of(features, noiseless_fit(features, np.ones(2), [10**6] * 3), 10.0)
    assert comparison.dominated().tolist() == [False, True, False]
    assert comparison.certified().tolist() == [True, False, True]
    assert comparison.certified(epsilon=0.4).all()
