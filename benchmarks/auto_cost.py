"""Mean visitors of `auto` over those of another model, on the same seeds, at delta = 0.05."""

import numpy as np

from benchmarks import instances
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from linbai.simulation import Summary

# A case's settings name the model that `auto` is held against.
DIRECT, LINEAR = {"model": "direct"}, {"model": "linear"}
CASES = [
    *(
        Case(name, fixed(instances.real, name), DIRECT)
        for name in ("tax-16", "tax-23", "tax-126", "headlines", "cars")
    ),
    Case("216 layouts", fixed(instances.layouts), DIRECT),
    Case("stale rate", instances.stale_rate, DIRECT),
    Case("idle factor", fixed(instances.idle_factor, 2, 0.01), DIRECT),
    *(Case(f"paper, w = {w}", fixed(instances.paper, 5, w), LINEAR) for w in (0.01, 0.1)),
]


def compare(case: Case, runs: int) -> tuple[Summary, Summary]:
    """The runs of `auto`, and those of the case's own model."""
    auto = Summary.of(case.play(number, model="auto") for number in range(runs))
    return auto, Summary.of(case.play(number) for number in range(runs))


def ratio(auto: Summary, other: Summary) -> tuple[float, float]:
    """The ratio of mean visitors, and its standard error."""
    ours, theirs = (np.array([each.visitors for each in side.runs]) for side in (auto, other))
    found = ours.mean() / theirs.mean()
    return found, (ours - found * theirs).std(ddof=1) / theirs.mean() / np.sqrt(len(ours))


def main() -> None:
    print_header("Case", "Against", "Runs", "auto", "Other", "Ratio", "As linear", "Wrong")
    for case, runs in chosen(__doc__, CASES, runs=40):
        auto, other = compare(case, runs)
        print_row(
            case.name + (f" ({auto.capped} never closed)" if auto.capped else ""),
            case.settings["model"],
            runs,
            *(f"{np.mean([each.visitors for each in side.runs]):,.0f}" for side in (auto, other)),
            "{:.2f} ± {:.2f}".format(*ratio(auto, other)),
            f"{np.mean([each.model_in_use == 'linear' for each in auto.runs]):.0%}",
            f"{auto.errors} and {other.errors}",
        )


if __name__ == "__main__":
    main()
