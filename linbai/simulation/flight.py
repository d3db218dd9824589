"""A simulated phase from its opening until it settles, and the rewards that have arrived."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.phase import Phase
from linbai.situation import OpenPhase
from linbai.tally import Tally

# The chance that each arm's reward has arrived, for a column of ages in visitors.
Arrival = Callable[[FloatArray], FloatArray]
_MOMENTS = (np.arange(8)[:, None] + 0.5) / 8


@dataclass
class _Stretch:
    """The rewards of the visitors from `start` to `end`. `waiting` ones have yet to arrive."""

    start: int
    end: int
    tally: Tally
    sent: IntArray
    waiting: IntArray
    share: FloatArray | float = 0.0

    def arrived(self, clock: int, arrival: Arrival, rng: np.random.Generator) -> Tally:
        tally = self.tally
        if self.waiting.any():
            ages = clock - self.start - _MOMENTS * (self.end - self.start)
            share = arrival(ages).mean(axis=0)[tally.arm]
            chance = np.clip((share - self.share) / np.maximum(1 - self.share, 1e-12), 0, 1)
            self.waiting, self.share = self.waiting - rng.binomial(self.waiting, chance), share
        count = self.sent - self.waiting
        rows, part = np.flatnonzero(count), count / tally.count
        total, scatter = (tally.total * part)[rows], (tally.scatter * part)[rows]
        return Tally(tally.arm[rows], tally.bin[rows], count[rows], total, scatter)


@dataclass
class Flight:
    """`issued` counts the slots per arm whose rewards have been drawn: those up to `end`."""

    phase: Phase
    start: int
    end: int
    issued: IntArray
    settles_at: float = np.inf
    _stretches: list[_Stretch] = field(default_factory=list)
    _all_arrived: OpenPhase | None = None

    def extend(self, end: int, served: IntArray, tally: Tally, zeros_are_silent: bool) -> None:
        sent = tally.count * ((tally.total != 0) | (not zeros_are_silent))
        self._stretches.append(_Stretch(self.end, end, tally, sent, sent))
        self.end, self.issued, self._all_arrived = end, self.issued + served, None

    def tally(self) -> Tally:
        """Every reward that will ever arrive."""
        return _merged([stretch.tally for stretch in self._stretches])

    def seen(self, clock: int, arrival: Arrival, rng: np.random.Generator) -> OpenPhase:
        if self._all_arrived is not None:
            return self._all_arrived
        tally = _merged([stretch.arrived(clock, arrival, rng) for stretch in self._stretches])
        opened = OpenPhase(self.phase, self.issued, tally)
        if not any(stretch.waiting.any() for stretch in self._stretches):
            self._all_arrived = opened
        return opened


def _merged(tallies: list[Tally]) -> Tally:
    return tallies[0] if len(tallies) == 1 else Tally.merged(tallies)
