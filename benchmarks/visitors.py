"""Rewards until the close at delta = 0.05, with no delay."""

from benchmarks import instances
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from linbai.paper import information_lower_bound, paper_instance
from linbai.simulation import Summary

SETTINGS = {
    "auto": {},
    "linear": {"model": "linear"},
    "direct": {"model": "direct"},
    "even": {"algorithm": "even"},
}
PAPER = {
    f"paper, d = {dimension}, w = {angle}, {model}": (dimension, angle, model)
    for dimension, angle, model in [
        (5, 0.01, "linear"),
        (5, 0.01, "auto"),
        *((dimension, 0.1, "linear") for dimension in range(2, 11)),
        (5, 0.1, "auto"),
    ]
}
OTHERS = {
    **{name: fixed(instances.real, name) for name in instances.REAL_SETS},
    "216 layouts": fixed(instances.layouts),
}
CASES = [
    *(
        Case(name, fixed(instances.paper, dimension, angle), SETTINGS[model])
        for name, (dimension, angle, model) in PAPER.items()
    ),
    *(
        Case(f"{name}, {label}", instance, settings)
        for name, instance in OTHERS.items()
        for label, settings in SETTINGS.items()
    ),
]


def main() -> None:
    print_header("Case", "Mean", "Median", "8 in 10 within", "Wrong", "Mean / lower bound")
    for case, runs in chosen(__doc__, CASES, runs=100):
        summary = Summary.of(case.play(number) for number in range(runs))
        rewards, ratio = summary.rewards, ""
        if case.name in PAPER:
            bound = information_lower_bound(*paper_instance(*PAPER[case.name][:2]))
            ratio = f"{rewards.mean / bound:.2f}"
        print_row(
            case.name + (f" ({summary.capped} never closed)" if summary.capped else ""),
            f"{rewards.mean:,.0f} ± {rewards.standard_error:,.0f}",
            f"{rewards.median:,.0f}",
            f"{rewards.low:,.0f} to {rewards.high:,.0f}",
            f"{summary.errors} of {runs}",
            ratio,
        )


if __name__ == "__main__":
    main()
