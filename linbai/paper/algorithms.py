"""The paper's algorithms by name."""

from typing import Any

import numpy as np

from linbai.algorithm import Algorithm
from linbai.arrays import FloatArray
from linbai.paper.adaptive import XYAdaptive2014
from linbai.paper.baselines import FullyAdaptive, XYOracle
from linbai.paper.static import GOptimal, XYStatic
from linbai.problem import Problem

SIMULATION_ONLY = ("xy-oracle", "fully-adaptive")
# Fully-adaptive one pull at a time takes minutes for a million pulls.
BATCH_GROWTH = 0.02

_LIVE: dict[str, type[XYAdaptive2014 | XYStatic | GOptimal]] = {
    "xy-adaptive-2014": XYAdaptive2014,
    "xy-static": XYStatic,
    "g-optimal": GOptimal,
}


def build_paper_algorithm(problem: Problem, theta: FloatArray | None = None) -> Algorithm[Any]:
    """The paper's algorithm that `problem` names. Two of them need the true `theta`."""
    name = problem.algorithm
    if name in _LIVE:
        return _LIVE[name](problem)
    if name not in SIMULATION_ONLY:
        names = ", ".join([*_LIVE, *SIMULATION_ONLY])
        raise ValueError(f"the paper's algorithms are {names}: {name!r}")
    if theta is None:
        raise ValueError(f"algorithm {name!r} needs the true theta, so it runs only in simulation")
    if name == "xy-oracle":
        return XYOracle(problem, theta)
    return FullyAdaptive(problem, float(np.linalg.norm(theta)), BATCH_GROWTH)
