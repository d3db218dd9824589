import numpy as np
import pytest

from linbai.geometry import Information
from linbai.paper import (
    all_directions,
    best_arm,
    best_directions,
    gaps,
    in_cone,
    paper_instance,
    smallest_gap,
)
from linbai.paper.directions import pair_variances


def test_the_papers_instance_has_one_tiny_gap():
    features, theta = paper_instance(3, 0.01)
    assert best_arm(features, theta) == 0
    assert gaps(features, theta) == pytest.approx([0, 2, 2, 1e-4], rel=1e-4)
    assert smallest_gap(features, theta) == pytest.approx(2 - 2 * np.cos(0.01))
    with pytest.raises(ValueError, match="at least 2"):
        paper_instance(1)


def test_direction_sets_leave_out_twins():
    features, theta = np.array([[1.0, 0], [0, 1], [1, 0]]), np.array([1.0, 0])
    assert all_directions(features).tolist() == [[1, -1], [-1, 1]]
    assert best_directions(features, theta).tolist() == [[1, -1]]
    assert smallest_gap(features, theta) == 1


def test_a_tie_for_best_has_no_smallest_gap():
    with pytest.raises(ValueError, match="tie"):
        smallest_gap(np.eye(3), np.array([0.1 + 0.2, 0.3, 0]))


def test_a_parameter_lies_in_the_cone_of_its_best_arm_alone():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(7, 3))
    for theta in rng.normal(size=(30, 3)):
        inside = [arm for arm in range(7) if in_cone(features, arm, theta)]
        assert inside == [np.argmax(features @ theta)]


@pytest.mark.parametrize("counts", [[3, 1, 4, 1, 5, 9], [2, 3, 0, 0, 0, 0], [0] * 6])
def test_pair_variances_match_those_of_the_listed_directions(counts):
    features = np.random.default_rng(1).normal(size=(6, 3))
    features[5] = features[4]
    information = Information.of(features, np.array(counts))
    listed = information.variances((features[:, None] - features).reshape(36, 3))
    assert pair_variances(features, information).ravel() == pytest.approx(listed)
