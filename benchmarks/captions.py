"""The best of 1,000 captions with no features: ratings needed, beside an even split and KL-LUCB."""

import argparse
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from backend.catalog import read_catalog, read_outcomes
from benchmarks.baselines import kl_lucb
from benchmarks.cases import print_header, print_row
from benchmarks.instances import DATA, Instance
from linbai.rewards import Bounded
from linbai.simulation import Replay, Spread, simulate
from linbai.simulation.run import is_wrong


def captions() -> Replay:
    """Raises FileNotFoundError where the set is absent."""
    ids = [arm["id"] for arm in read_catalog((DATA / "captions" / "arms.csv").read_bytes()).arms]
    outcomes = read_outcomes((DATA / "captions" / "outcomes.csv").read_bytes(), ids)
    return Replay(outcomes.arm, outcomes.value, outcomes.count, Bounded(1, 3))


def compare(instance: Instance, runs: int) -> dict[str, tuple[Spread, int]]:
    """Each algorithm's rewards until the close, and its wrong winners."""
    environment, epsilon, found = instance.environment, instance.epsilon, {}
    for name in ("xy-adaptive", "even"):
        summary = simulate(instance.algorithm(algorithm=name), environment, runs)
        found[name] = summary.rewards, summary.errors
    winners, rewards = zip(*(kl_lucb(environment, epsilon, n) for n in range(runs)), strict=True)
    nobody = np.zeros(len(environment.means), dtype=np.bool_)
    wrong = sum(is_wrong(winner, environment.means, epsilon, nobody) for winner in winners)
    return found | {"KL-LUCB": (Spread.of(rewards), wrong)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args().runs
    threadpool_limits(1)
    try:
        environment = captions()
    except FileNotFoundError as error:
        sys.exit(f"Skipped: {error}")
    print_header("epsilon", "Algorithm", "Mean ratings", "Wrong")
    for epsilon in (0, 0.05):
        for name, (rewards, wrong) in compare(Instance(None, environment, epsilon), runs).items():
            cost = f"{rewards.mean:,.0f} ± {rewards.standard_error:,.0f}"
            print_row(epsilon, name, cost, f"{wrong} of {runs}")


if __name__ == "__main__":
    main()
