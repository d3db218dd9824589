import numpy as np
import pytest

from benchmarks.cases import Case, fixed
from benchmarks.forecast import forecasts
from benchmarks.instances import Instance
from linbai.phase import Phase
from linbai.simulation import ClickRates, GaussianMeans
from linbai.tally import Tally
from tests.support.live import LINE, algorithm_for, steps

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("model", ["linear", "direct"])
def test_what_was_not_observed_is_unknown_and_never_zero(model):
    environment = ClickRates(np.full(5, 0.5))
    algorithm = algorithm_for(LINE, environment, model=model, control=0)
    start = algorithm.start()
    assert np.isnan(algorithm.report(start).estimate).all()
    assert (algorithm.standing(start).leader, algorithm.forecast(start)) == (None, None)
    phase = Phase(1, np.arange(5), np.full(5, 4), 0)
    state = algorithm.settle(start, phase, Tally.of([2] * 4, [0, 0, 0, 1], environment.reward))
    report = algorithm.report(state)
    assert report.estimate[2] == pytest.approx(0.25)
    for figures in (report.estimate, report.low, report.observed_mean, report.predicted):
        assert np.isnan(figures).tolist() == [True, True, False, True, True]
    assert np.isnan(report.lift[1:]).all()


@pytest.mark.parametrize("model", ["linear", "direct"])
@pytest.mark.parametrize("kind", [GaussianMeans, ClickRates])
def test_intervals_hold_the_truth_at_the_close(kind, model):
    environment = kind(np.linspace(0.1, 0.7, 5))
    algorithm = algorithm_for(LINE, environment, model=model, control=0)
    means, held = environment.means, []
    for seed in range(12):
        report = algorithm.report(steps(algorithm, environment, seed)[-1].state)
        held += [*((report.low <= means) & (means <= report.high))]
        held += [*((report.lift_low <= means - means[0]) & (means - means[0] <= report.lift_high))]
    assert np.mean(held) >= report.level


def test_an_arm_is_discarded_exactly_when_its_evidence_reaches_the_threshold():
    environment = GaussianMeans(0.3 * np.arange(5))
    algorithm = algorithm_for(None, environment)
    for step in steps(algorithm, environment):
        report = algorithm.report(step.state)
        assert np.array_equal(report.evidence < report.threshold, step.standing.active)
        assert np.array_equal(report.progress < 1, step.standing.active)
    assert algorithm.forecast(step.state) == (0, 0)


def test_the_forecast_holds_most_of_the_time_and_narrows():
    case = Case("A/B/C", fixed(lambda: Instance(None, ClickRates([0.2, 0.25, 0.35]))))
    runs = [forecasts(case, number) for number in range(25)]
    low, high, needed = np.array([row for rows in runs for row in rows]).T
    assert 0.7 < np.mean((low <= needed) & (needed <= high)) < 0.97
    first, last = (np.median([rows[i][1] for rows in runs if rows]) for i in (0, -1))
    assert last < first / 3


def test_lift_is_the_difference_of_estimates_when_the_fit_leaves_the_range():
    environment = ClickRates(np.full(5, 0.5))
    algorithm = algorithm_for(LINE, environment, model="linear", control=0)
    phase = Phase(1, np.arange(5), np.ones(5, dtype=int), 0)
    tally = Tally.of(np.arange(5), [0, 0, 0, 0, 1], environment.reward)
    report = algorithm.report(algorithm.settle(algorithm.start(), phase, tally))
    assert report.estimate[4] - 4 * (report.estimate[4] - report.estimate[3]) < 0
    assert report.estimate[0] == 0
    assert report.lift == pytest.approx(report.estimate)
