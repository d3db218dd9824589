import os
from contextlib import closing

import pytest

from backend.learning import step
from backend.learning.routine import advance_routine
from backend.learning.solver_process import SolverProcess
from backend.learning.studying import Question, study
from backend.learning.verification import verify
from backend.storage.methods import MethodCache
from linbai import archive


@pytest.fixture
def solver(shared_api):
    with closing(SolverProcess(shared_api.service.settings.database_url)) as started:
        yield started


def test_only_a_large_experiment_gets_a_process(shared_api):
    api = shared_api
    for arms in (100, 2500):
        api.reward(api.suggest(api.create(range(arms), name=f"Of {arms}")), 1)
    small, large = due = step.sweep(api.service)
    assert small < large
    assert advance_routine(api.service, due, room=8).large == {large}
    api.step()


def test_it_decides_alike_outlives_a_death_and_leaves_no_orphan(shared_api, solver):
    api, service = shared_api, shared_api.service
    slug = api.create()
    api.reward_many(api.suggest_many(slug, 200), {"a": 5, "b": 5, "c": 1}.get)
    (due,) = step.sweep(service)
    question = Question(due, api.now, hurried=False, watched_revisions=None)
    theirs, ours = (
        solver.study(question).plan,
        study(service.database, MethodCache(), question).plan,
    )
    assert theirs.settlements == ours.settlements
    assert archive.differences(*(p.checkpoint.columns["state"] for p in (theirs, ours))) == []
    assert os.getpriority(os.PRIO_PROCESS, solver._child.pid) > os.nice(0) or os.nice(0) == 19

    solver._child.kill()
    solver._child.wait()
    step.advance(service, due, solver=solver.study)
    assert api.experiment(slug)["arms_active"] == 2
    assert verify(service, slug).agrees

    solver._child.stdin.close()  # as when its parent is killed
    assert solver._child.wait(60) == 0


def test_it_needs_nothing_that_windows_lacks(shared_api, solver, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os, signal\ndel os.nice, signal.SIGHUP")
    monkeypatch.syspath_prepend(tmp_path)
    shared_api.create()
    due = step.sweep(shared_api.service)[-1]
    question = Question(due, shared_api.now, hurried=False, watched_revisions=None)
    assert solver.study(question).seen.id == due
