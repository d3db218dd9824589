"""How often the named winner was wrong, with exact 95% intervals."""

import numpy as np

from benchmarks import instances
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance
from linbai.simulation import ClickRates, GaussianMeans, Summary, Traffic
from linbai.simulation.run import Hook, Progress

SETTINGS = (("prove", 0.05), ("prove", 0.3), ("earn", 0.3))
LINEAR = {"model": "linear"}
SQUARE = instances.factorial(2, 2)


def near_arm_best() -> Instance:
    """The paper's arms, with theta turned so that the extra arm beats the first by a hair."""
    features = instances.paper(2, 0.2).features
    assert features is not None
    return Instance(features, GaussianMeans(features @ [2, 0.4]))


def gaussian(*means: float, on_square: bool = False, epsilon: float = 0.0) -> Instance:
    return Instance(SQUARE if on_square else None, GaussianMeans(means), epsilon)


def clicks(*rates: float, on_square: bool = False, epsilon: float = 0.0) -> Instance:
    return Instance(SQUARE if on_square else None, ClickRates(rates), epsilon)


def twins() -> Instance:
    return Instance(np.array([[1.0, 0], [1, 1], [1, 1]]), GaussianMeans([0, 0.75, 1]))


def withdraw_leader_once_it_has_beaten_an_arm() -> Hook:
    """The worst moment: the beaten arm may be the best of those that remain."""
    done = False

    def watch(progress: Progress) -> int | None:
        nonlocal done
        if done or progress.standing.active.all() or progress.standing.closed_reason:
            return None
        done = True
        return progress.standing.leader

    return watch


def waves(_phase: int, visitors: int) -> float:
    """A baseline that jumps between two levels, ever more slowly."""
    return 0.3 * (int(2 * np.log2(1 + visitors)) % 2)


FOUR_RATES = fixed(lambda: clicks(0.1, 0.24, 0.3, 0.44, on_square=True))
PROMISED = [
    Case("near arm best, linear", fixed(near_arm_best), LINEAR),
    Case("near ties", fixed(gaussian, 0, 0.02)),
    Case("just outside epsilon", fixed(lambda: gaussian(0, 0, 0, 0.301, epsilon=0.3))),
    Case(
        "just outside epsilon, auto",
        fixed(lambda: clicks(0.2, 0.321, 0.321, 0.442, on_square=True, epsilon=0.12)),
        {"control": 1},
    ),
    Case("rare clicks", fixed(clicks, 0.002, 0.004)),
    Case("skewed revenue", fixed(instances.revenue, (0.03, 0.06))),
    Case(
        "offset by 1e6",
        fixed(lambda: gaussian(*(1e6 + np.array([0, 0.3, 0.5, 0.8])), on_square=True)),
    ),
    Case("twins", fixed(twins)),
    Case("best arm delayed", FOUR_RATES, traffic=Traffic(delay=[0, 0, 0, 100])),
    Case("missing rewards", FOUR_RATES, traffic=Traffic(missing=[0.1, 0.3, 0.3, 0.6])),
    Case("drifting baseline", FOUR_RATES, traffic=Traffic(drift=waves)),
    Case(
        "withdrawal after looking",
        fixed(gaussian, -0.1, 0, 0.25, 1),
        watcher=withdraw_leader_once_it_has_beaten_an_arm,
    ),
    *(Case(name, fixed(instances.real, name)) for name in instances.REAL_SETS),
]


def summarise(case: Case, runs: int, delta: float, goal: str = "prove") -> Summary:
    return Summary.of(case.play(number, delta=delta, goal=goal) for number in range(runs))


def main() -> None:
    figures = "Wrong", "95% interval", "Bounds broken", "Closed as linear", "Median rewards"
    print_header("Case", "goal", "delta", *figures)
    for case, runs in chosen(__doc__, PROMISED, runs=1000):
        for goal, delta in SETTINGS:
            # Earning takes several times the phases.
            count = runs // 2 if goal == "earn" else runs
            summary = summarise(case, max(count, 1), delta, goal)
            low, high = summary.error_interval
            print_row(
                case.name + (f" ({summary.capped} never closed)" if summary.capped else ""),
                goal,
                delta,
                f"{summary.errors} of {len(summary.runs):,}",
                f"{low:.1%} to {high:.1%}",
                summary.bounds_broken,
                f"{np.mean([each.model_in_use == 'linear' for each in summary.runs]):.0%}",
                f"{summary.rewards.median:,.0f}",
            )


if __name__ == "__main__":
    main()
