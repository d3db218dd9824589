"""How often `auto` names a wrong winner when the features mislead, at delta = 0.05."""

from functools import partial

import numpy as np

from benchmarks import instances
from benchmarks.cases import Case, chosen, print_header, print_row
from linbai.simulation import Summary

# Each run has its own instance. The best two may all but tie, so runs have a cap.
FAMILIES = {
    "stale rate": instances.stale_rate,
    **{f"near fit {size}": partial(instances.near_fit, misfit=size) for size in (0.1, 0.3, 0.6)},
    **{f"odd arm {size}": partial(instances.odd_arm, excess=size) for size in (0.1, 0.5)},
    "odd layout": lambda number: instances.layouts(odd_rank=5 + 15 * (number % 4)),
    "outlying arm": instances.outlying_arm,
    **{f"interactions {size}": partial(instances.interactions, size=size) for size in (0.15, 0.4)},
}
CASES = [
    Case(f"{name}, {model}", family, {"model": model}, cap=10**8)
    for model in ("auto", "linear")
    for name, family in FAMILIES.items()
]


def main() -> None:
    print_header("Case", "Wrong", "95% interval", "Closed as linear", "Median rewards")
    for case, runs in chosen(__doc__, CASES, runs=100):
        summary = Summary.of(case.play(number) for number in range(runs))
        low, high = summary.error_interval
        linear = [
            each.model_in_use == "linear" and each.winner is not None for each in summary.runs
        ]
        print_row(
            case.name + (f" ({summary.capped} never closed)" if summary.capped else ""),
            f"{summary.errors} of {runs}",
            f"{low:.1%} to {high:.1%}",
            f"{np.mean(linear):.0%}",
            f"{summary.rewards.median:,.0f}",
        )


if __name__ == "__main__":
    main()
