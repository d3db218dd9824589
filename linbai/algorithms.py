"""The registry: a stored name and `method_version` pick the algorithm here, and nowhere else.

What a released version settles never changes, since stored experiments replay under it. A change
to the statistics is a new version, with a golden trace of its own in tests/linbai/golden.
"""

from collections.abc import Callable
from typing import Any

from linbai.algorithm import Algorithm
from linbai.errors import InputError
from linbai.live.algorithm import EvenSplit, LiveXYAdaptive
from linbai.live.v1.algorithm import EvenSplitV1, LiveXYAdaptiveV1
from linbai.problem import Problem

Factory = Callable[[Problem], Algorithm[Any]]


def _from_the_paper(problem: Problem) -> Algorithm[Any]:
    from linbai.paper.algorithms import build_paper_algorithm  # slow to import, and rarely used

    return build_paper_algorithm(problem)


_PAPER = dict.fromkeys(("xy-adaptive-2014", "xy-static", "g-optimal"), _from_the_paper)
REGISTRY: dict[int, dict[str, Factory]] = {
    1: {"xy-adaptive": LiveXYAdaptiveV1, **_PAPER, "even": EvenSplitV1},
    2: {"xy-adaptive": LiveXYAdaptive, **_PAPER, "even": EvenSplit},
}
LIVE_ALGORITHMS = tuple(REGISTRY[max(REGISTRY)])


def build(problem: Problem) -> Algorithm[Any]:
    """The algorithm that `problem` names."""
    if problem.method_version not in REGISTRY:
        raise InputError(
            f"this release has method versions up to {max(REGISTRY)}: {problem.method_version!r}",
            field="method_version",
        )
    factories = REGISTRY[problem.method_version]
    if problem.algorithm not in factories:
        raise InputError(
            f"algorithm must be one of {', '.join(factories)}: {problem.algorithm!r}",
            field="algorithm",
        )
    return factories[problem.algorithm](problem)
