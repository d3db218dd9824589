"""Two web processes against one on PostgreSQL, and what bounds them."""

import asyncio
import os
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
import psycopg

from benchmarks.speed import load
from benchmarks.speed.rig import Deployment, Rig
from tests.support.stack import Stack, migrated

_SECONDS, _TURNS, _MANY = 4, 2, 100
_SESSIONS = "SELECT wait_event_type FROM pg_stat_activity WHERE datname = current_database()"


def two_webs(rig: Rig) -> None:
    url = rig.new_database()
    if url.startswith("sqlite"):
        click.echo("  SQLite has one web process")
        return
    with Stack(migrated(url)) as stack, psycopg.connect(url, autocommit=True) as watcher:
        webs, worker = [stack.web(), stack.web()], stack.worker()
        parts = {"web 1": webs[0], "web 2": webs[1], "worker": worker}
        groups = {part.process.pid: name for name, part in parts.items()}
        slugs = [Deployment(webs[0], []).create() for _ in range(_MANY)]
        ports = [web.port for web in webs]
        asyncio.run(load.single_rounds(ports, slugs, 1))
        for label, used in (("one experiment", slugs[:1]), (f"{_MANY} experiments", slugs)):
            one, two = Counter[str](), Counter[str]()
            for sums, count in [(one, 1), (two, 2)] * _TURNS:
                sums.update(_turn(ports[:count], used, groups, watcher))
            click.echo(f"  {label}: two over one {two['rounds'] / one['rounds']:.2f}")
            for name, sums in (("one", one), ("two", two)):
                mean = {key: value / _TURNS for key, value in sums.items()}
                rounds, waiting = mean.pop("rounds"), mean.pop("waiting")
                cores = ", ".join(f"{part} {share:.2f}" for part, share in sorted(mean.items()))
                click.echo(f"    {name}: {rounds:,.0f} rounds/s; {waiting:.2f} await a lock")
                click.echo(f"      of {os.cpu_count()} cores: {cores}")


def _turn(
    ports: Sequence[int], slugs: Sequence[str], groups: dict[int, str], watcher: psycopg.Connection
) -> dict[str, float]:
    """Rounds a second, the mean number of sessions that wait for a lock, and cores by part."""
    done = threading.Event()

    def sample_waits() -> float:
        counts = []
        while not done.wait(0.05):
            counts.append(watcher.execute(_SESSIONS).fetchall().count(("Lock",)))
        return sum(counts) / len(counts)

    postmaster = int(_stat(Path(f"/proc/{watcher.info.backend_pid}/stat"))[1])
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(sample_waits)
        before, began = _processor_seconds(groups, postmaster), time.perf_counter()
        try:
            rounds = asyncio.run(load.single_rounds(ports, slugs, _SECONDS))
        finally:
            done.set()
        after, seconds = _processor_seconds(groups, postmaster), time.perf_counter() - began
    cores = {name: (after[name] - before.get(name, 0)) / seconds for name in after}
    return cores | {"rounds": rounds, "waiting": waiting.result()}


def _processor_seconds(groups: dict[int, str], postmaster: int) -> dict[str, float]:
    used = {"clients": time.process_time()}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = _stat(path)
            is_postgres = postmaster in (int(path.parent.name), int(fields[1]))
            if name := "PostgreSQL" if is_postgres else groups.get(int(fields[2])):
                ticks = sum(map(int, fields[11:15]))  # its own, and its ended children's
                used[name] = used.get(name, 0) + ticks / os.sysconf("SC_CLK_TCK")
    return used


def _stat(path: Path) -> list[str]:
    """From the state on: 1 is the parent, and 2 the process group."""
    return path.read_text().rpartition(")")[2].split()
