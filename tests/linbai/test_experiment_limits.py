"""`Experiment` with a budget, a minimum, and rewards that are still to come."""

import numpy as np
import pytest

from linbai import Binary, Bounded, Experiment
from linbai.errors import InputError


def play(experiment, rates, seed=0):
    rng = np.random.default_rng(seed)
    while not experiment.closed:
        arms = experiment.next_phase()
        experiment.observe(arms, rng.random(len(arms)) < np.take(rates, arms))


def clicks_only(experiment, rates, visitors, rng):
    """Serve visitors and report their clicks. Silence stays open. Returns the arms served."""
    served = []
    while len(served) < visitors:
        arms = experiment.next_phase()
        clicked = arms[rng.random(len(arms)) < np.take(rates, arms)]
        experiment.observe(clicked, np.ones(len(clicked)), experiment.phase)
        served.extend(arms)
    return np.array(served)


def test_a_budget_ends_with_a_recommendation_and_a_larger_one_goes_on():
    experiment = Experiment(3, Binary(), budget=300)
    assert experiment.recommendation() is None
    play(experiment, [0.1, 0.2, 0.24])
    assert (experiment.closed_reason, experiment.winner, experiment.samples) == (
        "budget",
        None,
        300,
    )
    assert 0 < experiment.recommendation().expected_shortfall < 0.04
    assert experiment.outlook().chance_of_closing == 0
    with pytest.raises(InputError, match="the suggestions so far"):
        experiment.budget = 299
    evidence = experiment.report().evidence
    experiment.budget = 10**6
    np.testing.assert_array_equal(experiment.report().evidence, evidence)
    assert experiment.outlook().chance_of_closing > 0.8
    play(experiment, [0.1, 0.2, 0.24])
    assert experiment.winner == experiment.recommendation().arm == 2


def test_a_spent_budget_waits_for_its_last_rewards():
    experiment = Experiment(2, Binary(), budget=5, missing="zero")
    assert len(experiment.next_phase()) == 5
    assert experiment.spent
    with pytest.raises(ValueError, match="5 suggestions still need an answer"):
        experiment.suggest()
    experiment.expire()
    assert (experiment.closed_reason, experiment.samples) == ("budget", 5)


def test_a_phase_that_someone_cuts_short_can_only_lower_the_evidence():
    experiment = Experiment(2, Binary())
    for turn in range(16 + 12):
        arm = experiment.suggest()
        experiment.update(arm, arm if turn >= 16 else turn % 2)
    experiment.budget = 28
    assert experiment.closed
    worse, better = experiment.report().evidence
    assert better < worse == 1


@pytest.mark.parametrize("version", [1, 2])
def test_pending_suggestions_count_as_zero_in_figures_but_not_in_evidence(version):
    experiment = Experiment(2, Binary(), missing="zero", method_version=version)
    clicks_only(experiment, [0.1, 0.3], 2000, np.random.default_rng(0))
    report, advice = experiment.report(), experiment.recommendation()
    np.testing.assert_allclose(report.observed_mean, [0.1, 0.3], atol=0.05)
    assert report.provisional
    assert report.evidence.tolist() == [1, 1]
    assert (advice.arm, advice.provisional, advice.shortfall_bound) == (1, True, 1)


def test_once_the_open_phases_look_like_enough_the_leader_gets_nine_in_ten():
    experiment = Experiment(3, Binary(), missing="zero")
    served = clicks_only(experiment, [0.1, 0.1, 0.3], 3000, np.random.default_rng(0))
    assert np.mean(served[-1500:] == 2) >= 0.9
    experiment.expire()
    assert experiment.winner == 2


def test_open_phases_that_contradict_the_winner_hold_the_close_and_warn():
    experiment, rng = Experiment(2, Binary(), missing="zero"), np.random.default_rng(0)
    clicks_only(experiment, [0.1, 0.4], 600, rng)
    early = experiment.phase
    clicks_only(experiment, [0.4, 0.1], 3000, rng)
    experiment.expire(early)
    assert (experiment.closed, experiment.held_by) == (False, "open_phases")
    assert "effect_changed" in [notice.code for notice in experiment.report().notices]
    assert experiment.recommendation().arm == 0
    experiment.expire()
    assert experiment.winner != 1


def test_a_saved_experiment_keeps_its_goal_budget_and_minimum():
    settings = {"goal": "earn", "budget": 900, "min_suggestions": 700, "missing": "zero"}
    experiment = Experiment(3, Binary(), control=0, control_share=0.2, **settings)
    clicks_only(experiment, [0.05, 0.1, 0.6], 200, np.random.default_rng(0))
    both = experiment, Experiment.restore(experiment.save())
    for each in both:
        each.expire()
        play(each, [0.05, 0.1, 0.6])
    assert 700 <= experiment.samples == both[1].samples <= 900
    np.testing.assert_array_equal(*(each.report().evidence for each in both))


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"goal": "win"}, "goal"),
        ({"goal": "earn", "algorithm": "even"}, "goal"),
        ({"goal": "earn", "method_version": 1}, "goal"),
        ({"budget": 0}, "budget"),
        ({"budget": 5, "min_suggestions": 6}, "budget"),
        ({"missing": "none"}, "missing"),
        ({"missing": "zero", "reward": Bounded(1, 5)}, "missing"),
        ({"control_share": 0.2}, "control_share"),
        ({"control_share": 1, "control": 0}, "control_share"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(settings, field):
    with pytest.raises(InputError) as refusal:
        Experiment(2, **settings)
    assert refusal.value.field == field
