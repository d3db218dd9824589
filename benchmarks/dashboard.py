"""How long the dashboard's pages take, and what watching them costs a site's suggestions.

    python -m benchmarks.dashboard [--database FILE]

The data is made up, and goes in through the service. Filling takes minutes, so FILE keeps it.
"""

import argparse
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from threadpoolctl import threadpool_limits

from backend.access import sessions
from backend.app import create_app
from backend.cli.demo.server import DemoServer, demo_server
from backend.experiments import creation
from backend.experiments.schemas import NewExperiment
from backend.learning.step import advance, sweep
from backend.results import experiments
from backend.results.schemas import ExperimentQuery
from backend.service import Service
from backend.settings import Settings
from backend.storage import schema
from backend.traffic import rewards, suggestions
from backend.traffic.schemas import Reward

KEY = "lb_admin_benchmark"
# Slug: arms, numbers per arm, model, rewards. All arms are alike, so none closes.
CASES = {
    "small": (100, 20, "auto", 1_000),
    "million-rewards": (100, 20, "auto", 1_000_000),
    "many-arms": (10_000, 99, "auto", 50_000),
    "many-arms-direct": (10_000, 0, "direct", 50_000),
}
REPEATS = 15
WATCHERS, SITE_THREADS, ROUNDS, ROUND_SECONDS = 20, 4, 8, 8


def fill(service: Service) -> None:
    rng = np.random.default_rng(0)
    present = {one.slug for one in experiments.list_experiments(service, ExperimentQuery()).items}
    for slug, (count, width, model, wanted) in CASES.items():
        if slug not in present:
            arms = [
                {"id": f"arm-{n}", "features": {f"x{i}": x for i, x in enumerate(row)}}
                for n, row in enumerate(rng.normal(size=(count, width)).tolist())
            ]
            settings = {"reward": {"type": "binary"}, "delta": 1e-6, "model": model, "seed": 0}
            new = {"name": slug, "slug": slug, "arms": arms, "control_arm_id": "arm-0"} | settings
            creation.create_experiment(service, NewExperiment.model_validate(new))
        while (done := experiments.get_experiment(service, slug).counts.rewarded) < wanted:
            wave = min(max(done // 20, 50), 1000, wanted - done)
            served = suggestions.suggest(service, slug, [None] * wave)
            clicks = [
                Reward(suggestion_id=one.id, value=float(rng.random() < 0.1)) for one in served
            ]
            rewards.record_all(service, clicks, wait=False)
            for experiment_id in sweep(service):
                advance(service, experiment_id)


def time_pages(service: Service) -> None:
    browser = create_app(service).test_client()
    browser.get(sessions.sign_in_link(service.database, KEY, "", service.clock()))
    paths = ["/", *(f"/experiments/{slug}{end}" for slug in CASES for end in ("", "/model"))]
    print(f"{'Page':44} {'first ms':>9} {'median ms':>10} {'CPU ms':>7} {'KB':>5}")
    for path in [*paths, "/experiments/many-arms?search=arm"]:
        walls, cpus = [], []
        for _ in range(REPEATS):
            wall, cpu = time.perf_counter(), time.thread_time()
            page = browser.get(path)
            walls.append(1000 * (time.perf_counter() - wall))
            cpus.append(1000 * (time.thread_time() - cpu))
            if page.status_code != 200:
                raise SystemExit(f"{path} answered {page.status}")
        wall, cpu = statistics.median(walls), statistics.median(cpus)
        print(f"{path:44} {walls[0]:9.0f} {wall:10.0f} {cpu:7.0f} {len(page.data) / 1000:5.0f}")


def time_suggestions(server: DemoServer) -> None:
    """Rounds with and without watchers take turns, so that the machine's drift meets both."""
    options: dict[str, Any] = {"base_url": server.url, "trust_env": False, "timeout": 60}
    site = httpx.Client(headers={"Authorization": f"Bearer {server.key}"}, **options)
    browser = httpx.Client(headers={"X-Live": "1"}, **options)
    browser.get(server.sign_in_link)

    def suggest(over: threading.Event) -> list[float]:
        took = []
        while not over.is_set():
            started = time.perf_counter()
            site.post("/api/v1/experiments/many-arms/suggestions").raise_for_status()
            took.append(1000 * (time.perf_counter() - started))
        return took

    def watch(over: threading.Event) -> list[float]:
        seconds = np.random.default_rng().uniform(0, ROUND_SECONDS / 2)
        while not over.wait(seconds):  # as the page's script does
            seconds = float(browser.get("/experiments/many-arms").headers["X-Live"])
        return []

    def play(jobs: list[Callable[[threading.Event], list[float]]]) -> list[float]:
        over = threading.Event()
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(job, over) for job in jobs]
            time.sleep(ROUND_SECONDS)
            over.set()
        return [took for job in running for took in job.result()]

    def server_cpu_ms() -> float:
        reported = re.search(r"^process_cpu_seconds_total (.+)", site.get("/metrics").text, re.M)
        return 1000 * float(reported[1]) if reported else np.nan  # only Linux reports it

    play([suggest, watch])  # warms the server up
    rounds: dict[int, list[list[float]]] = {0: [], WATCHERS: []}
    cpu_ms = dict.fromkeys(rounds, 0.0)
    for turn in range(ROUNDS):
        for watchers in sorted(rounds, reverse=bool(turn % 2)):
            before = server_cpu_ms()
            rounds[watchers].append(play([suggest] * SITE_THREADS + [watch] * watchers))
            cpu_ms[watchers] += server_cpu_ms() - before
    print("\nWatchers  a second      range  median ms  99% ms  server CPU ms each")
    for watchers, played in rounds.items():
        rates = [len(took) / ROUND_SECONDS for took in played]
        median, tail = np.quantile(np.concatenate(played), [0.5, 0.99])
        spread = f"{min(rates):.0f}-{max(rates):.0f}"
        cpu = cpu_ms[watchers] / sum(map(len, played))
        latency = f"{median:10.1f} {tail:7.1f}"
        print(f"{watchers:8} {np.mean(rates):9.0f} {spread:>10} {latency} {cpu:19.2f}")
    alone, watched = (sum(map(len, played)) for played in rounds.values())
    print(f"Suggestions while watched, to those while not: {watched / alone:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", type=Path, help="a SQLite file to fill, or to use again")
    kept = parser.parse_args().database
    threadpool_limits(1)  # as the server has it
    with tempfile.TemporaryDirectory() as folder:
        path = kept or Path(folder) / "dashboard.sqlite3"
        settings = Settings(database_url=f"sqlite:///{path}", admin_key=KEY)
        with closing(Service(settings)) as service:
            schema.migrate(service.database)
            fill(service)
        with closing(Service(settings)) as service:  # with nothing cached
            time_pages(service)
        with demo_server(path) as server:
            time_suggestions(server)


if __name__ == "__main__":
    main()
