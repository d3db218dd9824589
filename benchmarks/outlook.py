"""What a budget can do: the epsilon that it resolves, and the chance that it ends in a winner."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cases import print_header, print_row
from benchmarks.headline_tests import ClickTest, by_bin, made_up_tests
from benchmarks.instances import Instance
from linbai.resolution import resolvable_epsilon
from linbai.simulation import ClickRates, Progress, run
from linbai.situation import Situation

# Arms, their click rate, and visitors.
TIES = [(2, 0.03, 70_000), (2, 0.3, 2_000), (5, 0.01, 30_000), (5, 0.1, 10**6), (20, 0.05, 200_000)]
# The chance of closing is asked for once these shares of the budget have settled.
LOOKS = (0.1, 0.3, 0.6)


def resolved(arms: int, rate: float, visitors: int, runs: int) -> tuple[float, int]:
    """The resolvable epsilon, and how many runs of tied arms closed with it."""
    epsilon = resolvable_epsilon(arms, visitors, base_rate=rate)
    assert epsilon is not None
    environment = ClickRates([rate] * arms)
    algorithm = Instance(None, environment, epsilon).algorithm()
    played = (run(algorithm, environment, seed, budget=visitors) for seed in range(runs))
    return epsilon, sum(each.winner is not None for each in played)


def chances(tests: Sequence[ClickTest], goal: str = "prove") -> Iterator[tuple[float, bool]]:
    """Each chance of closing that was given, and whether that run then closed."""
    for number, test in enumerate(tests):
        environment = ClickRates(test.rates)
        epsilon = 0.05 * (number % 3) * test.rates.mean()
        algorithm = Instance(None, environment, epsilon).algorithm(goal=goal)
        seen: list[Progress] = []
        played = run(algorithm, environment, number, budget=test.visitors, after_phase=seen.append)
        for share in LOOKS:
            later = [each for each in seen[:-1] if each.rewards >= share * test.visitors]
            if later:
                outlook = algorithm.outlook(later[0].state, Situation(budget=test.visitors))
                if outlook.chance_of_closing is not None:
                    yield outlook.chance_of_closing, played.winner is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=("epsilon", "chance"))
    parser.add_argument("--runs", type=int, default=30)
    arguments = parser.parse_args()
    threadpool_limits(1)
    {"epsilon": show_resolution, "chance": show_chances}[arguments.figure](arguments.runs)


def show_resolution(runs: int) -> None:
    print_header("Tied arms", "Rate", "Visitors", "Resolvable epsilon", "Closed in time")
    for arms, rate, visitors in TIES:
        epsilon, closed = resolved(arms, rate, visitors, runs)
        print_row(arms, f"{rate:.0%}", f"{visitors:,}", f"{epsilon:.2g}", f"{closed} of {runs}")


def show_chances(runs: int) -> None:
    print_header("Goal", "Chance of closing", "Count", "Said", "Closed")
    for goal, count in (("prove", 5 * runs), ("earn", 2 * runs)):
        tests = [ClickTest(each.rates, 3 * each.visitors) for each in made_up_tests(count)]
        for span, size, said, was in by_bin(np.array(list(chances(tests, goal)))):
            print_row(goal, span, size, f"{said:.0%}", f"{was:.0%}")


if __name__ == "__main__":
    main()
