"""Other traffic's latency while data is removed from SQLite, over its latency on an idle server.

python -m benchmarks.removal [--suggestions 300000]
"""

import argparse
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from linbai.arrays import FloatArray
from tests.support.api import RATING, Api, LocalApi
from tests.support.processes import Server

_BATCH = 1000
_IDLE_SECONDS = 5
_THINK_SECONDS = 0.005


def fill(path: Path, suggestions: int) -> None:
    """Closed, with random sticky users, which scatters each removal over the index."""
    with closing(LocalApi(f"sqlite:///{path}")) as api:
        api.now -= 86_400
        api.create("abcdefghij", RATING, slug="big")
        api.act("big", "slates", count=2)  # so that an erasure must read every row
        for _ in range(0, suggestions, _BATCH):
            users = [str(uuid.uuid4()) for _ in range(_BATCH)]
            shown = api.act("big", "suggestions/batch", user_ids=users)["suggestions"]
            api.reward_many(shown, lambda _: 5)
        api.act("big", "stop")
        api.step(after=7200)
        api.create(slug="other")


def latencies(api: Api, goes_on: Callable[[], bool]) -> FloatArray:
    seconds = []
    while not seconds or goes_on():
        began = time.perf_counter()
        api.suggest("other", user_id=str(uuid.uuid4()))
        seconds.append(time.perf_counter() - began)
        time.sleep(_THINK_SECONDS)
    return 1000 * np.percentile(seconds, [50, 99])


def erase(api: Api, path: Path) -> None:
    for number in range(20):
        api.ok("DELETE", f"/users/visitor-{number}")


def forget(api: Api, path: Path) -> None:
    api.ok("PATCH", "/experiments/big", {"retention_days": 0})
    wait_until_gone(path)


def delete(api: Api, path: Path) -> None:
    api.ok("DELETE", "/experiments/big")
    wait_until_gone(path)


def wait_until_gone(path: Path) -> None:
    left = """SELECT EXISTS (SELECT 1 FROM suggestions WHERE experiment_id = 1)
        OR (SELECT freelist_count FROM pragma_freelist_count) > 64"""
    with closing(sqlite3.connect(path)) as connection:
        while connection.execute(left).fetchall()[0][0]:
            time.sleep(0.2)


def measure(path: Path, remove: Callable[[Api, Path], None]) -> str:
    server = Server(f"sqlite:///{path}")
    try:
        with Api(server.url) as site, ThreadPoolExecutor(1) as admin:
            before, end = path.stat().st_size, time.monotonic() + _IDLE_SECONDS
            idle = latencies(site, lambda: time.monotonic() < end)
            removal = admin.submit(remove, server.api, path)
            busy = latencies(site, lambda: not removal.done())
            removal.result()
            took = time.monotonic() - end
            time.sleep(1)
    finally:
        server.kill()
    cells = [f"{b:.1f} / {i:.1f} = {b / i:.1f}" for b, i in zip(busy, idle, strict=True)]
    sizes = f"{before / 1e6:.0f} to {path.stat().st_size / 1e6:.0f}"
    return f"| {remove.__name__} | {' | '.join(cells)} | {took:.0f} | {sizes} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suggestions", type=int, default=300_000)
    suggestions = parser.parse_args().suggestions
    with tempfile.TemporaryDirectory(prefix="linbai-removal-") as folder:
        fill(full := Path(folder, "full.sqlite3"), suggestions)
        print("| Removal | Median, ms: busy / idle | 99th percentile | Seconds | File, MB |")
        print("| --- | --- | --- | --- | --- |")
        for remove in (delete, forget, erase):
            copy = Path(folder, f"{remove.__name__}.sqlite3")
            print(measure(shutil.copy(full, copy), remove), flush=True)


if __name__ == "__main__":
    main()
