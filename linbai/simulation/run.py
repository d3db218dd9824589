"""One simulated experiment, through the same plan, open and settle steps as the service."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linbai.algorithm import Algorithm, Recommendation, Standing
from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.phase import Design, Phase
from linbai.simulation.environments import Environment
from linbai.simulation.flight import Flight
from linbai.simulation.traffic import Traffic
from linbai.situation import Situation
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
        winner: The certified arm, or None. With `top` it is the first of the `winners`.
        leader: The best-looking arm at the end.
        closed_reason: The algorithm's reason, or "budget" when the cap came first.
        wrong: Whether a winner is more than epsilon below the `top`-th best arm not withdrawn.
        rewards: Rewards in the phases that had settled at the close.
        visitors: The suggestions, and those who came while the algorithm waited for a phase.
        pulls: Suggestions per arm.
        recommendation: The arm to ship at the end, or None if no reward came.
        shortfall: How far that arm truly is below the best; with `top`, those arms on average.
        lost: The reward that always showing the best arm (or the best `top` in turn) would
            have added, on average. With a budget, the visitors left after the close get the
            recommended arm.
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
    recommendation: Recommendation | None = None
    shortfall: float | None = None
    lost: float = 0.0
    winners: tuple[int, ...] = ()

    @property
    def bound_broken(self) -> bool:
        """Whether the recommended arm is further below the best than its bound allows."""
        bound = self.recommendation.shortfall_bound if self.recommendation else None
        return bound is not None and (self.shortfall or 0) > bound * (1 + 1e-9) + 1e-12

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
    budget: int | None = None,
    min_duration: int = 0,
) -> Run:
    """Play one experiment until it closes, or until `max_suggestions` have all settled.

    `after_phase` sees every settlement. If it returns an arm, that arm is withdrawn. A `budget`
    is a cap that the algorithm knows of. No winner is certified until the phases of the first
    `min_duration` visitors have settled.
    """
    for name, cap in (("max_suggestions", max_suggestions), ("budget", budget)):
        if cap is not None and cap < 1:
            raise ValueError(f"{name} must be at least 1, got {cap}")
    if min_duration < 0:
        raise ValueError(f"min_duration cannot be negative, got {min_duration}")
    cap = min(max_suggestions, budget or max_suggestions)
    rng = np.random.default_rng(seed)
    play = _Play(
        algorithm, environment, traffic or Traffic(), rng, after_phase, budget, min_duration
    )
    while not play.closed:
        if not play.issue_phase(cap) and not play.wait_for_phase():
            break
    return play.result()


def is_wrong(
    winner: int, means: FloatArray, epsilon: float, withdrawn: BoolArray, top: int = 1
) -> bool:
    """Whether `top` arms still on offer beat `winner` by over epsilon, beyond rounding error."""
    rounding = 8 * np.spacing(np.abs(means).max())
    return bool(np.sort(means[~withdrawn])[-top] - means[winner] > epsilon + rounding)


class _Play:
    """The moving parts of a run. The clock counts visitors."""

    def __init__(
        self,
        algorithm: Algorithm[Any],
        environment: Environment,
        traffic: Traffic,
        rng: np.random.Generator,
        after_phase: Hook | None,
        budget: int | None,
        min_duration: int,
    ) -> None:
        self.algorithm, self.traffic, self.rng = algorithm, traffic, rng
        self.after_phase, self.budget, self.min_duration = after_phase, budget, min_duration
        self.eras = [(0, environment), *sorted(traffic.changes, key=lambda change: change[0])]
        self.arm_count = algorithm.problem.arm_count
        self.delay, self.missing, self.window = traffic.per_arm(self.arm_count)
        self.zeros_are_silent = algorithm.problem.missing == "zero"
        self.state = algorithm.start()
        self.standing = algorithm.standing(self.state)
        self.design: Design | None = None
        self.unsettled: deque[Flight] = deque()
        self.pulls = np.zeros(self.arm_count, dtype=np.int64)
        self.withdrawn = np.zeros(self.arm_count, dtype=bool)
        self.clock = self.suggestions = self.rewards = self.phases = self.settled_until = 0
        self.lost = 0.0
        self._check()

    @property
    def closed(self) -> bool:
        return self.standing.closed_reason is not None

    def issue_phase(self, cap: int) -> bool:
        """Serve the next phase, settling earlier ones as they fall due. False if none can open."""
        if self.suggestions >= cap:
            return False
        if self.design is None or self.algorithm.problem.missing:
            self.design = self.algorithm.plan(self.state, self._situation())
        seed = int(self.rng.integers(2**62))
        phase = self.design.open_phase(self.phases + 1, self.suggestions, seed)
        if phase is None:
            return False
        self.phases += 1
        end = self.clock + min(phase.size, cap - self.suggestions)
        flight = Flight(phase, self.clock, self.clock, np.zeros(self.arm_count, dtype=np.int64))
        self.unsettled.append(flight)
        while self.unsettled[0].settles_at < end:
            self._serve_until(int(self.unsettled[0].settles_at))
            # A close or a withdrawal ends the open phase at once.
            if self._settle_due():
                end = self.clock
                break
        self._serve_until(end)
        self._draw(flight)
        arrived = flight.tally().count.sum() == flight.issued.sum()
        prompt = arrived and not (self.zeros_are_silent or self.traffic.scattered)
        wait = self.delay[flight.issued > 0].max(initial=0) if prompt else self.window
        flight.settles_at = self.clock + math.ceil(wait)
        if not self.closed:
            self._settle_due()
        return True

    def wait_for_phase(self) -> bool:
        """Issue nothing until the oldest phase settles. False if none is left."""
        if not self.unsettled:
            return False
        self.clock = max(self.clock, int(self.unsettled[0].settles_at))
        self._settle_due()
        return True

    def result(self) -> Run:
        standing, epsilon = self.standing, self.algorithm.problem.epsilon
        winners = () if self.withdrawn[list(standing.winners)].any() else standing.winners
        winner = winners[0] if winners else None
        reason = standing.closed_reason if winner == standing.winner else "withdrawn"
        means = self.eras[-1][1].means
        advice = self.algorithm.recommend(self.state, self._situation())
        shortfall = None
        if advice is not None:
            shortfall = float(np.sort(means[~self.withdrawn])[-len(advice.arms) :].mean())
            shortfall -= float(means[list(advice.arms)].mean())
            unspent = max((self.budget or 0) - self.suggestions, 0)
            for start, end, environment in self._eras_between(self.clock, self.clock + unspent):
                self.lost += (end - start) * self._gaps(environment)[list(advice.arms)].mean()
        return Run(
            winner=winner,
            leader=standing.leader,
            closed_reason=reason or "budget",
            model_in_use=standing.model_in_use,
            wrong=any(
                is_wrong(arm, means, epsilon, self.withdrawn, len(winners)) for arm in winners
            ),
            rewards=self.rewards,
            visitors=self.clock,
            phases=self.phases,
            pulls=self.pulls,
            recommendation=advice,
            shortfall=shortfall,
            lost=float(self.lost),
            winners=winners,
        )

    def _check(self) -> None:
        for _, environment in self.eras:
            if len(environment.means) != self.arm_count:
                raise ValueError(
                    f"the environment has {len(environment.means)} arms, "
                    f"but the problem has {self.arm_count}"
                )
        if self.zeros_are_silent and self.missing.any():
            raise ValueError("under missing 'zero' no reward is left out: the means include zeros")
        if self.min_duration and not self.algorithm.problem.has_min_duration:
            raise ValueError("min_duration needs a problem with has_min_duration=True")

    def _situation(self) -> Situation:
        opened = []
        if self.algorithm.problem.missing:
            if self.unsettled and self.unsettled[-1].settles_at == np.inf:
                self._draw(self.unsettled[-1])
            arrival = partial(self.traffic.arrived, delay=self.delay, window=self.window)
            opened = [flight.seen(self.clock, arrival, self.rng) for flight in self.unsettled]
        return Situation(
            open_phases=tuple(opened),
            budget=self.budget,
            may_close=self.settled_until >= self.min_duration,
            window=round(self.window),
        )

    def _serve_until(self, time: int) -> None:
        served = max(time - self.clock, 0)
        self.clock += served
        self.suggestions += served

    def _draw(self, flight: Flight) -> None:
        """Draw the rewards of the slots served since the last draw."""
        phase, drift = flight.phase, self.traffic.drift
        shift = drift(phase.number, flight.start) if drift else 0.0
        for start, end, environment in self._eras_between(flight.end, self.clock):
            served = np.zeros(self.arm_count, dtype=np.int64)
            left = phase.slots - flight.issued[phase.arms]
            served[phase.arms] = self._first_slots(left, end - start)
            self.pulls += served
            self.lost += float(served @ self._gaps(environment))
            sent = self.rng.binomial(served, 1 - self.missing) if self.missing.any() else served
            tally = environment.draw(sent, self.rng, shift)
            flight.extend(end, served, tally, self.zeros_are_silent)

    def _eras_between(self, start: int, end: int) -> Iterator[tuple[int, int, Environment]]:
        """The stretches from `start` to `end` with one environment each; always at least one."""
        current = self.eras[0][1]
        for begins, environment in self.eras:
            if begins >= end:
                break
            if begins > start:
                yield start, begins, current
                start = begins
            current = environment
        yield start, end, current

    def _gaps(self, environment: Environment) -> FloatArray:
        best = np.sort(environment.means[~self.withdrawn])[-self.algorithm.problem.top :]
        gaps: FloatArray = best.mean() - environment.means
        return gaps

    def _first_slots(self, slots: IntArray, count: int) -> IntArray:
        """How the first `count` of these slots, in random order, fall among their arms."""
        size = int(slots.sum())
        if count == size:
            return slots
        if size < _LARGEST_URN:
            return self.rng.multivariate_hypergeometric(slots, count)
        return np.minimum(self.rng.multinomial(count, slots / size), slots)

    def _due(self) -> bool:
        return bool(self.unsettled) and self.unsettled[0].settles_at <= self.clock

    def _settle_due(self) -> bool:
        """Settle every complete phase. True if the experiment closed or an arm was withdrawn."""
        withdrawal = False
        while self._due():
            flight = self.unsettled.popleft()
            tally, self.settled_until = flight.tally(), flight.end
            self._adopt(self.algorithm.settle(self.state, flight.phase, tally))
            self.rewards += int(tally.count.sum())
            if self.after_phase is None:
                continue
            counts = self.suggestions, self.rewards
            arm = self.after_phase(
                Progress(self.state, self.standing, flight.phase, tally, *counts)
            )
            if arm is not None:
                self.withdrawn[arm] = withdrawal = True
                self._adopt(self.algorithm.withdraw(self.state, arm, self.phases + 1))
        return self.closed or withdrawal

    def _adopt(self, state: Any) -> None:
        self.standing, self.design = self.algorithm.standing(state), None
        if self.closed:
            self.standing = self.algorithm.standing(state, self._situation())
        self.state = self.algorithm.conclude(state) if self.closed and not self._due() else state
