"""A background thread that dies is noticed."""

import sys
from contextlib import closing

import pytest

from backend import app
from backend.settings import Settings
from backend.storage.shared_commits import SharedCommits
from backend.worker.delivery import DeliveryLoop
from backend.worker.nudger import Nudger
from backend.worker.sweeper import Sweeper
from tests.support.processes import Process, environment
from tests.support.programs import eventually, free_port
from tests.support.stack import Stack, migrated

LOOPS = {"commits": SharedCommits, "deliveries": DeliveryLoop, "nudger": Nudger, "worker": Sweeper}
WITHOUT_A_CONSUMER = """
from backend.cli.main import main
from backend.worker.celery_worker import CeleryWorker

CeleryWorker._consume = lambda self: None
main(["worker"])
"""


@pytest.mark.parametrize("name", LOOPS)
def test_a_web_process_names_its_dead_thread(sqlite_url, monkeypatch, name):
    monkeypatch.setattr(LOOPS[name], "_run", lambda *_: None)
    monkeypatch.setattr(app, "EmbeddedWorker", noting(app.EmbeddedWorker, started := []))
    monkeypatch.setattr(app, "DeliveryLoop", noting(DeliveryLoop, started))
    redis_url = f"redis://127.0.0.1:{free_port()}" if name == "nudger" else None
    web = app.start_web_process(Settings(database_url=migrated(sqlite_url), redis_url=redis_url))
    with closing(web.extensions["linbai"]):
        client = web.test_client()
        eventually(lambda: client.get("/readyz").status_code == 503)
        for path in ("/readyz", "/healthz"):
            assert f"The {name} thread has died" in client.get(path).json["detail"]
        for loop in started:
            loop.stop()


def noting(kind, made):
    return lambda service: made.append(kind(service)) or made[-1]


def test_a_worker_exits_when_its_consumer_dies(sqlite_url):
    with Stack(sqlite_url) as stack:
        env = environment(sqlite_url, redis_url=stack.redis.url)
        worker = stack.own(Process([sys.executable, "-c", WITHOUT_A_CONSUMER], env))
        assert worker.process.wait(90) == 1
        assert "has died" in worker.output
