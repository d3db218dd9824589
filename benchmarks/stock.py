"""A catalog that changes: what stock-outs cost, and wrong closes. All made up."""

from dataclasses import replace

import numpy as np

from benchmarks.cases import Case, chosen, fixed, print_header, print_row
from benchmarks.instances import Instance
from benchmarks.stepping import Stepped, ratio
from linbai.algorithms import build
from linbai.simulation import ClickRates

MIDDLING = (8, 9, 10, 11, 12)
AT_FIRST, EVERY, CAP = 40, 4, 10**9


def twenty() -> Instance:
    return Instance(None, ClickRates([*np.linspace(0.02, 0.05, 19), 0.06]))


def seasons(number: int, epsilon: float) -> Instance:
    """Click rates near 5%, for the first arms and those that come later."""
    rates = np.random.default_rng(number).normal(0.05, 0.008, 400).clip(0.01)
    return Instance(None, ClickRates(rates), epsilon)


CASES = [
    Case("five of 20 go out of stock", fixed(twenty)),
    Case("changing, no epsilon", lambda number: seasons(number, 0.0)),
    Case("changing, epsilon 0.003", lambda number: seasons(number, 0.003)),
    Case("changing, the best 4, epsilon 0.003", lambda n: seasons(n, 0.003), {"top": 4}),
]


def losing_five(case: Case, number: int, usual: float, withdrawn: bool) -> Stepped:
    """One goes after each sixth of the `usual` visitors."""
    play = Stepped(case.algorithm(number), case.instance(number).environment, number)
    for turn, arm in enumerate(MIDDLING, 1):
        while not play.closed and play.visitors < turn * usual / 6:
            play.step()
        if play.closed:
            break
        if withdrawn:
            play.withdraw(arm)
        else:
            play.set_available({arm: False})
    return play.finish()


def changing(case: Case, number: int) -> Stepped:
    """Every few phases one arm of 40 goes, one time in three the best, and one is new or back."""
    environment = case.instance(number).environment
    problem = replace(case.algorithm(number).problem, arm_count=AT_FIRST)
    play = Stepped(build(problem), environment, number)
    while not play.closed and play.visitors < CAP:
        if play.next_phase % EVERY == 0:
            offer, away = np.flatnonzero(~play.state.withdrawn), play.standing.unavailable
            best = offer[environment.means[offer].argmax()]
            change = {int(best if play.rng.random() < 1 / 3 else play.rng.choice(offer)): False}
            if away and play.rng.random() < 0.5:
                change[int(play.rng.choice(away))] = True
            else:
                problem = replace(problem, arm_count=problem.arm_count + 1)
                play.algorithm = build(problem)
                play.state = play.algorithm.add_arms(play.state)
            play.set_available(change)
        if not play.closed:
            play.step()
    return play


def main() -> None:
    def show(name: str, plays: list[Stepped], over: str = "") -> None:
        closed, wrong = sum(play.closed for play in plays), sum(play.wrong for play in plays)
        print_row(name, len(plays), closed, wrong, f"{np.median(visitors(plays)):,.0f}", over)

    def visitors(plays: list[Stepped]) -> list[float]:
        return [play.visitors for play in plays]

    print_header("Case", "Runs", "Closed", "Wrong", "Median visitors", "Mean over no change")
    for case, count in chosen(__doc__, CASES, runs=100):
        if case.name.startswith("changing"):
            show(case.name, [changing(case, number) for number in range(count)])
            continue
        steady = visitors([losing_five(case, number, np.inf, False) for number in range(count)])
        for name, withdrawn in ((case.name, False), ("the same five are withdrawn", True)):
            plays = [losing_five(case, n, float(np.mean(steady)), withdrawn) for n in range(count)]
            show(name, plays, ratio(visitors(plays), steady))


if __name__ == "__main__":
    main()
