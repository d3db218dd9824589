"""One simulated experiment, through the same plan, open and settle steps as the service."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbai.algorithm import Algorithm, Standing
from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.phase import Design, Phase
from linbai.simulation.environments import Environment
from linbai.simulation.traffic import Traffic
from linbai.tally import Tally

DEFAULT_CAP = 10**12
# numpy's hypergeometric sampler stops short of this population.
_LARGEST_URN = 10**9


@dataclass(frozen=True)
class Progress:
    """A run just after `phase` has settled with `tally`. The counts cover the run so far."""

    state: Any
    standing: Standing
    phase: Phase
    tally: Tally
    suggestions: int
    rewards: int


Hook = Callable[[Progress], int | None]


@dataclass(frozen=True)
class Run:
    """How one experiment ended.

    Attributes:
        winner: The certified arm, or None.
        leader: The best-looking arm at the end.
        closed_reason: The algorithm's reason, or "budget" when the cap came first.
        wrong: Whether the winner is more than epsilon below the best arm not withdrawn.
        rewards: Rewards in the phases that had settled at the close.
        visitors: The suggestions, and those who came while the algorithm waited for a phase.
        pulls: Suggestions per arm.
    """

    winner: int | None
    leader: int | None
    closed_reason: str
    model_in_use: str
    wrong: bool
    rewards: int
    visitors: int
    phases: int
    pulls: IntArray

    @property
    def suggestions(self) -> int:
        """Visitors who were shown an arm, whether or not their reward came in time to count."""
        return int(self.pulls.sum())


def run(
    algorithm: Algorithm[Any],
    environment: Environment,
    seed: int | np.random.SeedSequence = 0,
    *,
    traffic: Traffic | None = None,
    max_suggestions: int = DEFAULT_CAP,
    after_phase: Hook | None = None,
) -> Run:
    """Play one experiment until it closes, or until `max_suggestions` have all settled.

    `after_phase` sees every settlement. If it returns an arm, that arm is withdrawn.
    """
    if len(environment.means) != algorithm.problem.arm_count:
        raise ValueError(
            f"the environment has {len(environment.means)} arms, "
            f"but the problem has {algorithm.problem.arm_count}"
        )
    if max_suggestions < 1:
        raise ValueError(f"max_suggestions must be at least 1, got {max_suggestions}")
    rng = np.random.default_rng(seed)
    play = _Play(algorithm, environment, traffic or Traffic(), rng, after_phase)
    while not play.closed:
        if not play.issue_phase(max_suggestions) and not play.wait_for_phase():
            break
    return play.result()


def is_wrong(winner: int, means: FloatArray, epsilon: float, withdrawn: BoolArray) -> bool:
    """Whether an arm still on offer beats `winner` by over epsilon, beyond rounding error."""
    rounding = 8 * np.spacing(np.abs(means).max())
    return bool(means[~withdrawn].max() - means[winner] > epsilon + rounding)


@dataclass(frozen=True)
class _Issued:
    phase: Phase
    tally: Tally
    settles_at: int


class _Play:
    """The moving parts of a run. The clock counts visitors."""

    def __init__(
        self,
        algorithm: Algorithm[Any],
        environment: Environment,
        traffic: Traffic,
        rng: np.random.Generator,
        after_phase: Hook | None,
    ) -> None:
        self.algorithm, self.environment, self.rng = algorithm, environment, rng
        self.after_phase, self.drift = after_phase, traffic.drift
        self.arm_count = algorithm.problem.arm_count
        self.delay, self.missing, self.window = traffic.per_arm(self.arm_count)
        self.state = algorithm.start()
        self.standing = algorithm.standing(self.state)
        self.design: Design | None = None
        self.unsettled: deque[_Issued] = deque()
        self.pulls = np.zeros(self.arm_count, dtype=np.int64)
        self.withdrawn = np.zeros(self.arm_count, dtype=bool)
        self.clock = self.suggestions = self.rewards = self.phases = 0

    @property
    def closed(self) -> bool:
        return self.standing.closed_reason is not None

    def issue_phase(self, cap: int) -> bool:
        """Serve the next phase, settling earlier ones as they fall due. False if none can open."""
        if self.suggestions >= cap:
            return False
        if self.design is None:
            self.design = self.algorithm.plan(self.state)
        seed = int(self.rng.integers(2**62))
        phase = self.design.open_phase(self.phases + 1, self.suggestions, seed)
        if phase is None:
            return False
        self.phases += 1
        start = self.clock
        end = start + min(phase.size, cap - self.suggestions)
        while self.unsettled and self.unsettled[0].settles_at < end:
            self._serve_until(self.unsettled[0].settles_at)
            # A close or a withdrawal ends the open phase at once.
            if self._settle_oldest():
                end = self.clock
                break
        self._serve_until(end)
        self._queue(phase, start)
        while not self.closed and self.unsettled and self.unsettled[0].settles_at <= end:
            self._settle_oldest()
        return True

    def wait_for_phase(self) -> bool:
        """Issue nothing until the oldest phase settles. False if none is left."""
        if not self.unsettled:
            return False
        self.clock = max(self.clock, self.unsettled[0].settles_at)
        self._settle_oldest()
        return True

    def result(self) -> Run:
        standing, epsilon = self.standing, self.algorithm.problem.epsilon
        winner = standing.winner
        if winner is not None and self.withdrawn[winner]:
            winner = None
        reason = standing.closed_reason if winner == standing.winner else "withdrawn"
        means = self.environment.means
        return Run(
            winner=winner,
            leader=standing.leader,
            closed_reason=reason or "budget",
            model_in_use=standing.model_in_use,
            wrong=winner is not None and is_wrong(winner, means, epsilon, self.withdrawn),
            rewards=self.rewards,
            visitors=self.clock,
            phases=self.phases,
            pulls=self.pulls,
        )

    def _serve_until(self, time: int) -> None:
        served = max(time - self.clock, 0)
        self.clock += served
        self.suggestions += served

    def _queue(self, phase: Phase, start: int) -> None:
        """Draw the rewards of the slots served since `start`, and hold them until all are due."""
        served = np.zeros(self.arm_count, dtype=np.int64)
        np.add.at(served, phase.arms, self._first_slots(phase, self.clock - start))
        self.pulls += served
        arrived = self.rng.binomial(served, 1 - self.missing) if self.missing.any() else served
        shift = self.drift(phase.number, start) if self.drift else 0.0
        tally = self.environment.draw(arrived, self.rng, shift)
        wait = self.window if (arrived < served).any() else self.delay[served > 0].max(initial=0)
        self.unsettled.append(_Issued(phase, tally, self.clock + math.ceil(wait)))

    def _first_slots(self, phase: Phase, count: int) -> IntArray:
        """How the first `count` slots of a random serving order fall among the phase's arms."""
        if count == phase.size:
            return phase.slots
        if phase.size < _LARGEST_URN:
            return self.rng.multivariate_hypergeometric(phase.slots, count)
        return self.rng.multinomial(count, phase.slots / phase.size)

    def _settle_oldest(self) -> bool:
        """Settle one phase. True if the experiment closed or an arm was withdrawn."""
        issued = self.unsettled.popleft()
        self._adopt(self.algorithm.settle(self.state, issued.phase, issued.tally))
        self.rewards += int(issued.tally.count.sum())
        if self.after_phase is None:
            return self.closed
        arm = self.after_phase(
            Progress(
                self.state,
                self.standing,
                issued.phase,
                issued.tally,
                self.suggestions,
                self.rewards,
            )
        )
        if arm is not None:
            self.withdrawn[arm] = True
            self._adopt(self.algorithm.withdraw(self.state, arm, self.phases + 1))
        return self.closed or arm is not None

    def _adopt(self, state: Any) -> None:
        self.state, self.standing, self.design = state, self.algorithm.standing(state), None
