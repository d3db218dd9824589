"""Golden traces: what one method version made of fixed phases and tallies.

    python -m tests.support.golden VERSION

writes tests/linbai/golden/VERSION.json.gz. Do that once, when the version is released.
"""

import base64
import gzip
import json
import sys
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from linbai import Binary, Bounded, Experiment, Gaussian
from linbai.algorithms import build
from linbai.problem import Problem
from linbai.simulation import ClickRates, GaussianMeans, Replay, Traffic, run

FOLDER = Path(__file__).parents[1] / "linbai" / "golden"
REWARDS = {kind.__name__: kind for kind in (Binary, Bounded, Gaussian)}


def problem_of(stored, version):
    kind, parameters = stored["reward"]
    settings = stored | {"reward": REWARDS[kind](**parameters)}
    return Problem(**settings, method_version=version)


def seen(algorithm, state):
    """What people and the next phase get from a state."""
    standing, report = algorithm.standing(state), algorithm.report(state)
    return {
        "decided": {
            "active": np.flatnonzero(standing.active).tolist(),
            "leader": standing.leader,
            "winner": standing.winner,
            "closed_reason": standing.closed_reason,
            "model_in_use": standing.model_in_use,
            "error_bound": standing.error_bound,
        },
        "evidence": report.evidence.tolist(),
        "estimate": report.estimate.tolist(),
        "shares": algorithm.plan(state).shares(algorithm.problem.arm_count).tolist(),
    }


def saved_experiment_goes_on(experiment):
    """Answer what is open, play a fixed world to the close, and say how it ended."""
    experiment.expire(reward=0)
    rng = np.random.default_rng(1)
    while not experiment.closed:
        arms = experiment.next_phase()
        experiment.observe(arms, rng.random(len(arms)) < 0.1 + 0.1 * arms)
    return [experiment.winner, experiment.closed_reason, experiment.samples]


def _cases():
    rng = np.random.default_rng(0)
    cloud = np.column_stack([np.ones(12), rng.normal(size=(12, 2))])
    line = np.column_stack([np.ones(6), np.arange(6)])
    fitting = cloud @ [0.0, 0.5, 0.3]
    odd = fitting + 2.0 * (np.arange(12) == fitting.argmin()) + 0.3 * rng.normal(size=12)
    clicks = ClickRates(0.1 + 0.04 * np.arange(6))
    orders = Replay([0, 0, 1, 1, 2, 2], [0, 40, 0, 55, 0, 90], [9, 1, 8, 2, 7, 3], Bounded(0, 100))
    late = {"traffic": Traffic(delay=200, missing=0.1, window=400)}
    yield "auto", cloud, GaussianMeans(fitting), {}, {}
    yield "auto, misfit", cloud, GaussianMeans(odd), {"epsilon": 0.05}, {}
    yield "auto, clicks that lag", line, clicks, {"control": 0}, late
    yield "linear", cloud, GaussianMeans(fitting), {"model": "linear"}, {}
    yield "linear, clicks", line, clicks, {"model": "linear", "epsilon": 0.02}, {}
    yield "direct, orders", None, orders, {"epsilon": 1.0}, {}
    yield "direct, withdrawal", None, clicks, {}, {"withdraw": (8, 5)}
    yield "even", None, ClickRates([0.1, 0.15, 0.3]), {"algorithm": "even"}, {}
    zero, window = {"missing": "zero"}, {"traffic": Traffic(window=300, delay=50, scattered=True)}
    three = ClickRates([0.1, 0.2, 0.5])
    yield "earn", None, three, {"goal": "earn", "control": 0, "control_share": 0.1}, {}
    yield "budget and window", None, three, zero, window | {"budget": 5000}
    yield "minimum duration", None, three, {"has_min_duration": True}, {"min_duration": 600}
    for name in ("xy-adaptive-2014", "xy-static", "g-optimal"):
        yield name, line, GaussianMeans(np.arange(6.0)), {"algorithm": name}, {}


def _trace(features, environment, settings, options):
    reward, count = environment.reward, len(environment.means)
    algorithm = build(Problem(arm_count=count, features=features, reward=reward, **settings))
    after, arm = options.pop("withdraw", (None, None))
    steps, states = [], []

    def note(progress):
        tally = {f.name: getattr(progress.tally, f.name).tolist() for f in fields(progress.tally)}
        withdrawn = arm if progress.phase.number == after else None
        step = {"phase": progress.phase.to_dict(), "tally": tally, "withdraw": withdrawn}
        steps.append(step | {"seen": seen(algorithm, progress.state)})
        states.append(progress.state)
        return withdrawn

    run(algorithm, environment, 0, after_phase=note, **options)
    middle = len(steps) // 2
    return {
        "problem": settings
        | {
            "arm_count": count,
            "features": None if features is None else features.tolist(),
            "reward": [type(reward).__name__, asdict(reward)],
        },
        "steps": steps,
        "stored": [middle, base64.b64encode(algorithm.dump(states[middle])).decode()],
    }


def _saved_experiment():
    experiment = Experiment([[1, 0], [1, 1], [1, 2], [1, 3]], Binary(), seed=3)
    for _ in range(24):
        arm = experiment.suggest()
        experiment.update(arm, arm == 3)
    experiment.suggest()
    saved = base64.b64encode(experiment.save()).decode()
    return {"saved": saved, "end": saved_experiment_goes_on(experiment)}


if __name__ == "__main__":
    traces = {name: _trace(*case) for name, *case in _cases()}
    golden = json.dumps({"traces": traces, "experiment": _saved_experiment()})
    (FOLDER / f"{int(sys.argv[1])}.json.gz").write_bytes(gzip.compress(golden.encode(), mtime=0))
