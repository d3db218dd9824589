"""What every algorithm offers to the service, the simulator and `Experiment`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.phase import Design, Phase
from linbai.priors import Priors
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.tally import Tally

State = TypeVar("State")
ClosedReason = Literal["single_survivor", "within_epsilon", "identical_features", "withdrawn"]
ModelInUse = Literal["linear", "direct"]
HeldBy = Literal["min_duration", "whole_period", "open_phases", "guardrail"]


@dataclass(frozen=True)
class Standing:
    """Who is still in the running, and the result if there is one.

    `held_by` says why there is no result yet, although the evidence would allow one. `shortlist`
    has the best few where `top` is above 1. Once `catalog_changed`, `error_bound` holds for each
    arm that was at some time among the best on offer. `unavailable` arms may return.
    """

    active: BoolArray
    leader: int | None
    winner: int | None
    closed_reason: ClosedReason | None
    tied: tuple[int, ...]
    model_in_use: ModelInUse
    error_bound: float
    held_by: HeldBy | None = None
    shortlist: tuple[int, ...] = ()
    unavailable: tuple[int, ...] = ()
    catalog_changed: bool = False

    @property
    def leaders(self) -> tuple[int, ...]:
        """The arms that a close would name now, the best-looking first."""
        return self.shortlist or (() if self.leader is None else (self.leader,))

    @property
    def winners(self) -> tuple[int, ...]:
        """The certified arms. Their order is not certified."""
        return () if self.winner is None else self.shortlist or (self.winner,)


@dataclass(frozen=True)
class Notice:
    """A warning in plain words. `{0}`, `{1}` in `detail` stand for the names of `arms`."""

    code: str
    detail: str
    arms: tuple[int, ...] = ()


@dataclass(frozen=True)
class Report:
    """Figures per arm. NaN means unknown.

    If `provisional`, means and lifts include the open phases. Evidence and progress never do.
    """

    estimate: FloatArray
    low: FloatArray
    high: FloatArray
    lift: FloatArray
    lift_low: FloatArray
    lift_high: FloatArray
    level: float
    evidence: FloatArray
    threshold: float
    progress: FloatArray
    observed_mean: FloatArray
    predicted: FloatArray
    notices: tuple[Notice, ...]
    provisional: bool = False


@dataclass(frozen=True)
class Recommendation:
    """The arm to ship now. It is not a certified winner.

    Attributes:
        chance_best: The posterior chance that it is the best; `chances` has it for every arm.
        expected_shortfall: The posterior mean of how far it is below the best, in reward units.
        shortfall_bound: It is at most this far below the best, except with the promise's error
            bound, at every look. While unknown it is the reward's range, or None with no range.
        provisional: Whether the arm and the posterior rest on open phases. The bound never does.
        others: The rest of the `top` arms to ship. With any, the bound stays unknown.
    """

    arm: int
    chance_best: float
    expected_shortfall: float
    shortfall_bound: float | None
    provisional: bool
    chances: FloatArray
    others: tuple[int, ...] = ()

    @property
    def arms(self) -> tuple[int, ...]:
        return self.arm, *self.others


@dataclass(frozen=True)
class Outlook:
    """What the traffic to come can do. Each figure is None while unknown, or with no budget.

    Attributes:
        visitors: A range for the further visitors until the close, the last window included.
        chance_of_closing: That the budget's suggestions, once all have settled, certify a winner.
        resolvable_epsilon: With this tolerance the budget would do, even if the contenders tie.
    """

    visitors: tuple[int, int] | None = None
    chance_of_closing: float | None = None
    resolvable_epsilon: float | None = None


class Algorithm(ABC, Generic[State]):
    """Plans phases and settles them. Neither an instance nor a state ever changes.

    A state follows from the calls to the methods that return one, so it can be
    replayed. Without a `situation`, nothing is in flight, there is no budget and no minimum.
    """

    problem: Problem
    dimension: int
    """The rank of the features, or the number of arms where there are none."""

    @abstractmethod
    def start(self) -> State:
        """The state before any reward."""

    @abstractmethod
    def plan(self, state: State, situation: Situation | None = None) -> Design:
        """How to share traffic next."""

    @abstractmethod
    def settle(self, state: State, phase: Phase, tally: Tally) -> State:
        """Take in the next phase in order. Its tally may lack some rewards, or all."""

    @abstractmethod
    def withdraw(self, state: State, arm: int, next_phase: int) -> State:
        """Never serve or name `arm` again. `next_phase` is the first to open from now on."""

    def check_changes(self) -> None:
        """Raise InputError unless `set_available`, `add_arms` and `reopen` work."""
        self.problem.require_live("a change of catalog", "arms")

    def set_available(self, state: State, available: Mapping[int, bool], next_phase: int) -> State:
        """Take arms off offer or bring them back, for reasons that do not follow the results."""
        self.check_changes()
        raise NotImplementedError

    def add_arms(self, state: State) -> State:
        """Take over the state of a problem that had only the first of these arms."""
        self.check_changes()
        raise NotImplementedError

    def reopen(self, state: State, next_phase: int) -> State:
        """Undo `conclude`, and judge the evidence by the arms now on offer."""
        self.check_changes()
        raise NotImplementedError

    def borrow(self, states: Sequence[State]) -> Priors | None:
        """What the states of other segments know, for `Situation.borrowed`, if it can be used."""
        return None

    @abstractmethod
    def ranking(self, state: State, situation: Situation | None = None) -> IntArray:
        """Every arm on offer, the best-looking first. Winners come before all others."""

    @abstractmethod
    def standing(self, state: State, situation: Situation | None = None) -> Standing:
        """The active arms, the leader and the result. `situation` can only hold the result back."""

    @abstractmethod
    def conclude(self, state: State) -> State:
        """Make the result that `standing` gave final. Later phases then only feed the figures."""

    @abstractmethod
    def recommend(self, state: State, situation: Situation | None = None) -> Recommendation | None:
        """The arm to ship now, which is the winner if there is one; None before any reward."""

    @abstractmethod
    def report(self, state: State, situation: Situation | None = None) -> Report:
        """Estimates, intervals, evidence and warnings."""

    @abstractmethod
    def forecast(self, state: State, situation: Situation | None = None) -> tuple[int, int] | None:
        """A range for the rewards still to settle until the close; None while unknown."""

    @abstractmethod
    def outlook(self, state: State, situation: Situation) -> Outlook:
        """The visitors still needed, and what the budget can do."""

    @abstractmethod
    def dump(self, state: State) -> bytes:
        """The state as plain arrays, with a format version."""

    @abstractmethod
    def load(self, stored: bytes) -> State:
        """The inverse of `dump`."""


def ranked(standing: Standing, means: FloatArray, off_offer: BoolArray) -> IntArray:
    """The winners, the other active arms and then the discarded ones, each by their means."""
    winning = np.isin(np.arange(len(means)), standing.winners)
    order = np.lexsort((-means, ~standing.active, ~winning))
    return order[~off_offer[order]]
