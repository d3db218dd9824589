"""What a driver knows and the state does not: phases in flight, the budget and the clock."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbai.arrays import IntArray
from linbai.phase import Phase
from linbai.problem import Problem
from linbai.tally import Tally


@dataclass(frozen=True)
class OpenPhase:
    """A phase that has not settled: the suggestions `issued` per arm, and its `tally` so far."""

    phase: Phase
    issued: IntArray
    tally: Tally

    def so_far(self, problem: Problem) -> Tally:
        """The tally if nothing more arrived: under `missing="zero"` what is pending counts as 0."""
        if problem.missing != "zero":
            return self.tally
        pending = self.issued - self.tally.counts(problem.arm_count)
        arms = np.flatnonzero(pending > 0)
        zeros = np.zeros(len(arms))
        silent = Tally(arms, problem.reward.bins(zeros), pending[arms], zeros, zeros)
        return Tally.merged([self.tally, silent])


@dataclass(frozen=True, kw_only=True)
class Situation:
    """Nothing here is evidence. It shapes plans and figures, and can hold a close back.

    Attributes:
        open_phases: Every phase that has opened and not settled, oldest first.
        budget: How many suggestions can be afforded in all, those so far included.
        may_close: False until the settled phases cover the minimum duration.
        window: How many visitors come during one reward window. Only the outlook uses it.
    """

    open_phases: tuple[OpenPhase, ...] = ()
    budget: int | None = None
    may_close: bool = True
    window: int = 0

    @cached_property
    def in_flight(self) -> int:
        """The suggestions of the open phases."""
        return sum(int(each.issued.sum()) for each in self.open_phases)
