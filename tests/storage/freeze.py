"""Freezes a database of the current schema, on each engine, for the upgrade test.

Run it once for each released schema: `python -m tests.storage.freeze`.
"""

import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support.api import RATING, LocalApi
from tests.support.postgres import Postgres
from tests.support.programs import find_program
from tests.support.senders import Sender

FROZEN = Path(__file__).with_name("frozen")
FEATURES = {"a": [1, 0, 0], "b": [1, 1, 0], "c": [1, 0, 1], "d": [1, 1, 1], "e": [1, 0.5, 2]}
MEANS = {arm: float(np.dot(x, [0.6, 0.05, -0.15])) for arm, x in FEATURES.items()}
BEST = "b"
SETTINGS = {
    "live": {"control_arm_id": "a"},
    "direct": {"model": "direct", "epsilon": 0.01},
    "even": {"algorithm": "even"},
    "paper": {"algorithm": "xy-adaptive-2014", "reward": {"type": "gaussian", "sigma": 1.6}},
    "static": {"algorithm": "xy-static", "reward": {"type": "gaussian", "sigma": 1.6}},
}


def rater(seed):
    rng = np.random.default_rng(seed)
    return lambda arm: int(rng.binomial(10, MEANS[arm]))


def fill(database_url):
    """Experiments under way, and what their users hold or would see."""
    arms = [{"id": arm, "features": x, "payload": {"name": "Größe"}} for arm, x in FEATURES.items()]
    with closing(LocalApi(database_url)) as api:
        kept = {"key": api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]}
        # Tests start no delivery loop on this database, so the address is never called.
        subscription = {"url": "https://example.invalid/hook", "events": ["experiment.closed"]}
        api.ok("POST", "/subscriptions", subscription)
        kept["experiments"] = {}
        for slug, settings in SETTINGS.items():
            api.create(arms, slug=slug, **{"reward": RATING} | settings)
            api.play(slug, rater(0), batch=20, most=40)
            api.act(slug, "withdrawals", arm_id="e")
            api.step()
            sticky = api.suggest(slug, user_id="returning")
            api.reward(sticky, 6)
            api.play(slug, rater(1), batch=20, most=60)
            kept["experiments"][slug] = {"sticky": sticky, "pending": api.suggest(slug)}
        kept["source"] = api.act("live", "sources", scheme="standard")
        api.step()
        for slug, held in kept["experiments"].items():
            assert api.experiment(slug)["status"] == "running"
            held["export"] = api.export(slug)
            held["state"] = api.ok("GET", f"/experiments/{slug}/state")
        return revision_of(api), kept | {"now": api.now}


def fill_closed(database_url):
    """Closed experiments, named for how they ended or for what casts doubt on them."""
    orders, value_of = RATING | {"missing": "zero", "window_seconds": 60}, {"a": 9, "b": 1, "c": 1}
    with closing(LocalApi(database_url)) as api:
        for slug in (
            "sound",
            "late-after",
            "refused",
            "corrected",
            "unlogged",
            "budget",
            "stopped",
        ):
            api.create(slug=slug, reward=orders, max_suggestions=10 if slug == "budget" else None)
        for slug in ("refused", "corrected", "unlogged"):
            address, sender = (
                {"suggestion_id": api.suggest(slug)["id"]},
                Sender(api, slug, "standard"),
            )
            sender.send(address | {"value": 11})
            if slug == "corrected":
                sender.send(address | {"value": 10})
        api.step(after=61)
        for slug in ("sound", "refused", "corrected", "unlogged", "budget"):
            api.play(slug, value_of.get)
        api.act("stopped", "stop")
        shown = api.suggest_many("late-after", 1000)
        api.reward_many(shown[:500], value_of.get)
        api.step()
        api.step(after=61)
        api.reward_many(shown[500:], value_of.get)
        api.create(slug="zeros", reward={"type": "binary"}, epsilon=0.2)
        *zeros, last = api.suggest_many("zeros", 1000)
        api.reward_many(zeros, lambda arm: 0)
        api.step()
        api.step(after=1)
        api.reward(last, 1)
        api.step()
        api.ok(
            "DELETE", f"/experiments/unlogged/sources/{api.items('unlogged', 'sources')[0]['id']}"
        )
        closed = {one["slug"]: one for one in api.ok("GET", "/experiments")["items"]}
        assert all(one["status"] == "closed" for one in closed.values())
        return f"{revision_of(api)}.closed", {"experiments": closed, "now": api.now}


def revision_of(api):
    with api.service.database.read() as connection:
        return connection.exec_driver_sql("SELECT * FROM alembic_version").scalar()


def save(engine, revision, kept, sql):
    FROZEN.mkdir(exist_ok=True)
    with (FROZEN / f"{revision}.{engine}.json.gz").open("xb") as file:
        file.write(gzip.compress(json.dumps(kept | {"sql": sql}).encode(), mtime=0))


def freeze(fill):
    with tempfile.TemporaryDirectory() as folder:
        revision, kept = fill(f"sqlite:///{folder}/frozen.sqlite3")
        with closing(sqlite3.connect(f"{folder}/frozen.sqlite3")) as connection:
            save("sqlite", revision, kept, "\n".join(connection.iterdump()))
    postgres = Postgres()
    try:
        revision, kept = fill(url := postgres.new_database())
        dump = [find_program("pg_dump"), "--no-owner", "--inserts", url]
        lines = subprocess.check_output(dump, text=True).splitlines()
        statements = (line for line in lines if not line.startswith(("\\", "--")))
        save("postgresql", revision, kept, "\n".join(statements))
    finally:
        postgres.remove()


if __name__ == "__main__":
    freeze(fill)
    freeze(fill_closed)
