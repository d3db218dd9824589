"""Processor time and memory to plan, open and settle one phase, on one core."""

import argparse
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cases import print_header, print_row
from benchmarks.instances import Instance, random_linear
from linbai.rewards import Bounded
from linbai.simulation import ClickRates, Replay

SIZES = [(100, 20), (1000, 20), (10_000, 20), (1000, 100), (10_000, 10), (10_000, 100)]
PHASES = 12
# Large phases serve most arms, and fill most bins, while few arms have been discarded yet.
ISSUED_PER_ARM = 100


def instances(arm_count: int, dimension: int) -> dict[str, Instance]:
    """Gaps so small that nearly every arm stays active, which is the slowest case."""
    gaussian = random_linear(arm_count, dimension, seed=0)
    features, means = gaussian.features, gaussian.environment.means / 100
    gaussian.environment.means = means
    ratings = Replay.guessed(5 + means, Bounded(0, 10), spread=2)
    return {
        "gaussian": gaussian,
        "binary": Instance(features, ClickRates(0.3 + means)),
        "bounded": Instance(features, ratings),
    }


def measure(instance: Instance) -> tuple[float, float]:
    """The slowest phase in seconds, and the peak bytes allocated in one more."""
    algorithm, rng = instance.algorithm(), np.random.default_rng(0)
    count, state, seconds = len(instance.environment.means), algorithm.start(), []
    for number in range(1, PHASES + 2):
        if number > PHASES:
            tracemalloc.start()
        started = time.process_time()
        phase = algorithm.plan(state).open_phase(number, ISSUED_PER_ARM * count, seed=0)
        planning = time.process_time() - started
        assert phase is not None
        slots = np.bincount(phase.arms, phase.slots, count).astype(np.int64)
        tally = instance.environment.draw(slots, rng)
        started = time.process_time()
        state = algorithm.settle(state, phase, tally)
        seconds.append(planning + time.process_time() - started)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return max(seconds[:PHASES]), peak


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    threadpool_limits(1)
    print_header(
        "Arms × features", "Gaussian", "Binary", "Bounded", "× the first row", "Peak memory"
    )
    first = 0.0
    for arm_count, dimension in SIZES:
        seconds, peaks = zip(*map(measure, instances(arm_count, dimension).values()), strict=True)
        first = first or sum(seconds)
        print_row(
            f"{arm_count:,} × {dimension}",
            *(f"{1000 * each:,.0f} ms" for each in seconds),
            f"{sum(seconds) / first:.0f}",
            f"{max(peaks) / 1e6:.0f} MB",
        )


if __name__ == "__main__":
    main()
