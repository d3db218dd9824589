"""A close by a limit or a person can be undone; a close by the evidence cannot."""

import json

import pytest
from sqlalchemy import select

from backend.learning.verification import verify
from backend.schemas.base import as_time
from backend.storage.tables import phases
from backend.storage.webhook_tables import outbox

VALUE_OF = {"a": 2, "b": 8, "c": 3}.get


def rows(api, query):
    with api.service.database.read() as connection:
        return connection.execute(query).all()


def close_by(api, slug, how):
    if how == "stopped":
        api.act(slug, "stop")
    else:
        limit = {"max_suggestions": 1} if how == "budget" else {"ends_at": "2020-01-01T00:00:00Z"}
        api.ok("PATCH", f"/experiments/{slug}", limit)
    api.step()
    assert api.experiment(slug)["closed_reason"] == how


@pytest.mark.parametrize("how", ["budget", "deadline", "stopped"])
def test_it_goes_on_to_a_winner_with_its_evidence(api, how):
    slug = api.create()
    api.play_batch(slug, VALUE_OF, 18)
    close_by(api, slug, how)
    evidence = [arm["evidence"] for arm in api.items(slug, "arms")]
    reopened = api.act(slug, "reopen", max_suggestions=None, ends_at=None)
    assert (reopened["status"], reopened["result"], reopened["closed_at"]) == (
        "running",
        None,
        None,
    )
    assert [arm["evidence"] for arm in api.items(slug, "arms")] == evidence
    assert api.items(slug, "events")[-1]["data"]["reason"] == how
    # Whoever cut the phase short could see its rewards, so it adds no evidence.
    plans = rows(api, select(phases.c.plan).order_by(phases.c.number))
    assert [plan["interrupted"] for (plan,) in plans][-2:] == [False, True]
    assert api.play(slug, VALUE_OF)["winner"] == "b"
    assert verify(api.service, slug).differences == []


def test_a_limit_set_beforehand_costs_no_evidence(api):
    slug = api.create(max_suggestions=14)
    assert api.play(slug, VALUE_OF, batch=14)["closed_reason"] == "budget"
    assert not any(plan["interrupted"] for (plan,) in rows(api, select(phases.c.plan)))


def test_what_cannot_reopen_is_refused_with_the_reason(api):
    slug = api.create(max_suggestions=9, ends_at=as_time(api.now + 60).isoformat())
    route = f"/experiments/{slug}/reopen"
    assert api.post(route, json={}).status_code == 409
    api.play(slug, VALUE_OF)
    api.step(after=61)
    for body, field in [({}, "max_suggestions"), ({"max_suggestions": 5000}, "ends_at")]:
        refused = api.post(route, json=body)
        assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)
    assert api.experiment(slug)["max_suggestions"] == 9
    api.act(slug, "reopen", max_suggestions=5000, ends_at=None)
    assert api.play(slug, VALUE_OF)["certified"]
    assert "single_survivor" in api.post(route, json={}).json()["detail"]


def test_an_arm_withdrawn_while_closed_stays_out(api):
    slug = api.create()
    api.play_batch(slug, VALUE_OF, 14)
    assert "b is recommended" in api.act(slug, "stop")["result"]["summary"]
    closed = api.act(slug, "withdrawals", arm_id="b")
    assert (closed["recommendation"], closed["result"]["summary"]) == (
        None,
        "Closed with no winner: it was stopped.",
    )
    for _ in range(2):
        api.act(slug, "reopen")
        assert "b" not in {one["arm"]["id"] for one in api.suggest_many(slug, 30)}
        api.act(slug, "stop")
    api.act(slug, "reopen")
    api.step(after=3601)
    assert api.play(slug, {"a": 1, "c": 9}.get)["winner"] == "c"
    assert verify(api.service, slug).differences == []


def test_its_event_supersedes_the_close(api):
    # No delivery loop runs here, so the address is never called.
    subscription = {"url": "https://example.invalid/hook", "events": ["experiment.closed"]}
    api.ok("POST", "/subscriptions", subscription)
    slug = api.create()
    api.play_batch(slug, VALUE_OF, 14)
    api.act(slug, "stop")
    api.act(slug, "reopen")
    closed, reopened = rows(api, select(outbox).order_by(outbox.c.id))
    assert (closed.status, reopened.status) == ("superseded", "pending")
    assert json.loads(closed.body)["data"]["recommendation"]["arm_id"] == "b"
    assert json.loads(reopened.body)["data"]["supersedes"] == "stopped"


def test_users_who_saw_the_default_arm_while_it_was_closed_prove_nothing(api):
    slug = api.create("ab", {"type": "binary"}, epsilon=0.1, control_arm_id="a")
    users = [f"user{n}" for n in range(1000)]
    shown = api.act(slug, "suggestions/batch", user_ids=users)["suggestions"]
    api.act(slug, "stop")
    again = api.act(slug, "suggestions/batch", user_ids=users)["suggestions"]
    assert {one["arm"]["id"] for one in again} == {"a"}
    api.reward_many(shown[::10], lambda arm: 1)
    api.act(slug, "reopen")
    api.step(after=3601)
    assert api.experiment(slug)["status"] == "running"
    assert verify(api.service, slug).differences == []
