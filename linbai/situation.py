"""What a driver knows and the state does not: phases in flight, the budget and the clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbai.arrays import IntArray
from linbai.phase import Phase
from linbai.priors import Priors
from linbai.problem import Problem
from linbai.tally import Tally


@dataclass(frozen=True)
class OpenPhase:
    """A phase that has not settled: the suggestions `issued` per arm, and its `tally` so far."""

    phase: Phase
    issued: IntArray
    tally: Tally


def so_far(problem: Problem, phases: Sequence[OpenPhase]) -> Tally:
    """One tally of one or more open phases. Under `missing="zero"` what is pending counts as 0."""
    tallies = [each.tally for each in phases]
    if problem.missing == "zero":
        pending = np.sum([e.issued - e.tally.counts(problem.arm_count) for e in phases], axis=0)
        arms = np.flatnonzero(pending > 0)
        zeros = np.zeros(len(arms))
        tallies.append(Tally(arms, problem.reward.bins(zeros), pending[arms], zeros, zeros))
    return Tally.merged(tallies)


@dataclass(frozen=True, kw_only=True)
class Situation:
    """Nothing here is evidence. It shapes plans and figures, and can hold a close back.

    Attributes:
        open_phases: Every phase that has opened and not settled, oldest first.
        budget: How many suggestions can be afforded in all, those so far included.
        may_close: False until the settled phases cover the minimum duration.
        window: How many visitors come during one reward window. Only the outlook uses it.
        suspects: Arms that seem to break a guardrail, and so may not win yet.
        borrowed: What `Algorithm.borrow` made of the other segments. Only a plan uses it.
    """

    open_phases: tuple[OpenPhase, ...] = ()
    budget: int | None = None
    may_close: bool = True
    window: int = 0
    suspects: frozenset[int] = frozenset()
    borrowed: Priors | None = None

    @cached_property
    def in_flight(self) -> int:
        """The suggestions of the open phases."""
        return sum(int(each.issued.sum()) for each in self.open_phases)
