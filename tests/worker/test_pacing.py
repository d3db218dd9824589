import threading
from types import SimpleNamespace

import pytest

from backend.errors import Unavailable
from backend.learning.routine import Rest
from backend.worker import pacer as pacing
from backend.worker import sweeper
from backend.worker.embedded import EmbeddedWorker
from backend.worker.pacer import Pace, Pacer
from tests.support.api import LocalApi


@pytest.fixture
def service(sqlite_url):
    api = LocalApi(sqlite_url)
    yield api.service
    api.close()


@pytest.fixture
def timeline(monkeypatch):
    """A clock that only steps move, each by 0.05 seconds of CPU, and the steps that ran."""
    line = SimpleNamespace(now=100.0, steps=[], hurried=[], during_a_step=lambda: None)

    def advance(service, experiment_id, *, hurried, **options):
        (line.hurried if hurried else line.steps).append(experiment_id)
        line.during_a_step()
        line.now += 0.05
        return hurried

    clock = dict.fromkeys(("monotonic", "thread_time", "process_time"), lambda: line.now)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(**clock))
    monkeypatch.setattr(pacing, "advance", advance)
    return line


def step_all(pacer, *experiment_ids):
    for experiment_id in experiment_ids:
        pacer.want(experiment_id)
    while pacer.step_next():
        pass


def test_a_burst_during_a_rest_is_one_later_step_and_holds_up_no_other(service, timeline):
    pacer = Pacer(service, Pace(9, 0, hears_every_nudge=False), print)
    step_all(pacer, 1)
    step_all(pacer, *[1] * 100, 2)
    assert timeline.steps == [1, 2]

    timeline.now += 0.4  # the longest rest
    step_all(pacer)
    assert timeline.steps == [1, 2, 1]


def test_a_caller_that_waits_for_each_update_meets_no_rest(service, timeline):
    nudges = []
    pacer = Pacer(service, Pace(9, 0, hears_every_nudge=True), nudges.append)
    step_all(pacer, 1)
    timeline.during_a_step = lambda: pacer.absorbs(1)
    step_all(pacer, 1)
    assert (timeline.steps, nudges) == ([1, 1], [1])
    step_all(pacer, 1)  # a reward came during the last step, so traffic is steady
    assert timeline.steps == [1, 1]


def test_a_crowd_is_hurried_and_each_gets_its_refresh_later(service, timeline):
    pacer, crowd = Pacer(service, Pace(9, 0, hears_every_nudge=True), print), range(1, 31)
    step_all(pacer, *crowd)
    assert timeline.hurried == list(crowd)
    for _ in crowd:
        timeline.now += 1
        step_all(pacer)
    assert timeline.steps == list(crowd)


@pytest.mark.parametrize("trouble", ["locked", "slow"])
def test_an_experiment_in_trouble_starves_no_other(service, monkeypatch, trouble):
    reached = threading.Event()

    def advance(service, experiment_id, **options):
        if experiment_id == 2:
            reached.set()
        elif trouble == "locked":
            raise Unavailable("locked")
        reached.wait(60)

    monkeypatch.setattr(pacing, "advance", advance)
    monkeypatch.setattr(sweeper, "sweep", lambda service: [1, 2])
    monkeypatch.setattr(sweeper, "advance_routine", lambda service, ids, room: Rest(steps=ids))
    worker = EmbeddedWorker(service)
    worker.start()
    try:
        assert reached.wait(30)
        assert worker.is_alive()
    finally:
        worker.stop()
    assert not worker.is_alive()
