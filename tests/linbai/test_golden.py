"""Every method version decides today as it did when it was released."""

import base64
import gzip
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial, partialmethod
from itertools import accumulate
from unittest.mock import patch

import numpy as np
import pytest

from linbai import Experiment
from linbai.algorithms import REGISTRY, build
from linbai.live.estimates import Estimates
from linbai.phase import Phase
from linbai.problem import METHOD_VERSION
from linbai.tally import Tally
from tests.support.golden import FOLDER, problem_of, saved_experiment_goes_on, seen

GOLDEN = {
    int(path.name.split(".")[0]): json.loads(gzip.decompress(path.read_bytes()))
    for path in sorted(FOLDER.glob("*.json.gz"))
}
TRACES = [(version, name) for version, golden in GOLDEN.items() for name in golden["traces"]]


def test_every_version_and_algorithm_has_a_trace():
    assert max(REGISTRY) == METHOD_VERSION
    for version, algorithms in REGISTRY.items():
        problems = [trace["problem"] for trace in GOLDEN[version]["traces"].values()]
        assert {problem.get("algorithm", "xy-adaptive") for problem in problems} == set(algorithms)


def assert_as_then(now, then):
    assert now["decided"] == then["decided"]
    for figure in ("evidence", "estimate"):
        np.testing.assert_allclose(now[figure], then[figure], rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(now["shares"], then["shares"], atol=1e-4)


def replayed(algorithm, state, step):
    phase = Phase.from_dict(step["phase"])
    kinds = {"total": np.float64, "scatter": np.float64}
    rows = {key: np.array(row, kinds.get(key, np.int64)) for key, row in step["tally"].items()}
    state = algorithm.settle(state, phase, Tally(**rows))
    assert_as_then(seen(algorithm, state), step["seen"])
    if step["withdraw"] is not None:
        state = algorithm.withdraw(state, step["withdraw"], phase.number + 1)
    return state


def with_other_rounding(algorithm, state, steps):
    """An exact tie of estimates falls to their last digits, which differ between processors."""
    rng, exact = np.random.default_rng(0), Estimates.updated

    def rounded(*arguments, spread):
        found = exact(*arguments)
        error = spread * rng.normal(size=len(found.fitted))
        fitted, shrunk = (means.round(14) + error for means in (found.fitted, found.shrunk))
        return replace(found, fitted=fitted, shrunk=shrunk)

    for spread in (0, *[1e-13] * 500):
        other = patch.object(Estimates, "updated", partialmethod(rounded, spread=spread))
        with other, suppress(AssertionError):
            return list(accumulate(steps, partial(replayed, algorithm), initial=state))
    return None


@pytest.mark.parametrize("from_stored_state", [False, True])
@pytest.mark.parametrize(("version", "name"), TRACES)
def test_a_trace_replays(version, name, from_stored_state):
    trace = GOLDEN[version]["traces"][name]
    algorithm = build(problem_of(trace["problem"], version))
    state, steps = algorithm.start(), trace["steps"]
    if from_stored_state:
        last, stored = trace["stored"]
        state = algorithm.load(base64.b64decode(stored))
        assert_as_then(seen(algorithm, state), steps[last]["seen"])  # it may be the last step
        steps = steps[last + 1 :]
    states = [state]
    for index, step in enumerate(steps):
        try:
            states.append(replayed(algorithm, states[-1], step))
        except AssertionError:
            start = max(index - 1, 0)
            if not (
                again := with_other_rounding(algorithm, states[start], steps[start : index + 1])
            ):
                raise
            states[start:] = again
    assert algorithm.standing(states[-1]).closed_reason is not None


@pytest.mark.parametrize("version", GOLDEN)
def test_a_saved_experiment_ends_as_it_would_have(version):
    golden = GOLDEN[version]["experiment"]
    experiment = Experiment.restore(base64.b64decode(golden["saved"]))
    assert experiment.problem.method_version == version
    assert saved_experiment_goes_on(experiment) == golden["end"]


def test_a_version_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="method versions up to"):
        Experiment(2, method_version=METHOD_VERSION + 1)
