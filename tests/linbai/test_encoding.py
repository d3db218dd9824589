import json
from dataclasses import asdict

import numpy as np
import pytest

from linbai import Experiment
from linbai.encoding import encode
from linbai.errors import InputError


def test_lists_are_used_as_given():
    encoded = encode([[1, 0], [0.5, 1e6]])
    assert encoded.matrix.tolist() == [[1, 0], [0.5, 1e6]]
    assert [column.kind for column in encoded.columns] == ["vector", "vector"]


def test_objects_get_an_intercept_standard_numbers_categories_and_tags():
    encoded = encode(
        [
            {"year": 1990, "studio": "Fox", "genres": ["Drama", "Crime", "Drama"]},
            {"genres": [], "studio": "A24", "year": 2010},
        ]
    )
    assert [column.label for column in encoded.columns] == [
        "intercept",
        "year",
        "studio=A24",
        "studio=Fox",
        "genres=Crime",
        "genres=Drama",
    ]
    assert encoded.matrix.tolist() == [[1, -1, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0]]
    assert (encoded.columns[1].mean, encoded.columns[1].scale) == (2000, 10)


@pytest.mark.parametrize("features", [[None, None], [{}, None], [[], []], [{"a": None}, {}]])
def test_no_features_is_no_matrix(features):
    assert encode(features).matrix is None


def test_arms_that_lack_a_value_are_not_taken_for_average_ones():
    encoded = encode([{"price": 1}, {"price": 2}, {"price": 3}, {"price": None}, None])
    assert encoded.columns[-1].label == "price missing"
    assert encoded.matrix[:, 1:].tolist()[1] == [0, 0]
    assert encoded.matrix[:, 1:].tolist()[3:] == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    "pair", [(-1.7e308, 1.7e308), (1e308, 1.7e308), (0.0, 5e-324), (1e15, 1e15 + 2)]
)
def test_extreme_numbers_standardise_like_any_others(pair):
    encoded = encode([{"x": value} for value in pair])
    np.testing.assert_allclose(encoded.matrix[:, 1], [-1, 1])
    json.dumps([asdict(column) for column in encoded.columns], allow_nan=False)
    assert encoded.columns[1].scale > 0


def test_a_constant_is_a_zero_column_and_not_rounding_noise():
    assert not encode([{"x": 0.1}] * 3).matrix[:, 1].any()


@pytest.mark.parametrize(
    ("features", "field"),
    [
        ([{"year": 1}, {"year": "old"}], "arms.1.features.year"),
        ([{"year": 1}, {"year": True}], "arms.1.features.year"),
        ([{"year": float("nan")}, {"year": 1}], "arms.0.features.year"),
        ([{"year": 1}, {"year": 10**400}], "arms.1.features.year"),
        ([{"tags": ["a"]}, {"tags": [1]}], "arms.1.features.tags"),
        ([[1, 2], [1]], "arms.1.features"),
        ([None, [1]], "arms.0.features"),
        ([[1], {"a": 1}], "arms.1.features"),
        ([[1, 2], [1, 1e200]], "arms.1.features.1"),
        ([[0.0] * 1025] * 2, "arms.0.features"),
        ([[0.0] * 101] * 10_000, "arms.0.features"),
        ([{"sku": str(arm)} for arm in range(1001)], "arms.0.features.sku"),
        ([None] * 10_001, "arms"),
    ],
)
def test_bad_features_name_their_field(features, field):
    with pytest.raises(InputError) as raised:
        encode(features)
    assert raised.value.field == field


def test_the_limits_themselves_are_allowed():
    assert encode([[1.0] * 1024] * 2).matrix.shape == (2, 1024)
    assert encode([[1.0] * 100] * 10_000).matrix.shape == (10_000, 100)


def test_an_experiment_takes_objects_as_the_api_does():
    features = [{"price": np.int64(9), "new": np.True_}, {"price": 12, "new": False}, None]
    experiment = Experiment(features)
    assert experiment.problem.features.tolist() == encode(features).matrix.tolist()
    assert Experiment.restore(experiment.save()).problem.features.shape == (3, 6)
    assert Experiment([{}, {}]).problem.features is None
    with pytest.raises(ValueError, match="is a string for arm 1, but a number for arm 0"):
        Experiment([{"price": 9}, {"price": "low"}])
