import numpy as np
import pytest

from benchmarks.guardrails import CASES, first_breach
from linbai.metrics import Guardrail, Metric, figures_of
from linbai.rewards import Binary, Bounded
from linbai.tally import Tally


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_at_the_margin_neither_bet_gains_on_average(direction):
    """Exactly, over every outcome of a small phase, after a history that invites large stakes."""
    rule, reward = Guardrail(direction, 0.1), Bounded(2, 4)
    metric, arms = Metric(2, reward, 0, rule), np.array([0, 0, 1, 1, 1])
    for history in ([2] * 9 + [4] * 9, [4] * 9 + [2] * 9):
        earlier = metric.including(metric.start(), Tally.of([0] * 9 + [1] * 9, history, reward))
        chance_high, means = np.array([0.3, 0.3 - rule.sign * 0.05])[arms], np.zeros(2)
        for high in np.ndindex(*[2] * len(arms)):
            later = metric.settle(earlier, Tally.of(arms, 2 + 2 * np.array(high), reward))
            weight = np.where(high, chance_high, 1 - chance_high).prod()
            means += weight * np.exp([later.log_breach[1], later.log_keep[1]])
        assert (means <= 1 + 1e-12).all()
        assert (means > 0.5).all()


@pytest.mark.parametrize(
    "name", ["the same, drifting", "revenue halves from 2", "0.2 sigma slower"]
)
def test_a_real_breach_is_caught_and_an_arm_at_the_margin_is_not(name):
    def breaches(harmed, most):
        runs = (first_breach(CASES[name], harmed=harmed, most=most, seed=n) for n in range(10))
        return sum(run is not None for run in runs)

    assert breaches(harmed=True, most=60_000) == 10
    assert breaches(harmed=False, most=5_000) <= 1


def test_arms_are_compared_within_phases():
    metric = Metric(2, Binary(), 0, Guardrail("lower", 0))
    quiet = Tally.of([0] * 900 + [1] * 100, [0] * 1000, Binary())
    busy = Tally.of([0] * 100 + [1] * 900, [1, 0] * 500, Binary())
    figures = figures_of(metric, metric.start(), [quiet, busy])
    assert figures.mean.tolist() == [0.05, 0.45]
    assert (figures.difference[1], figures.suspect[1]) == (0, False)
