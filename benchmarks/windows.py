"""Long reward windows under `missing="zero"`: visitors and clicks lost, against no delay."""

import numpy as np

from benchmarks import instances
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance
from linbai.simulation import ClickRates, Summary, Traffic


def made_up(number: int) -> Instance:
    """12 arms near 4%, whose best is at least a fifth above the next."""
    rates = np.sort(0.04 * np.random.default_rng(number).lognormal(0, 0.3, 12))
    rates[-1] = max(rates[-1], 1.2 * rates[-2])
    return Instance(None, ClickRates(rates))


CASES = [
    Case("headlines", fixed(instances.real, "headlines")),
    Case("A/B, 4% and 5%", fixed(lambda: Instance(None, ClickRates([0.04, 0.05])))),
    Case("12 arms", made_up),
    Case("revenue", fixed(instances.revenue, (0.04, 0.03, 0.035, 0.06))),
]
TRAFFIC = {
    "30,000": Traffic(window=30_000),
    "200,000": Traffic(window=200_000),
    "200,000, rewards 10,000 late": Traffic(window=200_000, delay=10_000, scattered=True),
}


def summarise(case: Case, runs: int, traffic: Traffic | None) -> Summary:
    waiting = Case(case.name, case.instance, {"missing": "zero"}, traffic)
    return Summary.of(waiting.play(number) for number in range(runs))


def main() -> None:
    print_header(
        "Instance", "Window W", "Visitors", "Over N + W", "Lost", "Over no delay's", "Wrong"
    )
    for case, runs in chosen(__doc__, CASES, runs=20):
        prompt = summarise(case, 3 * runs, None)
        visitors, lost = prompt.visitors.mean, prompt.lost.mean
        print_row(case.name, 0, f"N = {visitors:,.0f}", "", f"{lost:,.0f}", "", prompt.errors)
        for name, traffic in TRAFFIC.items():
            late = summarise(case, runs, traffic)
            print_row(
                case.name,
                name,
                f"{late.visitors.mean:,.0f} ± {late.visitors.standard_error:,.0f}",
                f"{late.visitors.mean / (visitors + (traffic.window or 0)):.2f}",
                f"{late.lost.mean:,.0f}",
                f"{late.lost.mean / lost:.2f}",
                late.errors,
            )


if __name__ == "__main__":
    main()
