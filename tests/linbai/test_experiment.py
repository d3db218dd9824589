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


@pytest.mark.filterwarnings("error")
def test_rewards_that_name_their_phase_do_not_favour_the_quick_arm():
    experiment, rng = Experiment(2, Binary(), delta=0.01), np.random.default_rng(0)
    slow = []
    while not experiment.closed:
        arms, phase = experiment.next_phase(), experiment.phase
        clicked = arms[rng.random(len(arms)) < np.array([0.2, 0.4])[arms]]
        experiment.observe(clicked[clicked == 0], np.ones(np.sum(clicked == 0)), phase)
        slow.append((clicked[clicked == 1], phase))
        if len(slow) > 8:
            arms, phase = slow.pop(0)
            experiment.observe(arms, np.ones(len(arms)), phase)
            experiment.expire(phase, reward=0)
    assert experiment.winner == 1


def test_a_reward_that_could_belong_to_several_phases_warns():
    experiment = Experiment(2, Binary())
    experiment.next_phase(), experiment.next_phase()
    with pytest.warns(UserWarning, match="Pass phase="):
        experiment.update(0, 1)
    with pytest.raises(ValueError, match="in phase 3"):
        experiment.update(0, 1, phase=3)


def test_an_unanswered_suggestion_is_reported_and_can_be_expired():
    experiment, rng = Experiment(4, Binary()), np.random.default_rng(0)
    experiment.suggest()
    for _ in range(30):
        arms = experiment.next_phase()
        experiment.observe(arms, clicks(arms, rng), experiment.phase)
    assert (experiment.pending, experiment.leader) == (1, None)
    assert experiment.report().notices[0].code == "waiting_on_rewards"
    with pytest.warns(UserWarning, match="Phase 1 still waits for 1 "):
        experiment.suggest()
    experiment.expire()
    assert (experiment.pending, experiment.leader) == (0, 3)


@pytest.mark.parametrize("rewards", [[1, None], np.ma.array([1, 7], mask=[0, 1])])
def test_none_and_masked_rewards_are_left_out(rewards):
    experiment = Experiment(2, Binary())
    size = len(experiment.next_phase())
    experiment.observe([0, 1], rewards)
    assert (experiment.samples, experiment.pending) == (1, size - 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["auto", "linear"])
def test_rewards_only_from_an_arm_of_zero_features(model):
    experiment = Experiment([[0.0], [1.0]], model=model)
    for _ in range(3):
        arms = experiment.next_phase()
        experiment.observe(arms, [None if arm else 0.5 for arm in arms])
    assert 1 in experiment.next_phase()


def test_withdraw_needs_a_whole_number():
    with pytest.raises(ValueError, match="arm must be a whole number"):
        Experiment(3).withdraw(1.0)


@pytest.mark.parametrize("features", [FEATURES, 4])
def test_a_saved_experiment_resumes_identically_in_the_middle_of_a_phase(features):
    original, rng = Experiment(features, Bounded(0, 1), control=0, seed=7), np.random.default_rng(0)
    arms = [original.suggest() for _ in range(19)]
    original.observe(arms[:14], clicks(arms[:14], rng), phase=1)
    copy = Experiment.restore(original.save())
    for experiment in (original, copy):
        experiment.expire(reward=1)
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
        (2, {"control": 1.7}, "control must be a whole number"),
        (2, {"seed": None}, "seed must be a whole number"),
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
