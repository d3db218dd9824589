"""An experiment played one phase at a time, with no delay, so that a benchmark can step in."""

from typing import Any

import numpy as np

from linbai.algorithm import Algorithm, Standing
from linbai.simulation import Environment
from linbai.simulation.run import is_wrong
from linbai.situation import Situation


class Stepped:
    def __init__(self, algorithm: Algorithm[Any], environment: Environment, seed: Any) -> None:
        self.algorithm, self.environment = algorithm, environment
        self.state, self.rng = algorithm.start(), np.random.default_rng(seed)
        self.visitors, self.next_phase = 0, 1

    @property
    def standing(self) -> Standing:
        return self.algorithm.standing(self.state)

    @property
    def closed(self) -> bool:
        return self.standing.closed_reason is not None

    @property
    def wrong(self) -> bool:
        """Judged by the arms on offer now."""
        problem, means = self.algorithm.problem, self.environment.means
        means, away = means[: problem.arm_count], self.state.withdrawn
        winners = self.standing.winners
        return any(is_wrong(arm, means, problem.epsilon, away, problem.top) for arm in winners)

    def step(self, situation: Situation | None = None) -> None:
        design = self.algorithm.plan(self.state, situation)
        phase = design.open_phase(self.next_phase, self.visitors, int(self.rng.integers(2**62)))
        assert phase is not None
        served = np.zeros(len(self.environment.means), dtype=np.int64)
        served[phase.arms] = phase.slots
        tally = self.environment.draw(served, self.rng)
        self.state = self.algorithm.settle(self.state, phase, tally)
        self.visitors, self.next_phase = self.visitors + phase.size, self.next_phase + 1

    def finish(self) -> "Stepped":
        while not self.closed:
            self.step()
        return self

    def set_available(self, available: dict[int, bool]) -> None:
        self.state = self.algorithm.set_available(self.state, available, self.next_phase)

    def withdraw(self, arm: int) -> None:
        self.state = self.algorithm.withdraw(self.state, arm, self.next_phase)


def ratio(these: list[float], those: list[float]) -> str:
    """Of the two means, with its standard error."""
    relative = sum(np.var(each, ddof=1) / len(each) / np.mean(each) ** 2 for each in (these, those))
    value = np.mean(these) / np.mean(those)
    return f"{value:.2f} ± {value * np.sqrt(relative):.2f}"
