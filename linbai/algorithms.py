"""Algorithms by name."""

from typing import Any

from linbai.algorithm import Algorithm
from linbai.live.algorithm import EvenSplit, LiveXYAdaptive
from linbai.problem import Problem

LIVE_ALGORITHMS = ("xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even")


def build(problem: Problem) -> Algorithm[Any]:
    """The algorithm that `problem` names."""
    if problem.algorithm not in LIVE_ALGORITHMS:
        names = ", ".join(LIVE_ALGORITHMS)
        raise ValueError(f"algorithm must be one of {names}: {problem.algorithm!r}")
    if problem.algorithm == "xy-adaptive":
        return LiveXYAdaptive(problem)
    if problem.algorithm == "even":
        return EvenSplit(problem)
    from linbai.paper.algorithms import build_paper_algorithm

    return build_paper_algorithm(problem)
