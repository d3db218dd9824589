import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from backend.errors import Unavailable
from backend.storage import postgresql, sqlite
from backend.storage.database import Database
from tests.support.api import LocalApi
from tests.support.crowd import Crowd
from tests.support.postgres import Postgres
from tests.support.processes import Process, run_linbai
from tests.support.programs import eventually, free_port
from tests.support.stack import ENDLESS, Stack, any_rating, assert_nothing_lost, migrated


def assert_unavailable(response):
    assert response.status_code == 503, response.text
    assert int(response.headers["Retry-After"]) > 0


def test_the_stack_rides_out_a_killed_and_a_frozen_database(own_postgres):
    with Stack(migrated(own_postgres.new_database())) as stack:
        server, worker = stack.web(), stack.worker()
        api, slug = server.api, server.api.create(**ENDLESS)
        with Crowd([server.url], slug, any_rating) as crowd:
            crowd.wait_for(100)
            own_postgres.kill()
            try:
                assert_unavailable(api.post(f"/experiments/{slug}/suggestions", json={}))
                assert_unavailable(api.get(f"/experiments/{slug}"))
                assert_unavailable(api.get(f"{server.url}/readyz"))
                assert api.get(f"{server.url}/healthz").status_code == 200
            finally:
                own_postgres.start()
            crowd.wait_for(100)

            own_postgres.freeze()
            try:
                refusals = crowd.setbacks["503"]
                eventually(lambda: crowd.setbacks["503"] > refusals)
            finally:
                own_postgres.thaw()
            crowd.wait_for(100)
        assert crowd.setbacks["no answer"] == 0
        assert_nothing_lost(crowd, server, slug)
        assert worker.process.poll() is None


@pytest.fixture
def small_disk():
    folder = Path(tempfile.mkdtemp(prefix="linbai-disk-"))
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        folder.rmdir()
        pytest.skip("this user may not mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
    folder.rmdir()


@contextmanager
def filled(folder):
    ballast = folder / "ballast"
    try:
        with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match="space"):  # noqa: PT012
            while True:
                file.write(bytes(2**16))
        yield
    finally:
        ballast.unlink()


def health_of(api):
    metrics = api.get(f"{api.url}/metrics").text
    writable = re.search(r"^linbai_database_writable (.*)", metrics, re.MULTILINE)
    return api.get(f"{api.url}/readyz").status_code, float(writable[1])


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk_is_503_until_there_is_room(small_disk, kind):
    with ExitStack() as cleanup:
        url = f"sqlite:///{small_disk}/linbai.sqlite3"
        if kind == "postgresql":
            postgres = Postgres(small_disk)
            cleanup.callback(postgres.remove)
            url = postgres.new_database()
        server = cleanup.enter_context(Stack(migrated(url), with_redis=False)).web()
        slug = server.api.create(**ENDLESS)
        with Crowd([server.url], slug, any_rating, batches=(1, 50)) as crowd:
            crowd.wait_for(100)
            with filled(small_disk):
                eventually(lambda: crowd.check() or crowd.setbacks["503"] > 10)
            crowd.wait_for(100)
        assert crowd.setbacks["no answer"] == 0
        assert_nothing_lost(crowd, server, slug)

        api = server.api
        eventually(lambda: health_of(api) == (200, 1))
        with filled(small_disk):
            batch = f"/experiments/{slug}/suggestions/batch"
            eventually(lambda: api.post(batch, json={"count": 1000}).status_code == 503)
            for _ in range(3):
                assert health_of(api) == (503, 0)
                time.sleep(0.6)  # so that it probes again
        eventually(lambda: health_of(api) == (200, 1))  # with no write from outside


# Takes an experiment's lock as a web process does, and freezes at the worst moment.
FREEZES_WITH_THE_LOCK = """
import os, signal, sys
from backend.storage.database import Database

def freeze():
    print("frozen", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)

url, moment = sys.argv[1:]
with Database(url).write() as connection:
    driver = connection.connection.driver_connection
    driver.execute("UPDATE experiments SET name = 'Never committed'")
    if moment == "within a batch":
        with driver.pipeline():
            driver.execute("SELECT 1").fetchall()
            freeze()
    else:
        freeze()
"""


@pytest.mark.parametrize("moment", ["between statements", "within a batch"])
def test_a_frozen_process_loses_its_lock(stack, moment):
    api = stack.web().api
    slug = api.create()
    command = [sys.executable, "-c", FREEZES_WITH_THE_LOCK, stack.database_url, moment]
    frozen = stack.own(Process(command, os.environ))
    eventually(lambda: "frozen" in frozen.output)

    eventually(lambda: api.post(f"/experiments/{slug}/suggestions", json={}).is_success)
    eventually(lambda: frozen.thaw() or frozen.process.poll() is not None)
    assert "backend.errors.Unavailable" in frozen.output
    assert api.experiment(slug)["name"] == "Test"


def test_on_sqlite_a_frozen_writer_means_503_until_it_is_killed(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.2)
    with closing(LocalApi(sqlite_url)) as api, Stack(sqlite_url, with_redis=False) as stack:
        slug = api.create()
        command = [sys.executable, "-c", FREEZES_WITH_THE_LOCK, sqlite_url, "at once"]
        frozen = stack.own(Process(command, os.environ))
        eventually(lambda: "frozen" in frozen.output)
        assert_unavailable(api.post(f"/experiments/{slug}/suggestions", json={}))
        frozen.kill()
        assert api.suggest(slug)["counted"]
        assert api.experiment(slug)["name"] == "Test"


def test_a_restart_while_idle_fails_no_request(own_postgres):
    with closing(Database(own_postgres.new_database())) as database:
        with database.read() as connection:
            connection.exec_driver_sql("SELECT 1")
        own_postgres.crash()
        own_postgres.start()
        time.sleep(1.1)  # a connection in steady use is not checked
        with database.write() as connection:
            assert connection.exec_driver_sql("SELECT 1").scalar() == 1


def test_commits_are_durable_and_waits_limited_whatever_the_server_prefers(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET synchronous_commit = off")

    def shown(transaction, name):
        with transaction as connection:
            return connection.exec_driver_sql(f"SHOW {name}").scalar()

    with closing(Database(url)) as database:
        assert shown(database.write(), "synchronous_commit") == "on"
        for limit in ("lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout"):
            assert shown(database.read(patient=True), limit) == "0"
            assert shown(database.write(), limit) != "0"


def test_only_a_patient_transaction_outwaits_a_silent_server(postgres, monkeypatch):
    with closing(Database(postgres.new_database())) as database:
        with database.read(patient=True) as connection:
            monkeypatch.setattr(postgresql, "SILENCE_SECONDS", 0.1)
            connection.exec_driver_sql("SELECT pg_sleep(0.5)")
        with pytest.raises(Unavailable), database.read() as connection:
            connection.exec_driver_sql("SELECT pg_sleep(5)")


def test_a_server_that_has_become_a_standby_is_an_outage(postgres):
    with closing(Database(postgres.new_database())) as database:
        with database.write() as connection:
            connection.exec_driver_sql("SET default_transaction_read_only = on")
        with pytest.raises(Unavailable), database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE made ()")
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE made ()")


def test_one_process_at_a_time_holds_a_claim(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as first, closing(Database(url)) as second:
        with first.claim(1) as held, second.claim(1) as same, second.claim(2) as other:
            assert (held, same, other) == (True, False, True)
        with second.claim(1) as later:
            assert later


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    result = run_linbai(f"sqlite:///{tmp_path}/notes.txt", "migrate")
    assert result.returncode == 1
    assert result.stderr == "Error: Cannot use the database: file is not a database\n"


def test_of_several_hosts_the_one_that_answers_is_used(postgres):
    url = make_url(postgres.new_database())
    login = url.render_as_string(hide_password=False).partition("@")[0]
    hosts = f"127.0.0.1:{free_port()},{url.host}:{url.port}"
    for query in ("", "?target_session_attrs=any&application_name=mine"):
        with closing(Database(f"{login}@{hosts}/{url.database}{query}")) as database:
            with database.write() as connection:
                used = connection.connection.driver_connection.info.get_parameters()
            assert (used["dbname"], used["port"]) == (url.database, str(url.port))
            assert used.get("target_session_attrs", "any") == ("any" if query else "read-write")
