import threading
from types import SimpleNamespace

import pytest

from backend.errors import Unavailable
from backend.worker import pacer as pacing
from backend.worker import sweeper
from backend.worker.embedded import EmbeddedWorker
from backend.worker.pacer import Pacer
from tests.support.api import LocalApi


@pytest.fixture
def service(sqlite_url):
    api = LocalApi(sqlite_url)
    yield api.service
    api.close()


@pytest.fixture
def timeline(monkeypatch):
    """A clock that only steps move, each by 0.05 seconds of CPU, and the steps that ran."""
    line = SimpleNamespace(now=100.0, steps=[], during_a_step=lambda: None)

    def advance(service, experiment_id):
        line.steps.append(experiment_id)
        line.during_a_step()
        line.now += 0.05

    clock = SimpleNamespace(monotonic=lambda: line.now, thread_time=lambda: line.now)
    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(pacing, "advance", advance)
    return line


def test_a_burst_during_a_rest_is_one_later_step_and_holds_up_no_other(service, timeline):
    pacer = Pacer(service)
    for experiment_id in [1] * 100 + [2]:
        pacer.step(experiment_id)
    assert timeline.steps == [1, 2]

    timeline.now += 0.4  # the longest rest
    assert pacer.rested(deadline=timeline.now + 1) == [1]
    pacer.step(1)
    assert timeline.steps == [1, 2, 1]


def test_a_caller_that_waits_for_each_update_meets_no_rest(service, timeline):
    pacer = Pacer(service, hears_every_nudge=True)
    pacer.step(1)
    timeline.during_a_step = lambda: pacer.put_off(1)
    pacer.step(1)
    assert timeline.steps == [1, 1]
    pacer.step(1)  # a reward came during the last step, so traffic is steady
    assert timeline.steps == [1, 1]


def test_an_experiment_that_cannot_be_locked_starves_no_other(service, monkeypatch):
    reached = threading.Event()

    def advance(service, experiment_id):
        if experiment_id == 1:
            raise Unavailable("locked")
        reached.set()

    monkeypatch.setattr(pacing, "advance", advance)
    monkeypatch.setattr(sweeper, "sweep", lambda service: [1, 2])
    worker = EmbeddedWorker(service)
    worker.start()
    try:
        assert reached.wait(60)
    finally:
        worker.stop()
