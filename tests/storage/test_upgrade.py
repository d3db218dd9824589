import gzip
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from backend.access.signing import new_secret
from backend.learning.verification import verify
from backend.storage.database import Database
from tests.storage.freeze import BEST, FROZEN, rater
from tests.support.api import LocalApi
from tests.support.senders import sign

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
            # The paper's algorithms are slow to close, so only the oldest schema's play to the end.
            if revision == REVISIONS[0] or slug in ("live", "direct", "even"):
                assert api.play(slug, rater(2), batch=500)["winner"] == BEST
            else:
                api.play_batch(slug, rater(2), 200)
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


def test_a_rotation_under_way_and_the_log_of_events_are_kept(empty_database_url):
    kept = thaw("0002", empty_database_url)
    with closing(Database(empty_database_url)) as database, database.write() as connection:
        connection.execute(
            text(
                "UPDATE sources SET old_secret = secret, old_secret_expires_at = :at, secret = :s"
            ),
            {"at": kept["now"] + 60, "s": new_secret()},
        )
        for name in ("taken-back", "latest"):
            connection.execute(
                text(
                    "INSERT INTO outbox (public_id, subscription_id, experiment_id, created_at,"
                    " type, body, status, attempts, attempted_at, response_status, detail) VALUES"
                    " (:name, 1, 1, 5, 'experiment.closed', :body, 'failed', 10, 9, 500, 'Failed.')"
                ),
                {"name": name, "body": json.dumps({"data": {"experiment_id": "e"}})},
            )
    with closing(LocalApi(empty_database_url)) as api:
        for after, status in ((59, 202), (61, 401)):
            api.now = kept["now"] + after
            headers = sign("standard", kept["source"]["secret"], "{}", api.now)
            assert (
                api.post(kept["source"]["url"], content="{}", headers=headers).status_code == status
            )
        path = f"/subscriptions/{api.ok('GET', '/subscriptions')['items'][0]['id']}"
        api.ok("POST", f"{path}/test")
        log = api.ok("GET", f"{path}/deliveries")["items"]
    assert [message["status"] for message in log] == ["pending", "failed", "superseded"]
    assert [(one["number"], one["response_status"]) for one in log[1]["history"]] == [(10, 500)]
