"""False alarms of guardrails, and the visitors until a real breach is caught. All is made up.

Four arms share traffic evenly, in phases that grow as the service's do.
"""

from collections.abc import Callable
from typing import NamedTuple

import click
import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.metrics import Guardrail, Metric
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel
from linbai.tally import Tally

ARMS, DELTA = 4, 0.05
Draw = Callable[[np.random.Generator, FloatArray], FloatArray]


def _yes_or_no(rng: np.random.Generator, means: FloatArray) -> FloatArray:
    return (rng.random(len(means)) < means).astype(np.float64)


def _orders(rng: np.random.Generator, means: FloatArray) -> FloatArray:
    return (rng.random(len(means)) < means / 40) * 200 * rng.beta(1, 4, len(means))


def _normal(rng: np.random.Generator, means: FloatArray) -> FloatArray:
    return rng.normal(means)


class Case(NamedTuple):
    reward: RewardModel
    draw: Draw
    guardrail: Guardrail
    control: float
    harmed: float
    drift: float = 0  # every mean swings by up to this, from phase to phase


CASES = {
    "returns double from 5%": Case(Binary(), _yes_or_no, Guardrail("lower", 0.01), 0.05, 0.10),
    "the same, drifting": Case(Binary(), _yes_or_no, Guardrail("lower", 0.01), 0.05, 0.10, 0.04),
    "returns double from 1%": Case(Binary(), _yes_or_no, Guardrail("lower", 0), 0.01, 0.02),
    "revenue halves from 2": Case(Bounded(0, 200), _orders, Guardrail("higher", 0.2), 2, 1),
    "0.2 sigma slower": Case(Gaussian(1), _normal, Guardrail("lower", 0.05), 0, 0.2),
}


def first_breach(case: Case, *, harmed: bool, most: int, seed: int) -> int | None:
    """Visitors until the harmed arm is breached; or with all arms at the margin, until any is."""
    rng, rule = np.random.default_rng(seed), case.guardrail
    means = np.full(ARMS, case.control - rule.sign * rule.margin)
    means[0], means[1] = case.control, case.harmed if harmed else means[1]
    metric = Metric(ARMS, case.reward, 0, rule, DELTA / ARMS)
    evidence, visitors = metric.start(), 0
    while visitors < most:
        arms: IntArray = np.repeat(np.arange(ARMS), max(4, visitors // (20 * ARMS)))
        values = case.draw(rng, means[arms] + case.drift * rng.uniform(-1, 1))
        evidence = metric.settle(evidence, Tally.of(arms, values, case.reward))
        visitors += len(arms)
        if evidence.breached[1] if harmed else evidence.breached.any():
            return visitors
    return None


@click.command()
@click.option("--runs", default=200, show_default=True)
def main(runs: int) -> None:
    click.echo("| Case | False alarms | Caught | Visitors: median | 90th percentile |")
    for name, case in CASES.items():
        alarms, caught = (
            [
                n
                for seed in range(runs)
                if (n := first_breach(case, harmed=harmed, most=100_000, seed=seed))
            ]
            for harmed in (False, True)
        )
        median, late = np.percentile(caught, [50, 90])
        click.echo(
            f"| {name} | {len(alarms)} of {runs} | {len(caught)} | {median:,.0f} | {late:,.0f} |"
        )


if __name__ == "__main__":
    main()
