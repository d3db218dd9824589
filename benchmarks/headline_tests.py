"""Headline tests at the traffic that they got: the recommendation, its bound, and clicks lost."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.baselines import thompson_lost
from benchmarks.cases import print_header, print_row
from benchmarks.instances import DATA, Instance
from linbai.arrays import FloatArray
from linbai.phase import Phase
from linbai.simulation import ClickRates, Run, run

BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


@dataclass(frozen=True)
class ClickTest:
    rates: FloatArray
    visitors: int


def real_tests() -> list[ClickTest]:
    """Raises FileNotFoundError where the set is absent."""
    path = DATA / "headline-tests" / "tests.csv"
    test, _, shown, clicks = np.loadtxt(path, delimiter=",", skiprows=1).T
    members = (test == number for number in np.unique(test))
    return [ClickTest(clicks[own] / shown[own], int(shown[own].sum())) for own in members]


def made_up_tests(count: int) -> Iterator[ClickTest]:
    """2 to 20 arms, near a rate of 0.5% to 20%, that differ by 5% to 40%; 10 to 500 clicks each."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        arms, rate, spread, clicks = np.exp(
            rng.uniform(np.log([2, 0.005, 0.05, 10]), np.log([21, 0.2, 0.4, 500]))
        )
        rates = np.minimum(rate * rng.lognormal(0, spread, int(arms)), 0.9)
        yield ClickTest(rates, int(int(arms) * clicks / rate))


def play(tests: Sequence[ClickTest], goal: str, seed: int = 0) -> list[Run]:
    runs = []
    for number, test in enumerate(tests):
        environment = ClickRates(test.rates)
        algorithm = Instance(None, environment).algorithm(goal=goal)
        own_seed = np.random.SeedSequence([seed, number])
        runs.append(run(algorithm, environment, own_seed, budget=test.visitors))
    return runs


def share_lost(tests: Sequence[ClickTest], lost: Sequence[float]) -> float:
    """The mean share of the clicks that the best arm would have got."""
    return float(np.mean(np.divide(lost, [test.rates.max() * test.visitors for test in tests])))


def lost_by_thompson(tests: Sequence[ClickTest], seed: int = 0) -> float:
    lost = [thompson_lost(each.rates, each.visitors, seed + n) for n, each in enumerate(tests)]
    return share_lost(tests, lost)


def shortfalls(tests: Sequence[ClickTest], runs: Sequence[Run]) -> FloatArray:
    """Rows of true shortfall, expected shortfall and bound, as shares of the best rate."""
    rows = [
        (each.shortfall, advice.expected_shortfall, advice.shortfall_bound)
        for each in runs
        if (advice := each.recommendation)
    ]
    shares: FloatArray = np.array(rows).T / [test.rates.max() for test in tests]
    return shares


def calibration(
    tests: Sequence[ClickTest], runs: Sequence[Run], every_arm: bool
) -> Iterator[tuple[str, int, float, float]]:
    """`chance_best` against how often the arm was the best."""
    pairs = []
    for test, each in zip(tests, runs, strict=True):
        assert each.recommendation is not None
        best = test.rates == test.rates.max()
        both = np.column_stack([each.recommendation.chances, best / best.sum()])
        pairs.append(both if every_arm else both[[each.recommendation.arm]])
    return by_bin(np.vstack(pairs))


def after_even_split(tests: Sequence[ClickTest]) -> FloatArray:
    """Rows of `chance_best` and whether that arm was best, after one even phase. It is cheap."""
    rng, rows = np.random.default_rng(0), []
    for test in tests:
        environment, arms = ClickRates(test.rates), np.arange(len(test.rates))
        algorithm = Instance(None, environment).algorithm()
        phase = Phase(1, arms, np.full(len(arms), test.visitors // len(arms)), seed=0)
        state = algorithm.settle(algorithm.start(), phase, environment.draw(phase.slots, rng))
        advice = algorithm.recommend(state)
        assert advice is not None
        rows.append((advice.chance_best, test.rates[advice.arm] == test.rates.max()))
    return np.array(rows)


def by_bin(pairs: FloatArray) -> Iterator[tuple[str, int, float, float]]:
    """Rows of a chance and its outcome, as each bin's name, size, mean chance and mean outcome."""
    said, was = pairs.T
    bins = np.searchsorted(BINS[1:-1], said, side="right")
    for index in np.unique(bins):
        name, inside = f"{BINS[index]:.0%} to {BINS[index + 1]:.0%}", bins == index
        yield name, int(inside.sum()), said[inside].mean(), was[inside].mean()


def show(name: str, tests: Sequence[ClickTest], seed: int) -> None:
    print(f"\n{name}, {len(tests):,} runs\n")
    thompson = lost_by_thompson(tests, seed)
    even = np.mean([1 - test.rates.mean() / test.rates.max() for test in tests])
    played = {goal: play(tests, goal, seed) for goal in ("prove", "earn")}
    figures = "Mean shortfall", "Expected", "Median bound", "Bounds broken"
    print_header("Goal", "Certified", "Wrong", *figures, "Clicks lost", "Over Thompson")
    for goal, runs in played.items():
        true, expected, bound = shortfalls(tests, runs)
        lost = share_lost(tests, [each.lost for each in runs])
        print_row(
            goal,
            f"{np.mean([each.winner is not None for each in runs]):.1%}",
            sum(each.wrong for each in runs),
            f"{true.mean():.2%} ± {true.std() / np.sqrt(len(true)):.2%}",
            f"{expected.mean():.2%}",
            f"{np.median(bound):.1%}",
            sum(each.bound_broken for each in runs),
            f"{lost:.2%}",
            f"{lost / thompson:.3f}",
        )
    print(f"\nThompson sampling loses {thompson:.2%}, and an even split {even:.2%}.\n")
    print_header("Goal", "Arms", "chance_best", "Count", "Said", "Was best")
    for goal, runs in played.items():
        for arms in ("recommended", "all"):
            for span, count, said, was in calibration(tests, runs, arms == "all"):
                print_row(goal, arms, span, count, f"{said:.1%}", f"{was:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", choices=("real", "made-up"), default="real")
    parser.add_argument("--runs", type=int, default=400, help="past the last test it starts again")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    threadpool_limits(1)
    try:
        tests = real_tests() if arguments.set == "real" else list(made_up_tests(arguments.runs))
    except FileNotFoundError as error:
        sys.exit(f"Skipped: {error}")
    show(arguments.set, [tests[n % len(tests)] for n in range(arguments.runs)], arguments.seed)
    for span, count, said, was in by_bin(after_even_split(tests)):
        print_row("even split, every test", "recommended", span, count, f"{said:.1%}", f"{was:.1%}")


if __name__ == "__main__":
    main()
