"""The best 4: wrong sets, alone and through slates, and visitors over finding them one by one."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.captions import captions
from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance, real
from benchmarks.stepping import Stepped, ratio
from linbai import Binary, Experiment
from linbai.simulation import ClickRates
from linbai.simulation.run import is_wrong

TOP, DELTA = 4, 0.05
# The chance that a visitor looks at each position.
LOOKS = np.array([1.0, 0.7, 0.5, 0.4])


def near_ties(level: float, gap: float, epsilon: float) -> Instance:
    """Four arms are `gap` above six others. Naming any of those is wrong."""
    return Instance(None, ClickRates([level] * 6 + [level + gap] * TOP), epsilon)


def real_set(name: str, epsilon: float) -> Instance:
    found = Instance(None, captions()) if name == "captions" else real(name)
    return replace(found, epsilon=epsilon)


def as_appeal(name: str, epsilon: float) -> Instance:
    """Made up: the chance of a click, once looked at, rises with the real mean from 2% to 60%."""
    means = real_set(name, 0).environment.means
    return Instance(None, ClickRates(0.02 + 0.58 * (means - means.min()) / np.ptp(means)), epsilon)


CASES = [
    Case("near ties, no epsilon", fixed(near_ties, 0.05, 0.005, 0.0)),
    Case("near ties, just outside epsilon", fixed(near_ties, 0.05, 0.00501, 0.005)),
    *(
        Case(f"{name}, epsilon {epsilon}", fixed(real_set, name, epsilon))
        for name in ("movies", "captions")
        for epsilon in (0.0, 0.05)
    ),
    Case("one by one: movies, epsilon 0.05", fixed(real_set, "movies", 0.05)),
    Case("slates: near ties, no epsilon", fixed(near_ties, 0.3, 0.12, 0.0)),
    Case("slates: near ties, just outside epsilon", fixed(near_ties, 0.3, 0.1, 0.04)),
    Case("slates: movies, epsilon 0.02", fixed(as_appeal, "movies", 0.02)),
    Case("slates: captions, epsilon 0.02", fixed(as_appeal, "captions", 0.02)),
]


def together(case: Case, number: int) -> tuple[int, bool]:
    run = case.play(number, top=TOP)
    assert run.winners, "the cap came first"
    return run.visitors, run.wrong


def one_by_one(case: Case, number: int) -> int:
    """Four fresh experiments at delta/4, each without the earlier winners."""
    found: list[int] = []
    visitors, algorithm = 0, case.algorithm(number, delta=DELTA / TOP)
    for turn in range(TOP):
        play = Stepped(algorithm, case.instance(number).environment, [number, turn])
        for arm in found:
            play.withdraw(arm)
        found += play.finish().standing.winners
        visitors += play.visitors
    return visitors


def through_slates(case: Case, number: int) -> tuple[int, bool]:
    """A visitor goes down a slate of four, and leaves at the first click."""
    instance, rng = case.instance(number), np.random.default_rng(number)
    appeal = instance.environment.means
    experiment = Experiment(len(appeal), Binary(), epsilon=instance.epsilon, top=TOP, seed=number)
    visitors, clicks, offered = 0, 0, 0.0
    while not experiment.closed:
        slates = [experiment.slate(TOP)]
        phase = experiment.phase
        while experiment.phase == phase:
            slates.append(experiment.slate(TOP))
        arms = np.array([[place.arm for place in slate] for slate in slates])
        counted = np.array([[place.counted for place in slate] for slate in slates])
        tempted = rng.random(arms.shape) < appeal[arms] * LOOKS
        clicked = tempted & (tempted.cumsum(axis=1) == 1)
        # The last slate opened the next phase.
        for rows, its_phase in ((slice(-1), phase), (slice(-1, None), phase + 1)):
            experiment.observe(arms[rows][counted[rows]], clicked[rows][counted[rows]], its_phase)
        visitors += len(slates)
        clicks, offered = clicks + clicked.sum(), offered + appeal[arms].sum()
    # Epsilon is in clicks, and this many clicks came from a unit of appeal.
    rates, nobody = appeal * clicks / offered, np.zeros(len(appeal), dtype=np.bool_)
    wrong = partial(is_wrong, means=rates, epsilon=instance.epsilon, withdrawn=nobody, top=TOP)
    return visitors, any(map(wrong, experiment.winners))


def main() -> None:
    print_header("Case", "Runs", "Wrong sets", "Mean visitors", "Over one by one")
    for case, count in chosen(__doc__, CASES, runs=100):
        play = through_slates if case.name.startswith("slates") else together
        visitors, wrong = zip(*(play(case, number) for number in range(count)), strict=True)
        over = ""
        if case.name.startswith("one by one"):
            over = ratio(list(visitors), [one_by_one(case, number) for number in range(count)])
        print_row(case.name, count, sum(wrong), f"{np.mean(visitors):,.0f}", over)


if __name__ == "__main__":
    main()
