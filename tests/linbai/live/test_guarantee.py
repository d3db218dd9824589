"""A quick, seeded part of `python -m benchmarks.guarantee`."""

import numpy as np
import pytest

from benchmarks.guarantee import PROMISED, summarise
from benchmarks.instances import REAL_SETS
from linbai.simulation import GaussianMeans, binomial_interval
from tests.support.live import algorithm_for, steps

MADE_UP = [case for case in PROMISED if case.name not in REAL_SETS]


@pytest.mark.parametrize("case", MADE_UP, ids=lambda case: case.name)
def test_the_error_rate_is_within_delta(case):
    summary = summarise(case, runs=30, delta=0.3)
    assert not summary.capped
    assert summary.error_rate <= 0.3


def test_earning_keeps_the_promise_too():
    (case,) = [case for case in MADE_UP if case.name == "just outside epsilon"]
    summary = summarise(case, runs=12, delta=0.3, goal="earn")
    assert not summary.capped
    assert summary.error_rate <= 0.3


def test_an_arm_that_ties_for_best_is_discarded_within_delta_however_long_the_run():
    environment = GaussianMeans([0, 0])
    algorithm = algorithm_for(None, environment, delta=0.3)
    ends = [steps(algorithm, environment, seed, max_suggestions=3000)[-1] for seed in range(100)]
    discards = np.sum([~end.standing.active for end in ends], axis=0)
    assert discards.sum() > 0, "runs that never discard an arm do not test the bound"
    # The promise is for each arm, and only the runs are independent.
    assert binomial_interval(int(discards.max()), len(ends))[1] <= 0.3
