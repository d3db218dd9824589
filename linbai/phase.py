"""A design says how to share traffic; a phase is one batch of slots drawn from it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.priors import Priors
from linbai.rounding import apportion, round_at_random
from linbai.shuffle import shuffled


@dataclass(frozen=True)
class Phase:
    """`slots[i]` slots for arm `arms[i]`, served in an order fixed by `seed`.

    `horizon`, `disputed` and `borrowed` come from its design. A phase is `interrupted` if someone
    who could see its rewards cut it short; it can then lower the evidence, but not raise it.
    """

    number: int
    arms: IntArray
    slots: IntArray
    seed: int
    horizon: int | None = None
    disputed: int | None = None
    interrupted: bool = False
    borrowed: Priors | None = None

    @property
    def size(self) -> int:
        return int(self.slots.sum())

    def order(self, start: int, stop: int) -> IntArray:
        """The arms of slots start..stop-1, cut off at the end of the phase."""
        if start < 0:
            raise ValueError(f"start must be at least 0: {start}")
        stop = max(0, min(stop, self.size))
        positions = shuffled(self.size, self.seed, min(start, stop), stop)
        return self.arms[np.searchsorted(np.cumsum(self.slots), positions, side="right")]

    def to_dict(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "arms": self.arms.tolist(),
            "slots": self.slots.tolist(),
            "seed": self.seed,
            "horizon": self.horizon,
            "disputed": self.disputed,
            "interrupted": self.interrupted,
            **_stored(self.borrowed),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Phase":
        return cls(
            number=stored["number"],
            arms=np.array(stored["arms"], dtype=np.int64),
            slots=np.array(stored["slots"], dtype=np.int64),
            seed=stored["seed"],
            horizon=stored.get("horizon"),
            disputed=stored.get("disputed"),
            interrupted=stored.get("interrupted", False),
            borrowed=_borrowed(stored),
        )


@dataclass(frozen=True)
class Design:
    """Arm `arms[i]` gets a share of traffic in proportion to `weights[i]`.

    A phase has `growth` times all suggestions so far, and at least `min_slots`. Every arm has a
    slot in every phase, except the `optional` ones, whose shares hold on average. No phase opens
    after `last_phase`, for an algorithm that must see one phase before it plans the next.

    `reserved` is an arm and the least share that it keeps in every phase, after rounding.
    `horizon` is the budget that stakes are sized for. `disputed` is the arm whose close the open
    phases were holding back when this was planned. `borrowed` is what other segments knew then.
    """

    arms: IntArray
    weights: FloatArray
    min_slots: int
    growth: float = 0.05
    optional: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    last_phase: int | None = None
    reserved: tuple[int, float] | None = None
    horizon: int | None = None
    disputed: int | None = None
    borrowed: Priors | None = None

    def shares(self, arm_count: int) -> FloatArray:
        """The planned share of traffic of every arm."""
        shares = np.zeros(arm_count)
        shares[self.arms] = self.weights / self.weights.sum()
        return shares

    def open_phase(self, number: int, issued: int, seed: int) -> Phase | None:
        """The next phase, after `issued` suggestions; None while the last one must settle first."""
        if self.last_phase is not None and number > self.last_phase:
            return None
        rng = np.random.default_rng([seed % 2**64, number])
        size = max(self.min_slots, round(self.growth * issued), 1)
        if len(self.optional):
            slots = round_at_random(self.weights * (size / self.weights.sum()), rng)
            least = np.ones(self.arms.max() + 1, dtype=np.int64)
            least[self.optional] = 0
            slots = np.maximum(slots, least[self.arms])
        else:
            slots = apportion(self.weights, size)
        if self.reserved is not None:
            kept, share = self.arms == self.reserved[0], self.reserved[1]
            owed = math.ceil(slots[~kept].sum() * share / (1 - share) - 1e-9)
            slots[kept] = np.maximum(slots[kept], owed)
        served = slots > 0
        # 53 bits survive any JSON reader.
        order = int(rng.random() * 2**53)
        phase = Phase(number, self.arms[served], slots[served], order, self.horizon, self.disputed)
        return replace(phase, borrowed=self.borrowed)

    def without(self, withdrawn: BoolArray) -> "Design":
        """This design less the withdrawn arms; an even split of the others if none is left."""
        if withdrawn.all():
            raise ValueError("every arm is withdrawn")
        kept = ~withdrawn[self.arms]
        if not self.weights[kept].any():
            arms = np.flatnonzero(~withdrawn)
            return replace(self, arms=arms, weights=np.ones(len(arms)), optional=arms)
        optional = self.optional[~withdrawn[self.optional]]
        return replace(self, arms=self.arms[kept], weights=self.weights[kept], optional=optional)

    def to_dict(self) -> dict[str, Any]:
        return {
            "arms": self.arms.tolist(),
            "weights": self.weights.tolist(),
            "min_slots": int(self.min_slots),
            "growth": float(self.growth),
            "optional": self.optional.tolist(),
            "last_phase": self.last_phase,
            "reserved": None if self.reserved is None else list(self.reserved),
            "horizon": self.horizon,
            "disputed": self.disputed,
            **_stored(self.borrowed),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Design":
        return cls(
            arms=np.array(stored["arms"], dtype=np.int64),
            weights=np.array(stored["weights"], dtype=np.float64),
            min_slots=stored["min_slots"],
            growth=stored["growth"],
            optional=np.array(stored["optional"], dtype=np.int64),
            last_phase=stored["last_phase"],
            reserved=tuple(stored["reserved"]) if stored.get("reserved") else None,
            horizon=stored.get("horizon"),
            disputed=stored.get("disputed"),
            borrowed=_borrowed(stored),
        )


def _stored(borrowed: Priors | None) -> dict[str, Any]:
    return {} if borrowed is None else {"borrowed": borrowed.to_dict()}


def _borrowed(stored: dict[str, Any]) -> Priors | None:
    return Priors.from_dict(stored["borrowed"]) if "borrowed" in stored else None
