import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linbai.phase import Phase
from linbai.rewards import Bounded
from linbai.simulation import ClickRates, GaussianMeans, Replay, Traffic
from linbai.tally import Tally
from tests.support.live import LINE, algorithm_for, steps

pytestmark = pytest.mark.filterwarnings("error")

SEEDS = st.integers(0, 2**32 - 1)
SETTINGS = settings(max_examples=6, deadline=None, derandomize=True)
MODELS = pytest.mark.parametrize("model", ["auto", "linear", "direct"])
ENVIRONMENTS = [
    GaussianMeans,
    ClickRates,
    lambda means: Replay.guessed(means, Bounded(0, 1), spread=0.2),
]


def random_problem(seed, kinds=ENVIRONMENTS):
    rng = np.random.default_rng(seed)
    features = np.column_stack([np.ones(8), rng.uniform(-1, 1, (8, 2))])
    return rng, features, kinds[seed % len(kinds)](features @ [0.5, 0.06, 0.03])


def even_phases(environment, rng):
    """Phases with unequal counts, so that no two arms tie."""
    for number in range(1, 7):
        slots = 20 + 3 * rng.permutation(8)
        yield Phase(number, np.arange(8), slots, 0), environment.draw(slots, rng)


def evidence_after(algorithm, phases):
    state = algorithm.start()
    for phase, tally in phases:
        state = algorithm.settle(state, phase, tally)
    return algorithm.report(state).evidence


@MODELS
@SETTINGS
@given(seed=SEEDS)
def test_an_invertible_change_of_features_leaves_the_evidence(model, seed):
    rng, features, environment = random_problem(seed)
    phases = list(even_phases(environment, rng))
    changed = features @ rng.normal(size=(3, 3)) * [1, 1e4, 1e-3]
    before = evidence_after(algorithm_for(features, environment, model=model), phases)
    after = evidence_after(algorithm_for(changed, environment, model=model), phases)
    assert after == pytest.approx(before, rel=1e-5)
    assert (before != 1).all()


@MODELS
@SETTINGS
@given(seed=SEEDS)
def test_reordering_arms_reorders_the_evidence(model, seed):
    rng, features, environment = random_problem(seed)
    phases = list(even_phases(environment, rng))
    order = rng.permutation(8)
    position = np.argsort(order)

    def renamed(phase, tally):
        rows = np.lexsort((tally.bin, position[tally.arm]))
        columns = (position[tally.arm], tally.bin, tally.count, tally.total, tally.scatter)
        moved = Phase(phase.number, phase.arms, phase.slots[order], 0)
        return moved, Tally(*(column[rows] for column in columns))

    before = evidence_after(algorithm_for(features, environment, model=model), phases)
    reordered = algorithm_for(features[order], environment, model=model)
    after = evidence_after(reordered, [renamed(*pair) for pair in phases])
    assert after == pytest.approx(before[order], rel=1e-5)


@MODELS
@SETTINGS
@given(seed=SEEDS)
def test_a_saved_state_resumes_identically_without_planning(model, seed):
    _, features, environment = random_problem(seed)
    algorithm = algorithm_for(features, environment, model=model, epsilon=0.02)
    seen = steps(algorithm, environment, seed, max_suggestions=300, traffic=Traffic(missing=0.5))
    other = algorithm_for(features, environment, model=model, epsilon=0.02)
    state = other.start()
    for step in seen:
        state = other.settle(other.load(other.dump(state)), step.phase, step.tally)
    assert other.dump(state) == algorithm.dump(seen[-1].state)
    assert other.plan(state).to_dict() == algorithm.plan(seen[-1].state).to_dict()


def test_a_state_of_another_problem_or_a_damaged_one_is_refused():
    algorithm = algorithm_for(LINE, GaussianMeans(np.zeros(5)))
    other = algorithm_for(None, GaussianMeans(np.zeros(3)))
    with pytest.raises(ValueError, match="another experiment"):
        algorithm.load(other.dump(other.start()))
    with pytest.raises(ValueError, match="damaged"):
        algorithm.load(algorithm.dump(algorithm.start())[:200])


@settings(max_examples=120, deadline=None, derandomize=True)
@given(seed=SEEDS)
def test_any_small_catalog_under_any_traffic_keeps_a_sound_state(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 8))
    features = rng.integers(0, 2, (count, rng.integers(1, 5))).astype(float)
    features[0, 0] = 1
    environment = ENVIRONMENTS[seed % 3](rng.choice([0.1, 0.5, 0.5, 0.9], count))
    algorithm = algorithm_for(
        features,
        environment,
        model=str(rng.choice(["auto", "linear", "direct"])),
        epsilon=float(rng.choice([0, 0.2])),
        control=rng.choice([None, 0]),
        delta=0.3,
    )
    state, withdrawn, missing = algorithm.start(), np.zeros(count, bool), rng.choice([0, 0.7])
    for number in range(1, 10):
        phase = algorithm.plan(state).open_phase(number, 100 * number, seed)
        assert not withdrawn[phase.arms].any()
        if rng.random() < 0.15 and np.count_nonzero(~withdrawn) > 1:
            arm = int(rng.choice(np.flatnonzero(~withdrawn)))
            withdrawn[arm] = True
            state = algorithm.withdraw(state, arm, number + 1)
        arrived = rng.binomial(np.bincount(phase.arms, phase.slots, count).astype(int), 1 - missing)
        state = algorithm.settle(state, phase, environment.draw(arrived, rng))
        standing, report = algorithm.standing(state), algorithm.report(state)
        assert standing.active.any()
        assert not standing.active[withdrawn].any()
        assert standing.leader is None or standing.active[standing.leader]
        assert np.isfinite(report.evidence).all()
        assert not (report.low > report.estimate).any()
        assert not (report.estimate > report.high).any()
        low, high = algorithm.forecast(state) or (0, 0)
        assert 0 <= low <= high
