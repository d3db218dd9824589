"""The best m, and slates."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from benchmarks.stepping import Stepped
from linbai import Binary, Experiment
from linbai.errors import InputError
from linbai.simulation import ClickRates, GaussianMeans, Traffic, run
from linbai.situation import Situation
from linbai.slates import Place, compose
from tests.support.live import LINE, algorithm_for

CLEAR = GaussianMeans([0, 2, 0.2, 1.5, 1])


@pytest.mark.parametrize(
    "settings",
    [{}, {"algorithm": "even"}, {"goal": "earn"}, {"missing": "drop"}, {"control": 0}],
)
def test_the_best_three_are_named_although_the_features_mislead(settings):
    found = run(algorithm_for(LINE, CLEAR, top=3, **settings), CLEAR, traffic=Traffic(delay=30))
    assert set(found.winners) == set(found.recommendation.arms) == {1, 3, 4}
    assert (found.closed_reason, found.model_in_use) == ("single_survivor", "direct")
    assert found.winner == found.winners[0]
    assert found.recommendation.shortfall_bound is None


def test_wrong_sets_stay_under_delta_just_outside_epsilon():
    ties = GaussianMeans([0, 0, 0, 0.401, 0.401])
    problem = {"top": 2, "delta": 0.4, "epsilon": 0.4}
    runs = [run(algorithm_for(None, ties, **problem), ties, seed) for seed in range(40)]
    assert all(each.wrong == (set(each.winners) != {3, 4}) for each in runs)
    assert all(len(each.winners) == 2 for each in runs)
    assert sum(each.wrong for each in runs) <= 0.4 * 40


def test_a_tie_at_the_cut_needs_epsilon_and_a_tie_above_it_does_not():
    at_cut, above = GaussianMeans([1, 0.5, 0.5]), GaussianMeans([1, 1, 0])
    assert not run(algorithm_for(None, at_cut, top=2), at_cut, max_suggestions=5000).winners
    assert 0 in run(algorithm_for(None, at_cut, top=2, epsilon=0.3), at_cut).winners
    assert set(run(algorithm_for(None, above, top=2), above).winners) == {0, 1}


def test_a_discard_needs_top_over_delta_and_any_suspect_holds_the_close():
    play = Stepped(algorithm_for(None, CLEAR, top=3), CLEAR, 0).finish()
    report, last = play.algorithm.report(play.state), play.standing.winners[-1]
    assert report.threshold == pytest.approx(60)
    assert play.state.log_threshold(play.algorithm.setting) == pytest.approx(np.log(60))
    held = play.algorithm.standing(play.state, Situation(suspects=frozenset({last})))
    assert (held.held_by, held.winners) == ("guardrail", ())


def test_withdrawing_any_leader_restarts_and_any_winner_voids_the_result():
    play = Stepped(algorithm_for(None, CLEAR, top=2), CLEAR, 0).finish()
    concluded = play.algorithm.conclude(play.state)
    voided = play.algorithm.standing(play.algorithm.withdraw(concluded, 3, play.next_phase))
    assert (voided.closed_reason, voided.winners) == ("withdrawn", ())
    play.withdraw(3)
    assert play.standing.error_bound == 0.1
    assert set(play.finish().standing.winners) == {1, 4}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"top": 5}, "from 1 to 4"),
        ({"top": 0}, "from 1 to 4"),
        ({"top": 2, "model": "linear"}, "'auto' or 'direct'"),
        ({"top": 2, "algorithm": "xy-static"}, "needs the algorithm"),
        ({"top": 2, "method_version": 1}, "version 2"),
    ],
)
def test_a_top_that_cannot_work_is_refused(settings, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        Experiment(LINE, **settings)
    assert refusal.value.field == "top"


def test_a_repeated_or_excluded_slot_is_dropped_and_the_best_allowed_arms_fill_up():
    places = compose([3, 3, 1, 0], 4, [1, 3, 4, 2, 5], {1}, Random(0))
    assert sorted(places) == [Place(0, 3), Place(2, None), Place(3, 0), Place(4, None)]
    assert compose([0], 3, [0, 1], {1}, Random(0)) == [Place(0, 0)]


def test_counted_places_and_fillers_take_every_position_alike():
    rng = Random(0)
    first = Counter(compose([7], 3, [1, 2], (), rng)[0].arm for _ in range(900))
    assert all(250 < first[arm] < 350 for arm in (7, 1, 2))


def test_an_arm_hidden_from_many_still_wins_through_slates():
    rates, rng = ClickRates([0.1, 0.8, 0.15, 0.6]).means, np.random.default_rng(0)
    experiment = Experiment(4, Binary(), top=2, missing="zero")
    while not experiment.closed:
        hidden = [1] * (rng.random() < 0.4)
        places = experiment.slate(2, exclude=hidden)
        assert len({place.arm for place in places} - set(hidden)) == 2
        counted = np.array([place.arm for place in places if place.counted], dtype=int)
        experiment.observe(counted, rng.random(len(counted)) < rates[counted])
    assert experiment.winners == Experiment.restore(experiment.save()).winners == [1, 3]
    after = {tuple(experiment.slate(2)) for _ in range(20)}
    assert after == {(Place(1, None), Place(3, None)), (Place(3, None), Place(1, None))}


def test_the_papers_algorithms_fill_a_slate_too():
    assert len(Experiment(LINE, algorithm="xy-static").slate(4)) == 4
