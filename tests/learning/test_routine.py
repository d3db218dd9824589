from contextlib import closing

import pytest
from sqlalchemy import event

from backend.learning import routine, step, studying
from backend.learning.routine import Rest, advance_routine
from backend.learning.verification import verify
from backend.storage.experiments import find
from tests.support.api import RATING, LocalApi

ARMS = [{"id": n, "features": [1, n % 5, n % 3]} for n in range(40)]


def begun(api, name="Test", **settings):
    slug = api.create(ARMS, name=name, **settings)
    shown = api.suggest_many(slug, 10)
    api.step()
    return slug, shown


def state(api, slug):
    return api.ok("GET", f"/experiments/{slug}/state")


def in_bulk(api, room=0):
    return advance_routine(api.service, step.sweep(api.service), room)


def test_many_experiments_store_exact_sums_in_one_transaction(api):
    values, commits = [0.1 + 0.2, 1 / 3, 1e-300], []
    begins = [begun(api, f"Test {n}") for n in range(3)]
    for (_, shown), value in zip(begins, values, strict=True):
        api.reward(shown[0], value)
    event.listen(api.service.database.engine, "commit", commits.append)
    rest = in_bulk(api)
    assert (len(commits), rest.steps, len(rest.refreshes)) == (1, [], 3)
    for (slug, _), value in zip(begins, values, strict=True):
        assert (state(api, slug)["A"][0][0], state(api, slug)["b"][0]) == (1, value)
        assert verify(api.service, slug).agrees
    assert step.sweep(api.service) == []


def test_a_refresh_that_was_put_off_outlives_its_worker(api):
    slug, shown = begun(api)
    api.reward(shown[0], 9)
    in_bulk(api)
    assert api.experiment(slug)["recommendation"] is None
    api.step(after=21)
    assert api.experiment(slug)["recommendation"]


def test_what_decides_anything_is_left_whole(api):
    _, shown = begun(api, "Room for a refresh")
    api.reward(shown[0], 9)
    assert len(in_bulk(api, room=1).steps) == 1
    api.step()

    settling = api.create(name="Settling")
    api.reward_many(api.suggest_many(settling, 50), lambda _: 5)
    assert len(in_bulk(api).steps) == 1
    assert state(api, settling)["observations"] == 0


def test_a_new_warning_is_left_to_be_announced_once(api):
    slug, shown = begun(api)
    api.suggest(slug, user_id="undefined")
    assert len(in_bulk(api).steps) == 1
    api.step()
    api.reward(shown[0], 9)
    assert in_bulk(api).steps == []
    assert state(api, slug)["observations"] == 1


def test_a_few_expiries_in_each_experiment_are_routine(api):
    reward = RATING | {"missing": "zero", "window_seconds": 60}
    slugs = [begun(api, f"Test {n}", reward=reward)[0] for n in range(3)]
    api.now += 61
    assert in_bulk(api).steps == []
    assert [state(api, slug)["observations"] for slug in slugs] == [10] * 3
    assert verify(api.service, slugs[0]).agrees


def test_a_slow_plan_neither_is_dropped_nor_takes_back_later_sums(api, monkeypatch):
    slug, shown = begun(api)
    api.reward(shown[0], 1)
    compute = studying.compute_update

    def overtaken(snapshot):
        api.reward(shown[1], 1)
        in_bulk(api)
        return compute(snapshot)

    monkeypatch.setattr(studying, "compute_update", overtaken)
    step.advance(api.service, *step.sweep(api.service))
    assert api.experiment(slug)["recommendation"]
    assert state(api, slug)["observations"] == 2
    assert verify(api.service, slug).agrees


@pytest.mark.parametrize("change", ["reward", "withdrawal"])
def test_a_change_between_the_read_and_the_write_keeps_it_due(api, monkeypatch, change):
    slug, shown = begun(api)
    api.reward(shown[0], 1)
    store = routine._store

    def interrupted(*arguments):
        if change == "reward":
            api.reward(shown[1], 1)
        else:
            api.act(slug, "withdrawals", arm_id="39")
        return store(*arguments)

    monkeypatch.setattr(routine, "_store", interrupted)
    in_bulk(api)
    assert len(step.sweep(api.service)) == 1


def test_a_suggestion_between_the_read_and_the_write_still_expires(api, monkeypatch):
    slug, shown = begun(api)
    api.reward_many(shown[1:], lambda _: 1)
    api.step()
    api.reward(shown[0], 1)
    store = routine._store
    monkeypatch.setattr(routine, "has_news", lambda *_: False)
    monkeypatch.setattr(routine, "_store", lambda *given: api.suggest(slug) and store(*given))
    in_bulk(api)
    monkeypatch.undo()
    api.step(after=30 * 86_400)
    assert api.experiment(slug)["counts"]["expired"] == 1


def test_after_a_failure_each_experiment_is_left_to_meet_it_alone(api, monkeypatch):
    for name in "AB":
        begun(api, name)
    for slug in "ab":
        api.reward(api.suggest(slug), 1)
    monkeypatch.setattr(routine, "packed_moments", lambda *_: 1 / 0)
    assert in_bulk(api) == Rest(steps=step.sweep(api.service))


def test_a_locked_experiment_holds_up_no_other(postgres):
    with closing(LocalApi(postgres.new_database())) as api:
        for _, shown in [begun(api, name) for name in "AB"]:
            api.reward(shown[0], 1)
        with api.service.database.write() as connection:
            locked = find(connection, "a", lock=True).id
            assert in_bulk(api).steps == [locked]
        assert [state(api, slug)["observations"] for slug in "ab"] == [0, 1]
