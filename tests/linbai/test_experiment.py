import subprocess
import sys

import numpy as np
import pytest

from linbai import Binary, Bounded, Experiment, Gaussian
from linbai.algorithms import LIVE_ALGORITHMS

FEATURES = np.array([[1.0, 0], [1, 1], [1, 2], [1, 3]])
MEANS = np.array([0.1, 0.3, 0.5, 0.7])


def clicks(arms, rng):
    return (rng.random(len(arms)) < MEANS[arms]).astype(float)


def finish(experiment, rng):
    while not experiment.closed:
        arms = experiment.next_phase()
        experiment.observe(arms, clicks(arms, rng))
    return experiment


@pytest.mark.parametrize("algorithm", LIVE_ALGORITHMS)
def test_every_algorithm_names_the_best_arm(algorithm):
    experiment = Experiment(FEATURES, Gaussian(0.5), algorithm=algorithm)
    finish(experiment, np.random.default_rng(0))
    assert (experiment.winner, experiment.active.tolist()) == (3, [3])
    with pytest.raises(ValueError, match="has closed"):
        experiment.suggest()


@pytest.mark.parametrize("features", [FEATURES, FEATURES.tolist(), 4])
def test_one_at_a_time_equals_whole_phases(features):
    whole = finish(Experiment(features, Binary()), np.random.default_rng(0))
    single, rng = Experiment(features, Binary()), np.random.default_rng(0)
    while not single.closed:
        arm = single.suggest()
        single.update(arm, clicks([arm], rng)[0])
    assert (single.winner, single.samples) == (3, whole.samples)
    assert np.array_equal(single.report().evidence, whole.report().evidence)


def test_lagging_and_missing_rewards():
    experiment, rng = Experiment(4, Binary()), np.random.default_rng(0)
    waiting, received = [], 0
    while not experiment.closed:
        waiting.append(experiment.suggest())
        if len(waiting) == 60:
            batch, waiting = waiting[:25], waiting[25:]
            experiment.observe(batch, [None] * 5 + clicks(batch[5:], rng).tolist())
            received += 20
    assert (experiment.winner, experiment.samples) == (3, received)


@pytest.mark.parametrize("features", [FEATURES, 4])
def test_a_saved_experiment_resumes_identically_in_the_middle_of_a_phase(features):
    original, rng = Experiment(features, Bounded(0, 1), control=0, seed=7), np.random.default_rng(0)
    arms = [original.suggest() for _ in range(19)]
    original.observe(arms[:14], clicks(arms[:14], rng))
    copy = Experiment.restore(original.save())
    for experiment in (original, copy):
        experiment.observe(arms[14:], np.ones(5))
        finish(experiment, np.random.default_rng(1))
    assert copy.save() == original.save()


def test_a_withdrawn_arm_is_never_suggested_again():
    experiment, rng = Experiment(FEATURES, Binary()), np.random.default_rng(0)
    first = experiment.suggest()
    experiment.withdraw(3)
    experiment.update(first, 0)
    arms = experiment.next_phase()
    assert 3 not in arms
    experiment.observe(arms, clicks(arms, rng))
    assert finish(experiment, rng).winner == 2


@pytest.mark.parametrize(
    ("arms", "rewards", "cause"),
    [
        ([0, 1], [1], "one length"),
        ([0, 1], [1, 11], "from 0 to 10"),
        ([0, 1], [1, np.nan], "from 0 to 10"),
        ([0, 4], [1, 1], "from 0 to 3"),
        ([0.5], [1], "whole numbers"),
        ([0] * 9, [1] * 9, "more rewards than open suggestions"),
    ],
)
def test_bad_rewards_are_refused_and_nothing_is_recorded(arms, rewards, cause):
    experiment = Experiment(4, Bounded(0, 10))
    experiment.next_phase()
    before = experiment.save()
    with pytest.raises(ValueError, match=cause):
        experiment.observe(arms, rewards)
    assert experiment.save() == before


@pytest.mark.parametrize(
    ("features", "settings", "cause"),
    [
        (1, {}, "at least 2 arms"),
        (None, {}, "a matrix or a number"),
        ([[1, 2], [1]], {}, "equally many"),
        ([1, 2, 3], {}, "a row for each"),
        ([[1], [np.inf]], {}, "arm 1, column 0"),
        ([[0], [0]], {}, "all zero"),
        (2, {"delta": 1}, "delta"),
        (2, {"epsilon": np.nan}, "epsilon"),
        (2, {"control": 2}, "control"),
        (2, {"reward": "binary"}, "reward must be"),
        (2, {"model": "linear"}, "needs features"),
        (2, {"algorithm": "xy-static"}, "needs features"),
        (FEATURES, {"model": "deep"}, "model must be"),
        (FEATURES, {"algorithm": "ucb"}, "algorithm must be"),
        (FEATURES, {"algorithm": "even", "model": "linear"}, "only with model 'direct'"),
    ],
)
def test_bad_settings_name_their_cause(features, settings, cause):
    with pytest.raises(ValueError, match=cause):
        Experiment(features, **settings)


def test_importing_the_package_loads_no_numpy():
    check = "import linbai, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
