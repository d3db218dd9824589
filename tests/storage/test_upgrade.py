import gzip
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from backend.learning.verification import verify
from tests.storage.freeze import BEST, FROZEN, rater
from tests.support.api import LocalApi

REVISIONS = sorted({path.name.split(".")[0] for path in FROZEN.iterdir()})


def thaw(revision, database_url):
    engine = database_url.partition(":")[0]
    kept = json.loads(gzip.decompress((FROZEN / f"{revision}.{engine}.json.gz").read_bytes()))
    if engine == "sqlite":
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(kept["sql"])
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(kept["sql"])
    return kept


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_released_database_opens_whole_and_its_experiments_go_on(revision, empty_database_url):
    kept = thaw(revision, empty_database_url)
    with closing(LocalApi(empty_database_url)) as api:
        api.now = kept["now"]
        site = api.with_key(kept["key"])
        assert api.items("live", "sources")[0]["id"] == kept["source"]["id"]
        assert len(api.ok("GET", "/subscriptions")["items"]) == 1
        for slug, held in kept["experiments"].items():
            assert api.export(slug) == held["export"]
            state = api.ok("GET", f"/experiments/{slug}/state")
            assert all(state[name] == held["state"][name] for name in ("A", "b", "active_arms"))
            assert site.suggest(slug, user_id="returning").items() >= held["sticky"].items()
            assert site.reward(held["pending"], 6)["status"] == "accepted"
            assert api.play(slug, rater(2), batch=500)["winner"] == BEST
            assert verify(api.service, slug).agrees


@pytest.mark.parametrize("revision", REVISIONS)
def test_closed_experiments_keep_their_results(revision, empty_database_url):
    kept = thaw(f"{revision}.closed", empty_database_url)
    with closing(LocalApi(empty_database_url)) as api:
        api.now = kept["now"]
        api.step()
        found = {}
        for slug, before in kept["experiments"].items():
            after = api.experiment(slug)
            assert all(after[name] == before[name] for name in ("closed_at", "counts", "leader"))
            assert verify(api.service, slug).differences == []
            result = after["result"]
            found[slug] = (
                result["reason"],
                result["arm_ids"],
                [c["code"] for c in result["caveats"]],
            )
    won = ("single_survivor", ["a"])
    assert found == {
        "sound": (*won, []),
        "late-after": (*won, []),
        "refused": (*won, ["rewards_rejected"]),
        "unlogged": (*won, ["rewards_rejected"]),
        "corrected": (*won, []),
        "budget": ("budget", [], []),
        "stopped": ("stopped", [], []),
        "zeros": ("no_rewards", [], []),
    }
