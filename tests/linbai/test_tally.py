import numpy as np
import pytest

from linbai.rewards import Binary, Bounded, Gaussian
from linbai.tally import Tally


def test_rows_are_sorted_and_add_up():
    tally = Tally.of([2, 0, 2, 2], [1, 0, 0, 1], Binary())
    assert (tally.arm.tolist(), tally.bin.tolist()) == ([0, 2, 2], [0, 0, 1])
    assert (tally.counts(4).tolist(), tally.totals(4).tolist()) == ([1, 0, 3, 0], [0, 0, 2, 0])
    assert Tally.of([], [], Binary()).counts(2).tolist() == [0, 0]


def test_scatter_keeps_its_digits_near_a_billion():
    assert Tally.of([0, 0, 0], 1e9 + np.array([-1, 0, 1]), Gaussian()).scatter.tolist() == [2]


def test_bins_are_a_stored_format():
    assert Bounded(0, 10).bins(np.arange(11.0)).tolist() == [
        0,
        11,
        14,
        17,
        20,
        23,
        27,
        30,
        33,
        36,
        39,
    ]
    assert Bounded(1, 5).bins(np.arange(1.0, 6)).tolist() == [0, 15, 23, 31, 39]
    assert Bounded(0, 1000).bins(np.array([0, 1e-9, 1, 10])).tolist() == [0, 1, 4, 7]


def test_a_value_lies_within_the_edges_of_its_bin():
    reward, values = Bounded(-2, 7), np.linspace(-2, 7, 10_001)
    lower, upper = reward.edges(reward.bins(values))
    assert ((lower - 1e-12 <= values) & (values <= upper + 1e-12)).all()


@pytest.mark.parametrize(
    ("reward", "value"), [(Binary(), 0.5), (Bounded(0, 1), -0.1), (Gaussian(), np.inf)]
)
def test_an_impossible_reward_is_refused(reward, value):
    with pytest.raises(ValueError, match="reward must be"):
        Tally.of([0], [value], reward)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(Gaussian, [0]), (Gaussian, [np.nan]), (Bounded, [1, 1]), (Bounded, [0, np.inf])],
)
def test_an_impossible_reward_model_is_refused(kind, arguments):
    with pytest.raises(ValueError, match="must be"):
        kind(*arguments)
