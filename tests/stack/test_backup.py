"""Runs the backup and restore commands of docs/deployment.md, under traffic."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.crowd import Crowd
from tests.support.data import REPOSITORY
from tests.support.programs import find_program
from tests.support.stack import ENDLESS, Stack, any_rating, migrated, verified


def documented_commands(kind):
    page = (REPOSITORY / "docs" / "deployment.md").read_text()
    block = re.search(rf"```sh\n# Back up {kind}\b(.*?)```", page, re.S)[1]
    backup, restore = block.split("# Restore")
    return f"#{backup}", f"#{restore}"


@pytest.mark.parametrize("kind", ["SQLite", "PostgreSQL"])
def test_a_backup_taken_under_traffic_restores_to_a_running_experiment(kind, tmp_path, request):
    if kind == "SQLite":
        tool = find_program("sqlite3")
        url, restored_url = (f"sqlite:///{tmp_path}/{n}.sqlite3" for n in ("linbai", "restored"))
        env = {}
    else:
        tool, postgres = find_program("pg_dump"), request.getfixturevalue("own_postgres")
        url, restored_url = postgres.new_database(), postgres.url("restored")
        env = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "linbai"}
    env |= {"LINBAI_DATABASE_URL": url, "PATH": f"{Path(tool).parent}:{os.environ['PATH']}"}
    backup, restore = documented_commands(kind)

    with Stack(migrated(url), with_redis=False) as stack:
        server = stack.web()
        slug = server.api.create(**ENDLESS)
        with Crowd([server.url], slug, any_rating) as crowd:
            crowd.wait_for(200)
            before = crowd.rewards
            subprocess.run(["sh", "-ec", backup], cwd=tmp_path, env=env, check=True)
            crowd.wait_for(20)
        too_new = server.api.suggest(slug)

    subprocess.run(["sh", "-ec", restore], cwd=tmp_path, env=env, check=True)
    verified(restored_url, slug)
    with Stack(restored_url, with_redis=False) as stack:
        api = stack.web().api
        rewarded = [row for row in api.export(slug) if row["status"] == "rewarded"]
        assert len(rewarded) >= before
        for row in rewarded:
            assert crowd.ledger[row["suggestion_id"]] == (row["arm_id"], float(row["value"]))

        # Its sequence number is given out again, and its reward must not go to the new visitor.
        while api.experiment(slug)["counts"]["issued"] <= len(crowd.ledger):
            api.play_batch(slug, lambda arm_id: 5, 500)
        lost = api.post("/rewards", json={"suggestion_id": too_new["id"], "value": 5})
        assert lost.status_code == 404
        assert api.create(name="New after the restore")
        assert verified(restored_url, slug).observations > len(rewarded)
