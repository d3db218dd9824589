"""A suggestion's latency beside clients that stall, over its latency alone.

One server on SQLite, with no worker, so that `?wait=true` waits in vain. It takes about a minute.
"""

import asyncio
import resource
import tempfile
import time
from contextlib import ExitStack

import click
import numpy as np

from benchmarks.speed import load
from tests.support.raw_http import KEY, connect, head, post
from tests.support.stack import ENDLESS, Stack

RATE = 100  # rounds a second
SETTLE_SECONDS, SECONDS = 1.5, 3  # together, less than a reward waits
EXPORTED = 50_000


def quantiles(port: int, slug: str) -> np.ndarray:
    return np.quantile(asyncio.run(load.paced_latencies(port, slug, RATE, SECONDS)), (0.5, 0.99))


@click.command(help=__doc__)
def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, most_files))
    with tempfile.TemporaryDirectory() as folder, Stack(f"sqlite:///{folder}/db") as stack:
        server = stack.web()
        slug, large = server.api.create(**ENDLESS), server.api.create(**ENDLESS)
        for _ in range(EXPORTED // 1000):
            shown = server.api.suggest_many(large, 1000)
        export = head(f"GET /api/v1/experiments/{large}/export.csv", KEY)
        rewards = [{"suggestion_id": one["id"], "value": 5} for one in shown[:80]]
        stalls = {
            "1,000 stalled heads": [b"POST /sign-in HTTP/1.1\r\nHo"] * 1000,
            "1,000 stalled bodies": [head("POST /sign-in", "Content-Length: 999") + b"k"] * 1000,
            "2,000 idle connections": [head("GET /healthz")] * 2000,
            "80 rewards that wait": [post("/rewards?wait=true", one) for one in rewards],
            "80 unread exports": [export] * 80,
        }
        for name, requests in stalls.items():
            alone = quantiles(server.port, slug)
            with ExitStack() as clients:
                for request in requests:
                    clients.enter_context(connect(server.port, request))
                time.sleep(SETTLE_SECONDS)
                beside = quantiles(server.port, slug)
            median, p99 = beside / alone
            click.echo(f"{name}: median {median:.2f} x, 99th percentile {p99:.2f} x")


if __name__ == "__main__":
    main()
