"""What priors save and risk, and what segments save by sharing estimates."""

import numpy as np

from benchmarks.best_m import real_set
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance
from benchmarks.stepping import Stepped, ratio
from benchmarks.stock import twenty
from linbai.priors import Priors
from linbai.simulation import ClickRates
from linbai.situation import Situation

# Four segments' click rates, as multiples of the instance's.
LEVELS = (0.7, 0.9, 1.1, 1.4)


def near_ties() -> Instance:
    return Instance(None, ClickRates([0.05] * 4 + [0.05501]), epsilon=0.005)


CASES = [
    Case("priors: 20 arms", fixed(twenty)),
    Case("priors: near ties", fixed(near_ties)),
    Case("priors: movies", fixed(real_set, "movies", 0.0)),
    Case("segments: one order", fixed(twenty)),
    Case("segments: unrelated orders", fixed(twenty)),
]


def with_prior(case: Case, number: int, kind: str, weight: int) -> Stepped:
    """The prior is a past result of `weight` rewards an arm, with or without its order reversed."""
    environment = case.instance(number).environment
    counts = np.full(len(environment.means), weight)
    past = environment.draw(counts, np.random.default_rng([number, 1])).totals(len(counts)) / weight
    if kind == "reversed":
        past[np.argsort(past)] = np.sort(past)[::-1]
    priors = None if kind == "none" else Priors(past, counts.astype(np.float64))
    return Stepped(case.algorithm(number, priors=priors), environment, number).finish()


def in_segments(case: Case, number: int, sharing: bool) -> list[Stepped]:
    """The segments get visitors at the same rate, each until its own close."""
    algorithm, means = case.algorithm(number), case.instance(number).environment.means
    rng, plays = np.random.default_rng(number), []
    for segment, level in enumerate(LEVELS):
        rates = level * (rng.permutation(means) if "unrelated" in case.name else means)
        plays.append(Stepped(algorithm, ClickRates(rates), [number, segment]))
    while running := [play for play in plays if not play.closed]:
        play = min(running, key=lambda each: each.visitors)
        others = [other.state for other in plays if sharing and other is not play]
        play.step(Situation(borrowed=algorithm.borrow(others)))
    return plays


def main() -> None:
    print_header("Case", "Variant", "Experiments", "Wrong", "Mean visitors", "Over the first")
    for case, count in chosen(__doc__, CASES, runs=100):
        if case.name.startswith("priors"):
            weight = 50 if "movies" in case.name else 10_000
            variants = {
                kind: [with_prior(case, number, kind, weight) for number in range(count)]
                for kind in ("none", "right", "reversed")
            }
        else:
            variants = {
                kind: [p for n in range(count) for p in in_segments(case, n, kind == "sharing")]
                for kind in ("separate", "sharing")
            }
        first: list[float] = []
        for kind, plays in variants.items():
            visitors: list[float] = [play.visitors for play in plays]
            over, first = ratio(visitors, first) if first else "", first or visitors
            wrong = sum(play.wrong for play in plays)
            print_row(case.name, kind, len(plays), wrong, f"{np.mean(visitors):,.0f}", over)


if __name__ == "__main__":
    main()
