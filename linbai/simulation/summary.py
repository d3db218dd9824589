"""Many seeded runs, and what they add up to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv

from linbai.algorithm import Algorithm
from linbai.arrays import FloatArray, IntArray
from linbai.simulation.environments import Environment
from linbai.simulation.run import DEFAULT_CAP, Hook, Run, run
from linbai.simulation.traffic import Traffic


def binomial_interval(events: int, trials: int, level: float = 0.95) -> tuple[float, float]:
    """The exact (Clopper-Pearson) interval for a rate seen `events` times in `trials`."""
    if not 0 <= events <= trials or trials < 1:
        raise ValueError(f"cannot have {events} events in {trials} trials")
    tail = (1 - level) / 2
    low = betaincinv(events, trials - events + 1, tail) if events else 0.0
    high = betaincinv(events + 1, trials - events, 1 - tail) if events < trials else 1.0
    return float(low), float(high)


@dataclass(frozen=True)
class Spread:
    """A figure over many runs. Eight runs in ten fall between `low` and `high`."""

    mean: float
    standard_error: float
    median: float
    low: float
    high: float
    min: float
    max: float

    @classmethod
    def of(cls, counts: IntArray | Sequence[float]) -> Self:
        """Summarise `counts`. The standard error, of the mean, is NaN for a single run."""
        values = np.asarray(counts)
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return cls(
            float(values.mean()),
            float(error),
            median,
            low,
            high,
            values.min().item(),
            values.max().item(),
        )


@dataclass(frozen=True)
class Summary:
    """The cost and the error rate of some runs.

    A run that reached the cap counts with what it had used, so with any `capped` the costs are
    lower bounds. It named no winner, so it is not wrong.
    """

    runs: tuple[Run, ...]

    @classmethod
    def of(cls, runs: Iterable[Run]) -> Self:
        summary = cls(tuple(runs))
        if not summary.runs:
            raise ValueError("a summary needs at least one run")
        return summary

    @property
    def rewards(self) -> Spread:
        return Spread.of([each.rewards for each in self.runs])

    @property
    def visitors(self) -> Spread:
        return Spread.of([each.visitors for each in self.runs])

    @property
    def pulls(self) -> FloatArray:
        """Mean suggestions per arm."""
        return np.asarray(np.mean([each.pulls for each in self.runs], axis=0))

    @property
    def lost(self) -> Spread:
        """The reward lost against always showing the best arm."""
        return Spread.of([each.lost for each in self.runs])

    @property
    def shortfall(self) -> Spread | None:
        """How far the recommended arm truly was below the best; None if no run had one."""
        known = [each.shortfall for each in self.runs if each.shortfall is not None]
        return Spread.of(known) if known else None

    @property
    def shortfall_bound(self) -> Spread | None:
        """The bounds that were given; None if no run had one."""
        advice = [each.recommendation for each in self.runs if each.recommendation]
        known = [each.shortfall_bound for each in advice if each.shortfall_bound is not None]
        return Spread.of(known) if known else None

    @property
    def bounds_broken(self) -> int:
        return sum(each.bound_broken for each in self.runs)

    @property
    def errors(self) -> int:
        return sum(each.wrong for each in self.runs)

    @property
    def error_rate(self) -> float:
        return self.errors / len(self.runs)

    @property
    def error_interval(self) -> tuple[float, float]:
        """A 95% interval for the error rate."""
        return binomial_interval(self.errors, len(self.runs))

    @property
    def closed_reasons(self) -> Counter[str]:
        return Counter(each.closed_reason for each in self.runs)

    @property
    def capped(self) -> int:
        return self.closed_reasons["budget"]


def repeat(
    algorithm: Algorithm[Any],
    environment: Environment,
    runs: int = 100,
    seed: int = 0,
    *,
    traffic: Traffic | None = None,
    max_suggestions: int = DEFAULT_CAP,
    after_phase: Hook | None = None,
    budget: int | None = None,
    min_duration: int = 0,
) -> Iterator[Run]:
    """Yield independent runs. A seed's first runs are the same however many follow."""
    for index in range(runs):
        yield run(
            algorithm,
            environment,
            np.random.SeedSequence(seed, spawn_key=(index,)),
            traffic=traffic,
            max_suggestions=max_suggestions,
            after_phase=after_phase,
            budget=budget,
            min_duration=min_duration,
        )


def simulate(
    algorithm: Algorithm[Any],
    environment: Environment,
    runs: int = 100,
    seed: int = 0,
    *,
    traffic: Traffic | None = None,
    max_suggestions: int = DEFAULT_CAP,
    budget: int | None = None,
    min_duration: int = 0,
) -> Summary:
    """Run an experiment `runs` times, and summarise."""
    return Summary.of(
        repeat(
            algorithm,
            environment,
            runs,
            seed,
            traffic=traffic,
            max_suggestions=max_suggestions,
            budget=budget,
            min_duration=min_duration,
        )
    )
