import numpy as np
import pytest

from linbai.paper import FullyAdaptive, build_paper_algorithm, n_star, paper_instance
from linbai.problem import Problem
from linbai.rewards import Gaussian
from linbai.simulation import GaussianMeans, Traffic, run, simulate


def problem(features, name, sigma=1.0, **settings):
    return Problem(
        arm_count=len(features),
        features=features,
        reward=Gaussian(sigma),
        algorithm=name,
        **settings,
    )


@pytest.mark.parametrize("missing", [0.0, 0.5])
def test_the_oracle_takes_n_star_rewards_in_the_papers_shares(missing):
    features, theta = paper_instance()
    oracle = build_paper_algorithm(problem(features, "xy-oracle"), theta)
    result = run(oracle, GaussianMeans(features @ theta), traffic=Traffic(missing=missing))
    assert result.winner == 0
    assert result.rewards == pytest.approx(n_star(features, theta), rel=0.3 if missing else 1e-4)
    assert result.pulls[:2] / result.suggestions == pytest.approx([0.005, 0.995], abs=2e-4)


def test_the_oracle_names_what_the_rewards_say_and_not_what_it_knows():
    features, theta = paper_instance()
    oracle = build_paper_algorithm(problem(features, "xy-oracle"), theta)
    assert run(oracle, GaussianMeans(features[:, 2])).winner == 2


def test_batches_cost_fully_adaptive_about_the_same_as_single_pulls():
    features, theta = paper_instance(3, 0.3)
    settings, truth = problem(features, "fully-adaptive", 0.7), GaussianMeans(features @ theta, 0.7)
    single = simulate(FullyAdaptive(settings, theta_norm=2.0), truth, runs=4)
    batched = simulate(build_paper_algorithm(settings, theta), truth, runs=12)
    assert all(each.phases == each.rewards for each in single.runs)
    assert single.errors == batched.errors == 0
    assert batched.rewards.mean == pytest.approx(single.rewards.mean, rel=0.25)
    assert np.argmax(single.pulls) == np.argmax(batched.pulls) == 1


def test_only_fully_adaptive_pays_for_more_dimensions():
    def cost(name, dimension):
        features, theta = paper_instance(dimension, 0.03)
        algorithm = build_paper_algorithm(problem(features, name), theta)
        return run(algorithm, GaussianMeans(features @ theta)).rewards

    assert cost("xy-oracle", 10) < 1.15 * cost("xy-oracle", 2)
    assert cost("fully-adaptive", 10) > 2.5 * cost("fully-adaptive", 2)


@pytest.mark.parametrize(
    ("name", "theta", "settings", "message"),
    [
        ("xy-oracle", None, {}, "only in simulation"),
        ("fully-adaptive", None, {}, "only in simulation"),
        ("xy-oracle", np.ones(2), {}, "tie for best"),
        ("xy-oracle", np.arange(2.0), {"epsilon": 0.1}, "epsilon must be 0"),
        ("even", None, {}, "the paper's algorithms are"),
    ],
)
def test_what_cannot_run_is_refused(name, theta, settings, message):
    with pytest.raises(ValueError, match=message):
        build_paper_algorithm(problem(np.eye(2), name, **settings), theta)
