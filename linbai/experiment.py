"""An experiment in one process, with no server."""

import json
import warnings
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from random import Random
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbai.algorithm import Notice, Outlook, Recommendation, Report
from linbai.algorithms import build
from linbai.archive import Arrays, pack, unpack
from linbai.arguments import at_least_one, has_objects, whole
from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.encoding import Encoded, EncodedColumn, Features, encode, extend
from linbai.errors import InputError
from linbai.phase import Phase
from linbai.priors import Priors
from linbai.problem import METHOD_VERSION, Problem
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel
from linbai.serving import ServedPhase
from linbai.situation import Situation
from linbai.slates import Place, compose
from linbai.tally import Tally

_KIND, _VERSION = "experiment", 2
_REWARDS = {kind.__name__: kind for kind in (Gaussian, Binary, Bounded)}
_ORDER_CHUNK = 1024
_MOST_AT_ONCE = 1_000_000
_STALLED_PHASES = 30

PriorEntries = Sequence[Mapping[str, float] | None]


class Experiment:
    """Finds the best arm, wrong at most `delta` of the time.

    `features` is a K x d matrix, K objects such as `{"price": 9, "colour": "red"}`, or just the
    number K for a plain A/B/n test. Arms are the indices 0..K-1. Serve `next_phase()` and pass
    the rewards to `observe`, or use `suggest` and `update` one at a time. If rewards lag, keep
    `phase` with each suggestion and pass it back with the reward. Every suggestion needs an
    answer: a reward, None, or `expire`.

    `goal="earn"` favours the best-looking arms, and proves slowly. `budget` is the suggestions that
    can be afforded. `missing="zero"` says that silence means 0, so that open suggestions count in
    plans and figures. No winner is certified until `min_suggestions` have settled.

    `top` is how many arms to find. `priors` has a past `{"mean", "weight"}` or None for each arm.
    """

    def __init__(
        self,
        features: ArrayLike | Sequence[Features] | int,
        reward: RewardModel = Gaussian(),  # noqa: B008 (immutable)
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        algorithm: str = "xy-adaptive",
        model: str = "auto",
        control: int | None = None,
        alpha: float = 0.1,
        seed: int = 0,
        method_version: int = METHOD_VERSION,
        goal: str = "prove",
        budget: int | None = None,
        missing: str | None = None,
        control_share: float | None = None,
        min_suggestions: int | None = None,
        top: int = 1,
        priors: PriorEntries | None = None,
    ) -> None:
        arm_count, encoded = _arms(features)
        self._columns = encoded.columns
        self._min_suggestions = at_least_one(min_suggestions, "min_suggestions")
        self.problem = Problem(
            arm_count=arm_count,
            features=encoded.matrix,
            reward=reward,
            delta=float(delta),
            epsilon=float(epsilon),
            algorithm=algorithm,
            model=model,
            control=None if control is None else whole(control, "control"),
            alpha=float(alpha),
            method_version=whole(method_version, "method_version"),
            goal=goal,
            missing=missing,
            control_share=None if control_share is None else float(control_share),
            has_min_duration=min_suggestions is not None,
            top=whole(top, "top"),
            priors=None if priors is None else Priors.of(priors),
        )
        self._algorithm = build(self.problem)
        self._seed = whole(seed, "seed")
        self._open: deque[ServedPhase] = deque()
        self._upcoming: deque[int] = deque()
        self._phases = self._issued = self._samples = self._late_slates = 0
        self._lenders: list[Experiment] = []
        self._ranked: tuple[Any, int, list[int]] | None = None
        self.budget = budget
        self._adopt(self._algorithm.start())

    @property
    def budget(self) -> int | None:
        """The suggestions that can be afforded. Raising it reopens an experiment that it closed."""
        return self._budget

    @budget.setter
    def budget(self, budget: int | None) -> None:
        budget = at_least_one(budget, "budget")
        if budget is not None and budget < max(self._issued, self._min_suggestions or 0):
            least = "min_suggestions" if budget >= self._issued else "the suggestions so far"
            raise InputError(f"budget must be at least {least}: {budget}", field="budget")
        self._budget = budget
        if budget is not None:
            self._cut_short(budget - self._issued)

    @property
    def spent(self) -> bool:
        """Whether the budget is used up. The experiment closes once the last rewards are in."""
        return self._budget is not None and self._issued >= self._budget

    @property
    def closed(self) -> bool:
        return self.closed_reason is not None

    @property
    def closed_reason(self) -> str | None:
        """With "budget" there is no winner, only a `recommendation`."""
        return self._standing.closed_reason or ("budget" if self.spent and not self._open else None)

    @property
    def held_by(self) -> str | None:
        """Why there is no winner yet, although the evidence would allow one."""
        return self._standing.held_by

    @property
    def winner(self) -> int | None:
        """The certified arm. It assumes linear rewards if `model_in_use` is "linear"."""
        return self._standing.winner

    @property
    def winners(self) -> list[int]:
        """The `top` certified arms, or none. The best-looking is first, which is not certified."""
        return list(self._standing.winners)

    @property
    def leader(self) -> int | None:
        return self._standing.leader

    @property
    def active(self) -> IntArray:
        """The indices of the arms still in the running."""
        return np.flatnonzero(self._standing.active)

    @property
    def model_in_use(self) -> str:
        return self._standing.model_in_use

    @property
    def error_bound(self) -> float:
        """`delta`, or twice that once a withdrawal has restarted the evidence."""
        return self._standing.error_bound

    @property
    def samples(self) -> int:
        """The number of rewards received."""
        return self._samples

    @property
    def phase(self) -> int:
        """The number of the phase that the latest suggestion belongs to."""
        return self._phases

    @property
    def pending(self) -> int:
        """The number of suggestions with no answer yet."""
        return sum(int(current.pending.sum()) for current in self._open)

    def next_phase(self) -> IntArray:
        """The arms of a phase in serving order. One of over a million slots comes in parts."""
        current = self._issuing()
        stop = min(current.issued + _MOST_AT_ONCE, current.slots)
        arms = current.phase.order(current.issued, stop)
        self._upcoming.clear()
        current.pending += np.bincount(arms, minlength=self.problem.arm_count)
        current.issued += len(arms)
        self._issued += len(arms)
        return arms

    def suggest(self) -> int:
        """The arm to serve next."""
        current = self._issuing()
        arm = self._next_slot(current)
        current.pending[arm] += 1
        return arm

    def slate(self, count: int, exclude: Collection[int] = ()) -> list[Place]:
        """Up to `count` distinct arms for one visitor, in the order to show.

        Answer the places that are `counted`, and no others. After the close none is.
        """
        if whole(count, "count") < 1:
            raise InputError(f"count must be at least 1: {count}", field="count")
        current = None if self.closed or self.spent else self._issuing()
        slots = []
        if current is not None:
            left = current.slots - current.issued
            slots = [self._next_slot(current) for _ in range(min(count, left))]
        if not self._ranked or self._ranked[0] is not self._state or self._ranked[1] != self.phase:
            ranking = self._algorithm.ranking(self._state, self._situation())
            self._ranked = self._state, self.phase, ranking.tolist()
        self._late_slates = self._late_slates + 1 if current is None else 0
        rng = Random(f"{self._seed} {self._issued} {self._late_slates}")
        places = compose(slots, count, self._ranked[2], exclude, rng)
        if current is not None:
            current.pending[[place.arm for place in places if place.counted]] += 1
            self._settle_complete_phases()
        return places

    def update(self, arm: int, reward: float | None, phase: int | None = None) -> None:
        """Answer one suggestion, made in `phase`; None says that no reward came."""
        self.observe([arm], [reward], phase)

    def observe(self, arms: ArrayLike, rewards: Any, phase: int | None = None) -> None:
        """Answer many suggestions, all made in `phase`. On a ValueError nothing is recorded.

        A reward that is None or masked is left out. With no `phase`, a reward answers its arm's
        oldest open suggestion, which is right only if rewards come in the order suggested.
        """
        shown, values, arrived = self._checked(arms, rewards)
        if not len(shown):
            return
        count = self.problem.arm_count
        phases = [item for item in self._open if phase is None or item.phase.number == phase]
        answers = np.bincount(shown, minlength=count)
        excess = answers - sum(current.pending for current in phases)
        if excess.max() > 0:
            where = "" if phase is None else f" in phase {phase}"
            raise ValueError(f"arm {excess.argmax()} has more rewards than open suggestions{where}")
        if len(phases) > 1 and np.max(sum(item.pending[shown] > 0 for item in phases)) > 1:
            warnings.warn(
                "This arm has open suggestions in several phases. Pass phase= with each reward: "
                "unless rewards come in the order suggested, the winner may be wrong.",
                stacklevel=2,
            )

        # An arm's first rewards go to its oldest phase.
        order = np.argsort(shown, kind="stable")
        turn = np.empty(len(shown), dtype=np.int64)
        turn[order] = np.arange(len(shown)) - (np.cumsum(answers) - answers)[shown[order]]
        for current in phases:
            room = current.pending[shown]
            here = (turn >= 0) & (turn < room)
            turn -= room
            if here.any():
                current.pending -= np.bincount(shown[here], minlength=count)
                current.arms.append(shown[here & arrived])
                current.rewards.append(values[here & arrived])
        self._samples += int(arrived.sum())
        self._settle_complete_phases()

    def expire(self, phase: int | None = None, reward: float | None = None) -> None:
        """Answer every open suggestion up to `phase`, or all of them, with `reward`.

        None leaves them out. Pass 0 where silence means no click or no purchase.
        """
        last = self._phases if phase is None else whole(phase, "phase")
        # The newest first, so that all of them settle together, before any close.
        for current in [item for item in reversed(self._open) if item.phase.number <= last]:
            arms = np.repeat(np.arange(self.problem.arm_count), current.pending)
            self.observe(arms, np.full(len(arms), reward), current.phase.number)

    def withdraw(self, arm: int) -> None:
        """Never suggest or name `arm` again. Its open suggestions still need an answer."""
        arm = whole(arm, "arm")
        if not 0 <= arm < self.problem.arm_count:
            raise ValueError(f"arm must be from 0 to {self.problem.arm_count - 1}: {arm}")
        self._adopt(self._algorithm.withdraw(self._state, arm, self._phases + 1))
        self._cut_short(0)

    def set_available(self, arm: int, available: bool) -> None:
        """Take `arm` off offer or bring it back, for a reason such as stock, never for its results.

        A result is taken back if a winner goes or an arm returns, unless the evidence still holds.
        """
        arm, next_phase = whole(arm, "arm"), self._phases + 1
        state = self._algorithm.set_available(self._state, {arm: bool(available)}, next_phase)
        if state is self._state:
            return
        if self.winners and (available or arm in self.winners):
            state = self._algorithm.reopen(state, next_phase)
        self._adopt(state)
        self._cut_short(0, interrupted=False)

    def add_arms(
        self, features: ArrayLike | Sequence[Features] | int, priors: PriorEntries | None = None
    ) -> list[int]:
        """Add arms, described like the first ones, and return their indices. This reopens."""
        old, rows = self.problem, _rows(features)
        encoded = extend(Encoded(old.features, self._columns), rows)
        entries = old.priors.entries() if old.priors else [None] * old.arm_count
        problem = replace(
            old,
            arm_count=old.arm_count + len(rows),
            features=encoded.matrix,
            priors=Priors.of([*entries, *([None] * len(rows) if priors is None else priors)]),
        )
        algorithm = build(problem)
        state = algorithm.reopen(algorithm.add_arms(self._state), self._phases + 1)
        self.problem, self._algorithm, self._columns = problem, algorithm, encoded.columns
        for current in self._open:
            current.pending = np.pad(current.pending, (0, len(rows)))
        self._adopt(state)
        self._cut_short(0, interrupted=False)
        return list(range(old.arm_count, problem.arm_count))

    def borrow_from(self, segments: Iterable["Experiment"]) -> None:
        """Plan with what other segments' experiments learn of the same arms. `save` omits this."""
        self._lenders = [other for other in segments if other is not self]

    def recommendation(self) -> Recommendation | None:
        """The arm to ship now, and how much that could lose; None before any reward."""
        return self._algorithm.recommend(self._state, self._situation())

    def outlook(self) -> Outlook:
        """The chance of a winner within the budget, and the epsilon that the budget can resolve."""
        return self._algorithm.outlook(self._state, self._situation())

    def report(self) -> Report:
        """Estimates, intervals, evidence and warnings. With `missing` set, open phases show too."""
        report = self._algorithm.report(self._state, self._situation())
        if len(self._open) < _STALLED_PHASES or self.problem.missing:
            return report
        stalled = Notice("waiting_on_rewards", self._describe_stall())
        return replace(report, notices=(*report.notices, stalled))

    def forecast(self) -> tuple[int, int] | None:
        """A range for the further rewards until the close; None while it is too early to say."""
        return self._algorithm.forecast(self._state, self._situation())

    def save(self) -> bytes:
        """Everything needed to go on exactly from here, open suggestions included."""
        settings = {item.name: getattr(self.problem, item.name) for item in fields(self.problem)}
        features, count = settings.pop("features"), settings.pop("arm_count")
        reward = settings.pop("reward")
        del settings["has_min_duration"]
        settings["priors"] = settings["priors"] and settings["priors"].entries()
        settings |= {"budget": self._budget, "min_suggestions": self._min_suggestions}
        arrays = {
            "features": count if features is None else features,
            "state": np.frombuffer(self._algorithm.dump(self._state), dtype=np.uint8),
        }
        for index, current in enumerate(self._open):
            arrays[f"arms{index}"], arrays[f"rewards{index}"] = current.collected()
            arrays[f"pending{index}"] = current.pending
        arrays["header"] = json.dumps(
            {
                "settings": {**settings, "seed": self._seed},
                "reward": [type(reward).__name__, {k: float(v) for k, v in asdict(reward).items()}],
                "columns": [asdict(column) for column in self._columns],
                "counts": [self._phases, self._issued, self._samples],
                "open": [[item.phase.to_dict(), item.slots, item.issued] for item in self._open],
            }
        )
        return pack(_KIND, _VERSION, arrays)

    @classmethod
    def restore(cls, saved: bytes) -> "Experiment":
        """The experiment that `save` stored."""
        arrays = unpack(_KIND, _VERSION, saved, [_with_method_version])
        header, features = json.loads(str(arrays["header"])), arrays["features"]
        kind, parameters = header["reward"]
        experiment = cls(
            features if features.ndim else int(features),
            _REWARDS[kind](**parameters),
            **header["settings"],
        )
        experiment._columns = [EncodedColumn(**each) for each in header.get("columns", [])]
        experiment._phases, experiment._issued, experiment._samples = header["counts"]
        for index, (phase, slots, issued) in enumerate(header["open"]):
            current = ServedPhase(Phase.from_dict(phase), slots, arrays[f"pending{index}"], issued)
            current.arms.append(arrays[f"arms{index}"])
            current.rewards.append(arrays[f"rewards{index}"])
            experiment._open.append(current)
        experiment._adopt(experiment._algorithm.load(arrays["state"].tobytes()))
        return experiment

    def _checked(self, arms: ArrayLike, rewards: Any) -> tuple[IntArray, FloatArray, BoolArray]:
        """The arms, their rewards, and which of those arrived."""
        shown, given = np.asarray(arms), np.asarray(rewards)
        if shown.ndim != 1 or shown.shape != given.shape:
            raise ValueError(
                f"arms and rewards must be lists of one length: {shown.shape}, {given.shape}"
            )
        last = self.problem.arm_count - 1
        if len(shown) and (shown.dtype.kind not in "iu" or shown.min() < 0 or shown.max() > last):
            raise ValueError(f"arms must be whole numbers from 0 to {last}")
        arrived = np.ones(len(given), dtype=np.bool_)
        if isinstance(rewards, np.ma.MaskedArray):
            arrived &= ~rewards.mask
        if given.dtype == object:
            arrived &= np.array([reward is not None for reward in given], dtype=np.bool_)
        values = given.astype(np.float64)
        if self.problem.missing == "zero":
            values, arrived = np.where(arrived, values, 0.0), np.ones_like(arrived)
        self.problem.reward.check(values[arrived])
        return shown.astype(np.int64), values, arrived

    def _describe_stall(self) -> str:
        oldest = self._open[0]
        return (
            f"Phase {oldest.phase.number} still waits for {oldest.pending.sum()} of its rewards, "
            "so no later phase can count. Answer them, or call expire()."
        )

    def _cut_short(self, more: int, interrupted: bool = True) -> None:
        """Let the latest phase issue only so many more. `interrupted` if its rewards may be why."""
        if self._open and (latest := self._open[-1]).slots > latest.issued + more:
            latest.slots = latest.issued + more
            latest.phase = replace(
                latest.phase, interrupted=interrupted or latest.phase.interrupted
            )
            self._upcoming.clear()
            self._settle_complete_phases()

    def _adopt(self, state: Any) -> None:
        self._standing = self._algorithm.standing(state)
        if self._standing.closed_reason:
            self._standing = self._algorithm.standing(state, self._situation())
        self._state = self._algorithm.conclude(state) if self._standing.closed_reason else state

    def _situation(self) -> Situation:
        settled = self._issued - sum(current.issued for current in self._open)
        return Situation(
            open_phases=tuple(current.shown(self.problem.reward) for current in self._open),
            budget=self._budget,
            may_close=settled >= (self._min_suggestions or 0),
        )

    def _issuing(self) -> ServedPhase:
        if self.closed:
            raise ValueError(f"the experiment has closed ({self.closed_reason})")
        if self.spent:
            raise ValueError(
                f"the budget is spent, and {self.pending} suggestions still need an answer"
            )
        if self._open and self._open[-1].issued < self._open[-1].slots:
            return self._open[-1]
        count = self.problem.arm_count
        lent = [other._state for other in self._lenders if other.problem.arm_count == count]
        situation = replace(self._situation(), borrowed=self._algorithm.borrow(lent))
        design = self._algorithm.plan(self._state, situation)
        phase = design.open_phase(self._phases + 1, self._issued, self._seed)
        if phase is None:
            raise ValueError(f"{self.problem.algorithm} needs this phase's rewards before the next")
        if len(self._open) == _STALLED_PHASES and not self.problem.missing:
            warnings.warn(self._describe_stall(), stacklevel=3)
        self._phases += 1
        pending = np.zeros(self.problem.arm_count, dtype=np.int64)
        slots = phase.size if self._budget is None else min(phase.size, self._budget - self._issued)
        self._open.append(ServedPhase(phase, slots, pending))
        return self._open[-1]

    def _next_slot(self, current: ServedPhase) -> int:
        if not self._upcoming:
            stop = min(current.issued + _ORDER_CHUNK, current.slots)
            self._upcoming.extend(current.phase.order(current.issued, stop).tolist())
        current.issued += 1
        self._issued += 1
        return self._upcoming.popleft()

    def _settle_complete_phases(self) -> None:
        state = self._state
        while self._open:
            oldest = self._open[0]
            if oldest.issued < oldest.slots or oldest.pending.any():
                break
            tally = Tally.of(*oldest.collected(), self.problem.reward)
            state = self._algorithm.settle(state, oldest.phase, tally)
            self._open.popleft()
        if state is not self._state:
            self._adopt(state)


def _arms(features: Any) -> tuple[int, Encoded]:
    """The number of arms, and their matrix if they have one. Only objects give it columns."""
    if isinstance(features, int | np.integer):
        return int(features), Encoded(None, [])
    encoded = encode(list(features)) if has_objects(features) else Encoded(features, [])
    return len(features), encoded


def _rows(features: Any) -> list[Features]:
    """One entry for each arm to add."""
    if isinstance(features, int | np.integer):
        rows: list[Features] = [None] * int(features)
    else:
        rows = list(features) if has_objects(features) else [list(row) for row in features]
    if not rows:
        raise InputError("there must be at least one arm to add", field="arms")
    return rows


def _with_method_version(arrays: Arrays) -> Arrays:
    """Format 1 had only one method to name."""
    header = json.loads(str(arrays["header"]))
    header["settings"]["method_version"] = 1
    return arrays | {"header": np.array(json.dumps(header))}
