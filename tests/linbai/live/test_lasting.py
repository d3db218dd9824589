"""Phases in flight, and effects that fade: quick parts of `benchmarks.windows` and `lasting`."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import lasting, windows
from benchmarks.cases import Case, fixed
from linbai.simulation import ClickRates, Traffic
from tests.support.live import algorithm_for, steps


def test_a_long_window_costs_little_more_than_its_own_length():
    case = Case("", fixed(lasting.clicks, 0.1, 0.12, 0.14, 0.2))
    prompt = windows.summarise(case, 12, None)
    late = windows.summarise(case, 4, Traffic(window=15_000))
    blind = replace(case, traffic=Traffic(delay=15_000)).play(0)
    assert late.visitors.median < 1.25 * (prompt.visitors.mean + 15_000)
    assert late.lost.mean < min(2.5 * prompt.lost.mean, blind.lost / 3)


@pytest.mark.parametrize(
    ("window", "minimum"), [(100_000, 0), (20_000, 0), (100_000, 30_000), (0, 30_000)]
)
def test_a_fading_winner_is_not_certified(window, minimum):
    runs = [lasting.play(lasting.fading(window, minimum), number) for number in range(2)]
    assert [(run.wrong, run.recommendation.arm, warned) for run, warned in runs] == [
        (False, 0, True)
    ] * 2


def test_a_steady_winner_closes_just_after_the_minimum_with_no_warning():
    case = Case("", fixed(lasting.clicks, 0.1, 0.1, 0.3), min_duration=5000)
    for number in range(4):
        run, warned = lasting.play(case, number)
        assert (run.winner, warned) == (2, False)
        assert 5000 <= run.visitors < 5800
        assert run.pulls[2] > 0.7 * run.visitors


def test_a_best_arm_whose_conversions_come_late_still_wins():
    traffic = Traffic(delay=[10, 10, 1500], window=3000, scattered=True)
    case = Case("", fixed(lasting.clicks, 0.2, 0.2, 0.26), lasting.ZERO, traffic)
    assert [case.play(number).winner for number in range(4)] == [2] * 4


@pytest.mark.parametrize("goal", ["prove", "earn"])
def test_a_state_replays_from_phases_and_tallies_alone(goal):
    environment = ClickRates([0.1, 0.15, 0.3])
    settings = {"goal": goal, "missing": "zero", "has_min_duration": True}
    options = {"traffic": Traffic(window=500), "budget": 2000, "min_duration": 900}
    seen = steps(algorithm_for(None, environment, **settings), environment, **options)
    fresh = algorithm_for(None, environment, **settings)
    state = fresh.start()
    for each in seen:
        phase = type(each.phase).from_dict(each.phase.to_dict())
        state = fresh.settle(fresh.load(fresh.dump(state)), phase, each.tally)
    np.testing.assert_array_equal(
        fresh.report(state).evidence, fresh.report(seen[-1].state).evidence
    )
    assert fresh.recommend(state).shortfall_bound == fresh.recommend(seen[-1].state).shortfall_bound


@pytest.mark.parametrize("goal", ["prove", "earn"])
def test_the_control_keeps_its_share_in_every_phase(goal):
    environment = ClickRates([0.01, 0.3, 0.33, 0.2])
    algorithm = algorithm_for(None, environment, goal=goal, control=0, control_share=0.3)
    phases = [each.phase for each in steps(algorithm, environment, budget=3000)]
    shares = [phase.slots[phase.arms == 0].sum() / phase.size for phase in phases]
    assert min(shares) >= 0.3
    assert shares[-1] < 0.35
