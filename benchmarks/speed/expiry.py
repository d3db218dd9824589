"""Another experiment's suggestions while 200,000 expire at once."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import click
import numpy as np
from sqlalchemy import update

from backend.storage.database import Database
from backend.storage.experiments import find
from backend.storage.tables import experiments, suggestions
from benchmarks.speed import load
from benchmarks.speed.rig import ARMS, Deployment, Rig
from tests.support.api import RATING
from tests.support.stack import Stack, migrated

EXPIRING = 200_000
_RATE, _IDLE_SECONDS, _MOST_SECONDS = 50, 10, 120


def expiry(rig: Rig) -> None:
    url = migrated(rig.new_database())
    with Stack(url, with_redis=not url.startswith("sqlite")) as stack, ThreadPoolExecutor() as pool:
        web = stack.web()
        if stack.redis:
            stack.worker()
        api, other = web.api, Deployment(web, []).create()
        slug = api.create(range(ARMS), RATING | {"missing": "zero"}, name="Expiring", delta=1e-6)
        for _ in range(EXPIRING // load.BATCH):
            shown = api.suggest_many(slug, load.BATCH)
        api.reward_many(shown[:1], lambda _: 5, wait=True)  # so that there is something to learn
        with closing(Database(url)) as database:
            with database.write(patient=True) as connection:
                row_id = find(connection, slug, lock=True).id
                own = update(suggestions).where(suggestions.c.experiment_id == row_id)
                connection.execute(own.values(expires_at=time.time()))
                # No step looks at them until the experiment is due.
                this = update(experiments).where(experiments.c.id == row_id)
                connection.execute(this.values(due_at=None))
            idle = asyncio.run(load.paced_latencies(web.port, other, _RATE, _IDLE_SECONDS))
            with database.write() as connection:
                connection.execute(this.values(due_at=(began := time.time())))

        done, stalled = threading.Event(), False
        traffic = load.paced_latencies(web.port, other, _RATE, _MOST_SECONDS, done)
        beside = pool.submit(asyncio.run, traffic)
        while not done.is_set():
            time.sleep(1)
            stalled |= "worker_stalled" in api.warnings(slug)
            learnt = api.ok("GET", f"/experiments/{slug}/state")["observations"]
            if learnt == EXPIRING or beside.done():
                done.set()
        seconds, busy = time.time() - began, beside.result()
    for name, quantile in (("median", 0.5), ("p99", 0.99)):
        during, before = (1000 * np.quantile(each, quantile) for each in (busy, idle))
        click.echo(f"  {name} {during:.1f} ms against {before:.1f} idle: {during / before:.1f}")
    warned = "shown" if stalled else "never shown"
    click.echo(f"  {learnt:,} expired and learnt in {seconds:.0f} s; worker_stalled {warned}")
