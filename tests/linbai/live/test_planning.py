import tracemalloc

import numpy as np
import pytest

from benchmarks import instances
from linbai.simulation import ClickRates, GaussianMeans, Traffic, run, simulate
from tests.support.data import shared_data
from tests.support.live import algorithm_for


def test_a_poor_arm_gets_the_traffic_when_it_separates_the_best_two():
    paper = instances.paper(5, 0.01)
    pulls = simulate(paper.algorithm(model="linear"), paper.environment, runs=5).pulls
    assert pulls[1] / pulls.sum() > 0.95


def test_the_even_split_serves_discarded_arms_and_the_default_does_not():
    environment = GaussianMeans([-3, -3, -0.1, 0])
    even = run(algorithm_for(None, environment, algorithm="even"), environment).pulls
    adaptive = run(algorithm_for(None, environment), environment).pulls
    assert even.min() > 0.8 * even.max()
    assert adaptive[:2].sum() < 0.1 * adaptive.sum()


def test_version_1_sees_every_arm_five_times_before_it_trusts_the_features():
    features = np.column_stack([np.ones(40), np.arange(40)])
    environment = GaussianMeans(3.0 * np.arange(40))
    result = run(algorithm_for(features, environment, method_version=1), environment)
    assert (result.winner, result.model_in_use) == (39, "linear")
    assert result.pulls.min() >= 5


@pytest.mark.parametrize("missing", [0, 0.97])
def test_auto_finds_one_odd_arm_that_linear_misses(missing):
    features = instances.factorial(3, 3, 4)
    means = features @ [0, 0.1, 0.2, 0, 0.1, 0.2, 0, 0.1, 0.2, 0.3]
    means[13] = 1.0
    environment = GaussianMeans(means)
    auto, traffic = algorithm_for(features, environment), Traffic(missing=missing)
    assert simulate(auto, environment, runs=10, traffic=traffic).errors <= 1
    trusting = algorithm_for(features, environment, model="linear")
    assert simulate(trusting, environment, runs=20).error_interval[0] > 0.3


def test_an_arm_that_never_responds_does_not_hold_up_the_audit():
    features = np.column_stack([np.ones(6), np.arange(6)])
    environment, silent = GaussianMeans(np.arange(6)), Traffic(missing=[1 - 1e-12, 0, 0, 0, 0, 0])
    algorithm = algorithm_for(features, environment)
    assert run(algorithm, environment, traffic=silent, max_suggestions=2000).winner == 5


def test_direct_comparison_of_many_arms_builds_no_square_matrix():
    environment = ClickRates(np.linspace(0.1, 0.5, 10_000))
    tracemalloc.start()
    run(algorithm_for(None, environment), environment, max_suggestions=40_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize(
    ("name", "most"),
    [("movies", 4000), ("movies-latent", 1700), ("headlines", 55_000), ("cars", 42_000)],
)
def test_the_real_sets_close_on_the_best_arm_within_their_targets(name, most):
    shared_data(name)
    real = instances.real(name)
    summary = simulate(real.algorithm(), real.environment, runs=5)
    assert summary.errors == 0
    assert summary.rewards.mean < most
