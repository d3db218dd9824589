"""Small problems for the live method, and a loop that shows every state."""

import numpy as np

from linbai.algorithms import build
from linbai.problem import Problem
from linbai.simulation import run

LINE = np.column_stack([np.ones(5), np.arange(5)])


def algorithm_for(features, environment, **settings):
    count = len(environment.means)
    return build(Problem(arm_count=count, features=features, reward=environment.reward, **settings))


def steps(algorithm, environment, seed=0, **options):
    """The progress after each settled phase of one run."""
    seen = []
    run(algorithm, environment, seed, after_phase=seen.append, **options)
    assert seen, "no phase settled, so a test of every step would check nothing"
    return seen


def notices(algorithm, state):
    return {notice.code: notice for notice in algorithm.report(state).notices}
