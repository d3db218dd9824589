"""The command line that the statistical benchmarks share."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.instances import Instance
from linbai.algorithm import Algorithm
from linbai.simulation import Run, Traffic, run
from linbai.simulation.run import Hook


@dataclass(frozen=True)
class Case:
    """`instance` takes the run's number, so that a case can be a family of instances."""

    name: str
    instance: Callable[[int], Instance]
    settings: dict[str, Any] = field(default_factory=dict)
    traffic: Traffic | None = None
    watcher: Callable[[], Hook] | None = None
    cap: int = 10**9
    budget: int | None = None
    min_duration: int = 0

    def algorithm(self, number: int, **settings: Any) -> Algorithm[Any]:
        settings = {"has_min_duration": self.min_duration > 0, **self.settings, **settings}
        return self.instance(number).algorithm(**settings)

    def play(self, number: int, watcher: Hook | None = None, **settings: Any) -> Run:
        return run(
            self.algorithm(number, **settings),
            self.instance(number).environment,
            number,
            traffic=self.traffic,
            max_suggestions=self.cap,
            after_phase=watcher or (self.watcher() if self.watcher else None),
            budget=self.budget,
            min_duration=self.min_duration,
        )


def fixed(make: Callable[..., Instance], *arguments: Any) -> Callable[[int], Instance]:
    """The same instance for every run, made on first use."""
    made = cache(make)
    return lambda _: made(*arguments)


def chosen(description: str | None, cases: Iterable[Case], runs: int) -> Iterator[tuple[Case, int]]:
    """Each case that the command line asks for and whose data is present, with its runs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="only cases whose name holds one of these")
    parser.add_argument("--runs", type=int, default=runs)
    arguments = parser.parse_args()
    threadpool_limits(1)
    for case in cases:
        if arguments.words and not any(word in case.name for word in arguments.words):
            continue
        try:
            case.instance(0)
        except FileNotFoundError as error:
            print(f"Skipped {case.name}: {error.filename} is not present", file=sys.stderr)
            continue
        yield case, arguments.runs


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
