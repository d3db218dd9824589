"""How often the forecast's range held the rewards that the close then took."""

import numpy as np

from benchmarks import instances
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from linbai.simulation import ClickRates
from linbai.simulation.run import Progress

EVERY = 3
CASES = [
    *(Case(name, fixed(instances.real, name)) for name in instances.REAL_SETS),
    Case("paper, w = 0.1, linear", fixed(instances.paper, 5, 0.1), {"model": "linear"}),
    Case("paper, w = 0.01", fixed(instances.paper, 5, 0.01)),
    Case("A/B, 5% and 6%", fixed(lambda: instances.Instance(None, ClickRates([0.05, 0.06])))),
    Case("revenue, 4 arms", fixed(instances.revenue, (0.04, 0.03, 0.035, 0.05))),
    Case("40 random arms", lambda number: instances.random_linear(40, 6, number)),
]


def forecasts(case: Case, number: int) -> list[tuple[int, int, int]]:
    """(low, high, the rewards really needed) after every third phase of one run."""
    algorithm = case.instance(number).algorithm(**case.settings)
    made = []

    def watch(progress: Progress) -> None:
        due = progress.phase.number % EVERY == number % EVERY
        running = progress.standing.closed_reason is None
        if due and running and (forecast := algorithm.forecast(progress.state)):
            made.append((*forecast, progress.rewards))

    total = case.play(number, watch).rewards
    return [(low, high, total - so_far) for low, high, so_far in made]


def main() -> None:
    print_header("Instance", "Forecasts", "Held", "Closed sooner", "Closed later", "High / low")
    for case, runs in chosen(__doc__, CASES, runs=100):
        low, high, needed = np.array([row for n in range(runs) for row in forecasts(case, n)]).T
        sooner, later = np.mean(needed < low), np.mean(needed > high)
        shares = (f"{share:.0%}" for share in (1 - sooner - later, sooner, later))
        print_row(case.name, f"{len(needed):,}", *shares, f"{np.median(high / low):.0f}")


if __name__ == "__main__":
    main()
