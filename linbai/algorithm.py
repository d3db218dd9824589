"""What every algorithm offers to the service, the simulator and `Experiment`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from linbai.arrays import BoolArray, FloatArray
from linbai.phase import Design, Phase
from linbai.problem import Problem
from linbai.tally import Tally

State = TypeVar("State")
ClosedReason = Literal["single_survivor", "within_epsilon", "identical_features", "withdrawn"]
ModelInUse = Literal["linear", "direct"]


@dataclass(frozen=True)
class Standing:
    """Who is still in the running, and the result if there is one."""

    active: BoolArray
    leader: int | None
    winner: int | None
    closed_reason: ClosedReason | None
    tied: tuple[int, ...]
    model_in_use: ModelInUse
    error_bound: float


@dataclass(frozen=True)
class Notice:
    """A warning in plain words. `{0}`, `{1}` in `detail` stand for the names of `arms`."""

    code: str
    detail: str
    arms: tuple[int, ...] = ()


@dataclass(frozen=True)
class Report:
    """Figures per arm, from settled phases. NaN means unknown."""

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


class Algorithm(ABC, Generic[State]):
    """Plans phases and settles them. Neither an instance nor a state ever changes."""

    problem: Problem
    dimension: int
    """The rank of the features, or the number of arms where there are none."""

    @abstractmethod
    def start(self) -> State:
        """The state before any reward."""

    @abstractmethod
    def plan(self, state: State) -> Design:
        """How to share traffic next."""

    @abstractmethod
    def settle(self, state: State, phase: Phase, tally: Tally) -> State:
        """Take in the next phase in order. Its tally may lack some rewards, or all."""

    @abstractmethod
    def withdraw(self, state: State, arm: int, next_phase: int) -> State:
        """Never serve or name `arm` again. `next_phase` is the first to open from now on."""

    @abstractmethod
    def standing(self, state: State) -> Standing:
        """The active arms, the leader and the result."""

    @abstractmethod
    def report(self, state: State) -> Report:
        """Estimates, intervals, evidence and warnings."""

    @abstractmethod
    def forecast(self, state: State) -> tuple[int, int] | None:
        """A range for the further rewards until the close; None while unknown."""

    @abstractmethod
    def dump(self, state: State) -> bytes:
        """The state as plain arrays, with a format version."""

    @abstractmethod
    def load(self, stored: bytes) -> State:
        """The inverse of `dump`."""
