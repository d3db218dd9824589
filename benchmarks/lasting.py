"""Whether a winner lasts: effects that fade, and conversions that come late. All made up."""

from dataclasses import replace

import numpy as np

from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance
from linbai.simulation import ClickRates, Run, Traffic
from linbai.simulation.run import Progress

VISITORS, NOVELTY = 60_000, 6_000
ZERO = {"missing": "zero"}


def clicks(*rates: float) -> Instance:
    return Instance(None, ClickRates(rates))


def fading(window: int, min_duration: int = 0, goal: str = "prove") -> Case:
    """The new arm converts at 7% against 4% while it is a novelty, and then at 3% against 5%."""
    return Case(
        f"fading, window {window:,}, minimum {min_duration:,}, {goal}",
        fixed(clicks, 0.04, 0.07),
        {**ZERO, "goal": goal},
        Traffic(window=window, changes=[(NOVELTY, ClickRates([0.05, 0.03]))]),
        budget=VISITORS,
        min_duration=min_duration,
    )


def steady(min_duration: int) -> Case:
    """Nothing fades here, so every warning is a false alarm."""
    name = f"steady, window 20,000, minimum {min_duration:,}"
    traffic = Traffic(window=20_000)
    rates = fixed(clicks, 0.04, 0.04, 0.05)
    return Case(name, rates, ZERO, traffic, budget=2 * VISITORS, min_duration=min_duration)


def late(slow: str, **settings: object) -> Case:
    """Two arms fall just outside epsilon. Conversions take 10 visitors, or 300 if slow."""
    delay = {"best": [10, 10, 300], "others": [300, 300, 10]}[slow]
    return Case(
        f"late, slow {slow}, {', '.join(map(str, settings.values())) or 'no provisional plans'}",
        fixed(lambda: replace(clicks(0.2, 0.2, 0.2801), epsilon=0.08)),
        {"delta": 0.3, **settings},
        Traffic(delay=delay, window=600, scattered=True),
    )


CASES = [
    *(fading(window, minimum) for window in (100_000, 20_000, 0) for minimum in (0, 30_000)),
    fading(100_000, goal="earn"),
    fading(0, 30_000, goal="earn"),
    steady(0),
    steady(VISITORS),
    *(late(slow, **settings) for slow in ("best", "others") for settings in ({}, ZERO)),
    late("best", **ZERO, goal="earn"),
]


def play(case: Case, number: int) -> tuple[Run, bool]:
    """One run, and whether the settled phases raised `effect_changed`."""
    seen: list[Progress] = []
    run = case.play(number, seen.append)
    notices = case.algorithm(number).report(seen[-1].state).notices
    return run, any(notice.code == "effect_changed" for notice in notices)


def main() -> None:
    print_header("Case", "Runs", "Certified", "Wrong", "Warned", "Mean visitors")
    for case, count in chosen(__doc__, CASES, runs=100):
        runs, warned = zip(*(play(case, number) for number in range(count)), strict=True)
        print_row(
            case.name,
            count,
            sum(each.winner is not None for each in runs),
            sum(each.wrong for each in runs),
            sum(warned),
            f"{np.mean([each.visitors for each in runs]):,.0f}",
        )


if __name__ == "__main__":
    main()
