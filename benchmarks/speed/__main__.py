"""The service's speed, as ratios within one run. A round is a suggestion and its reward.

With no names it runs throughput, latency, spread, expiry and two_webs, in about ten minutes.
"""

import asyncio
import random
import time
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from benchmarks.speed import load
from benchmarks.speed.contention import two_webs
from benchmarks.speed.expiry import expiry
from benchmarks.speed.peer import optuna_rounds
from benchmarks.speed.rig import ARMS, Deployment, Rig

TURN_SECONDS, TURNS = 4, 3
LATENCY_SECONDS = 20


def by_turns(*targets: tuple[int, Sequence[str]]) -> list[float]:
    """Rounds a second for each (port, slugs). Turns alternate, so that noise hits all alike."""

    def turn(port: int, slugs: Sequence[str], seconds: float) -> float:
        time.sleep(1)  # for the other's worker to finish
        return asyncio.run(load.single_rounds([port], slugs, seconds))

    for target in targets:
        turn(*target, seconds=1)
    turns = [[turn(*target, TURN_SECONDS) for target in targets] for _ in range(TURNS)]
    return list(np.median(turns, axis=0))


def throughput(rig: Rig) -> None:
    peer = optuna_rounds(rig.new_database(), ARMS, 2 * TURN_SECONDS)
    with rig.deployment() as ours, rig.ceiling() as bare:
        slug = ours.create()
        single, ceiling = by_turns((ours.port, [slug]), (bare, [slug]))
        batch = asyncio.run(load.batch_rounds(ours.port, slug, 50_000))
    click.echo(f"  Optuna {peer:,.0f} rounds/s; ceiling {ceiling:,.0f}")
    ratios = f"{single / peer:.1f} x peer, {single / ceiling:.2f} x ceiling"
    click.echo(f"  single calls {single:,.0f}: {ratios}")
    click.echo(f"  batches {batch:,.0f}: {batch / peer:.0f} x peer")


def latency(rig: Rig) -> None:
    with rig.deployment() as ours:
        slug, large = ours.create(), ours.create(10_000, 100)
        (full,) = by_turns((ours.port, [slug]))
        idle = np.median(asyncio.run(load.paced_latencies(ours.port, slug, 20, TURN_SECONDS)))
        click.echo(f"  half load is {full / 2:,.0f} rounds/s; idle median {1000 * idle:.1f} ms")

        async def keep_solving() -> None:
            connection, started = await load.Connection().open(ours.port), time.perf_counter()
            while time.perf_counter() - started < LATENCY_SECONDS:
                await connection.batch_round(large, 100, "?wait=true")

        async def measure(*, solving: bool) -> tuple[float, str]:
            latencies, delays, *_ = await asyncio.gather(
                load.paced_latencies(ours.port, slug, full / 2, LATENCY_SECONDS),
                load.update_delays(ours.port, [slug], LATENCY_SECONDS),
                *([keep_solving()] if solving else []),
            )
            p99, p95 = 1000 * np.quantile(latencies, 0.99), 1000 * np.quantile(delays, 0.95)
            return float(p99), f"suggestion p99 {p99:.0f} ms, reward to update p95 {p95:.0f} ms"

        alone, words = asyncio.run(measure(solving=False))
        click.echo(f"  alone: {words}")
        beside, words = asyncio.run(measure(solving=True))
        learnt = ours.api.ok("GET", f"/experiments/{large}/state")["observations"]
        click.echo(f"  beside 10,000 x 100 (which learnt {learnt:,} rewards meanwhile): {words}")
        click.echo(f"  p99 beside it, over alone: {beside / alone:.2f}")


def spread(rig: Rig) -> None:
    async def delay_at_full_load(port: int, slugs: Sequence[str], seconds: float) -> float:
        traffic = asyncio.create_task(load.single_rounds([port], slugs, 1.5 * seconds))
        await asyncio.sleep(seconds / 2)  # for any backlog to build
        probes = await asyncio.gather(*(load.update_delays(port, slugs, seconds) for _ in range(3)))
        delay = 1000 * float(np.quantile(np.concatenate(probes), 0.95))
        rate = f"{await traffic:,.0f} rounds/s"
        click.echo(f"  {len(slugs):,} with traffic, {rate}: reward to update p95 {delay:.0f} ms")
        return delay

    with rig.deployment() as ours:
        one = asyncio.run(delay_at_full_load(ours.port, [ours.create()], LATENCY_SECONDS / 3))
        slugs = [ours.create() for _ in range(1000)]
        many = asyncio.run(delay_at_full_load(ours.port, slugs, LATENCY_SECONDS))
    click.echo(f"  1,000 experiments over one: {many / one:.2f}")


def compare(label: str, *sides: tuple[Deployment, Sequence[str]]) -> None:
    small, large = by_turns(*((side.port, slugs) for side, slugs in sides))
    lean, full = (side.megabytes() for side, _ in sides)
    click.echo(
        f"  {label}: {large:,.0f} against {small:,.0f} rounds/s ({large / small:.2f}); "
        f"{full:.0f} against {lean:.0f} MB ({full / lean:.2f})"
    )


def history(rig: Rig) -> None:
    with rig.deployment() as small, rig.deployment() as large:
        sides = [(side, [side.create()]) for side in (small, large)]
        for (side, (slug,)), stored in zip(sides, (100_000, 1_000_000), strict=True):
            asyncio.run(load.batch_rounds(side.port, slug, stored))
        compare("1,000,000 suggestions against 100,000", *sides)


def breadth(rig: Rig) -> None:
    with rig.deployment() as few, rig.deployment() as many:
        sides = [(side, [side.create() for _ in range(n)]) for side, n in ((few, 10), (many, 1000))]
        compare("1,000 experiments against 10, all with traffic", *sides)


def _processor_ticks() -> np.ndarray:
    """By use. The last is steal: time that a virtual machine wanted and did not get."""
    return np.array(Path("/proc/stat").read_text().split()[1:9], dtype=float)


USUAL = (throughput, latency, spread, expiry, two_webs)
MEASURES = {measure.__name__: measure for measure in (*USUAL, history, breadth)}
DATABASES = ("sqlite", "postgresql")


@click.command(help=__doc__)
@click.option("--database", "kinds", type=click.Choice(DATABASES), multiple=True, default=DATABASES)
@click.argument("names", type=click.Choice(list(MEASURES)), nargs=-1)
def main(kinds: Sequence[str], names: Sequence[str]) -> None:
    random.seed(0)
    for kind in kinds:
        with Rig(kind) as rig:
            for name in names or [measure.__name__ for measure in USUAL]:
                click.echo(f"{kind}, {name}")
                before, began = _processor_ticks(), time.perf_counter()
                MEASURES[name](rig)
                ticks = _processor_ticks() - before
                seconds, stolen = time.perf_counter() - began, ticks[-1] / max(ticks.sum(), 1)
                click.echo(f"  ({seconds:.0f} s; the host took {stolen:.0%} of the processor time)")


if __name__ == "__main__":
    main()
