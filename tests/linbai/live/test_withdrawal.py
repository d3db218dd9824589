import numpy as np
import pytest

from linbai.phase import Phase
from linbai.simulation import GaussianMeans, run
from tests.support.live import LINE, algorithm_for, notices, steps

pytestmark = pytest.mark.filterwarnings("error")

ENVIRONMENT = GaussianMeans([-3, -0.3, -0.1, -0.05, 0])


@pytest.fixture
def midway():
    """An open experiment in which arm 0 has been discarded."""
    algorithm = algorithm_for(None, ENVIRONMENT)
    seen = steps(algorithm, ENVIRONMENT)
    index = next(i for i, step in enumerate(seen) if not step.standing.active[0])
    return algorithm, seen[index], seen[index + 1 :]


def test_withdrawing_a_discarded_arm_changes_nothing(midway):
    algorithm, step, _ = midway
    state = algorithm.withdraw(step.state, 0, step.phase.number + 1)
    assert np.array_equal(algorithm.report(state).evidence, algorithm.report(step.state).evidence)
    assert algorithm.standing(state).error_bound == 0.05


def test_withdrawing_an_active_arm_restarts_the_evidence_at_half_the_level(midway):
    algorithm, step, _ = midway
    state = algorithm.withdraw(step.state, 4, step.phase.number + 1)
    report, standing = algorithm.report(state), algorithm.standing(state)
    assert standing.active.tolist() == [True, True, True, True, False]
    assert (report.threshold, standing.error_bound) == (40, 0.1)
    assert (report.evidence == 1).all()
    assert np.array_equal(report.estimate, algorithm.report(step.state).estimate)
    assert "10%" in notices(algorithm, state)["evidence_restarted"].detail


def test_phases_opened_before_a_withdrawal_place_no_bet(midway):
    algorithm, step, later = midway
    state = algorithm.withdraw(step.state, 1, later[1].phase.number)
    state = algorithm.settle(state, later[0].phase, later[0].tally)
    assert (algorithm.report(state).evidence == 1).all()
    state = algorithm.settle(state, later[1].phase, later[1].tally)
    assert (algorithm.report(state).evidence != 1).any()


def test_the_level_halves_only_if_a_phase_could_have_bet(midway):
    algorithm, step, _ = midway
    assert algorithm.report(algorithm.withdraw(algorithm.start(), 4, 1)).threshold == 20
    number = step.phase.number + 1
    state = algorithm.withdraw(algorithm.withdraw(step.state, 4, number), 3, number)
    assert algorithm.report(state).threshold == 40
    assert algorithm.report(algorithm.withdraw(state, 2, number + 1)).threshold == 80


def test_one_arm_left_closes_with_no_winner():
    algorithm = algorithm_for(LINE, ENVIRONMENT)
    state = algorithm.start()
    for arm in (0, 1, 3, 4):
        state = algorithm.withdraw(state, arm, 1)
    standing = algorithm.standing(state)
    assert (standing.closed_reason, standing.winner, standing.leader) == ("withdrawn", None, 2)
    with pytest.raises(ValueError, match="last arm"):
        algorithm.withdraw(state, 2, 1)


def test_after_the_close_only_withdrawing_the_winner_undoes_it(midway):
    algorithm, _, later = midway
    assert algorithm.standing(algorithm.withdraw(later[-1].state, 3, 999)).winner == 4
    standing = algorithm.standing(algorithm.withdraw(later[-1].state, 4, 999))
    assert (standing.closed_reason, standing.winner) == ("withdrawn", None)
    assert standing.leader in range(4)


@pytest.mark.parametrize(
    "settings", [{}, {"model": "linear"}, {"model": "direct"}, {"algorithm": "even"}]
)
def test_the_best_that_remains_wins_and_the_withdrawn_arm_is_never_served(settings):
    # Only arm 4 has the last feature, so withdrawing it shrinks the span.
    features = np.column_stack([LINE, [0, 0, 0, 0, 1]])
    environment = GaussianMeans(0.2 * np.arange(5))
    served = set()

    def withdraw_early(progress):
        if progress.phase.number > 3:
            served.update(progress.phase.arms.tolist())
        return 4 if progress.phase.number == 3 else None

    algorithm = algorithm_for(features, environment, **settings)
    assert run(algorithm, environment, after_phase=withdraw_early).winner == 3
    assert served
    assert 4 not in served


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize("twin", [[1.0, 0], [0.0, 0]])
def test_when_only_twins_remain_linear_closes_and_auto_compares_them(twin, settled):
    environment, slots = GaussianMeans([0, 0, 1]), np.full(3, 2)
    tally = environment.draw(slots, np.random.default_rng(0))
    for model, reason in [("linear", "identical_features"), ("auto", None)]:
        algorithm = algorithm_for(np.array([twin, twin, [0, 1]]), environment, model=model)
        state = algorithm.start()
        if settled:
            state = algorithm.settle(state, Phase(1, np.arange(3), slots, 0), tally)
        state = algorithm.withdraw(state, 2, 2)
        assert algorithm.standing(state).closed_reason == reason
    assert algorithm.plan(state).shares(3) == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
def test_unsettled_rewards_of_a_withdrawn_arm_change_nothing(model):
    environment = GaussianMeans(0.3 * np.arange(5))
    algorithm = algorithm_for(LINE, environment, model=model)
    seen = steps(algorithm, environment)
    step = next(step for step in seen if not step.standing.active[0])
    phase = Phase(step.phase.number + 1, np.arange(5), np.full(5, 20), 0)
    state = algorithm.withdraw(step.state, 0, 1)
    ends = set()
    for late in (-50, 50):
        tally = GaussianMeans([late, 0.3, 0.6, 0.9, 1.2]).draw(
            phase.slots, np.random.default_rng(0)
        )
        ends.add(algorithm.dump(algorithm.settle(state, phase, tally)))
    assert len(ends) == 1
