"""Segments: each has its own evidence, result and served arm."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from backend.learning.verification import verify
from backend.storage import tables
from tests.support.senders import Sender

DEVICES = {"key": "device", "values": ["phone", "desktop"]}
MEANS = {"phone": {"a": 8, "b": 4, "c": 2}, "desktop": {"a": 2, "b": 4, "c": 8}}
ORDERS = {"type": "bounded", "min": 0, "max": 100, "missing": "zero", "combine": "sum"}


def visit(api, slug, device, count=40, rng=random.Random(0)):  # noqa: B008
    context = {"device": device, "country": "NO"}
    shown = api.act(slug, "suggestions/batch", count=count, context=context)["suggestions"]
    api.reward_many(shown, lambda arm: MEANS[device][arm] + rng.uniform(-2, 2))
    api.step()
    return shown


def close(api, slug, device):
    for _ in range(200):
        if visit(api, slug, device)[0]["experiment_status"] == "closed":
            return
    raise AssertionError("it never closed")


def suggest(api, slug, device, **body):
    return api.suggest(slug, context={"device": device}, **body)


def each(experiment, field):
    return [segment[field] for segment in experiment["by_segment"]]


def test_each_segment_closes_by_itself_and_serves_its_own_winner(api):
    slug = api.create(segments=DEVICES, control_arm_id="b")
    close(api, slug, "phone")
    whole = api.experiment(slug)
    assert (whole["status"], each(whole, "winner")) == ("running", ["a", None])
    assert suggest(api, slug, "desktop", user_id="u")["counted"]
    api.ok("POST", "/rewards", {"experiment": slug, "user_id": "u", "value": 5})

    close(api, slug, "desktop")
    whole = api.experiment(slug)
    assert (whole["closed_reason"], each(whole, "winner")) == ("segments_closed", ["a", "c"])
    assert (whole["winner"], whole["leader"], whole["certified"]) == (None, None, False)
    assert "phone: a is the best" in whole["result"]["summary"]
    served = [suggest(api, slug, device, user_id="u") for device in ("phone", "desktop", "tv")]
    assert [(one["arm"]["id"], one["segment"]) for one in served] == [
        ("a", "phone"),
        ("c", "desktop"),
        ("b", None),
    ]
    assert {one["experiment_id"] for one in served} == {whole["id"]}

    phone = api.ok("GET", f"/experiments/{slug}?segment=phone")
    assert (phone["id"], phone["slug"], phone["winner"]) == (whole["id"], slug, "a")
    report = api.ok("GET", f"/experiments/{slug}/report")
    assert [(one["segment"], one["arm_id"]) for one in report["segments"]] == [
        ("phone", "a"),
        ("desktop", "c"),
    ]
    closes = [e["segment"] for e in api.items(slug, "events") if e["type"] == "closed"]
    assert closes == ["phone", "desktop", None]
    assert [one["slug"] for one in api.ok("GET", "/experiments")["items"]] == [slug]

    rows, issued = api.export(slug), whole["counts"]["issued"]
    assert len({row["suggestion_id"] for row in rows}) == issued
    assert sum(row["segment"] == "phone" for row in rows) == phone["counts"]["issued"]
    assert sum(arm["served"] for arm in api.arms(slug).values()) == issued
    state = api.ok("GET", f"/experiments/{slug}/state")
    assert sum(state["b"]) == pytest.approx(sum(float(row["value"]) for row in rows))
    assert state["active_arms"] == ["a", "c"]

    with api.service.database.read() as connection:
        assert any("borrowed" in plan for plan in connection.scalars(select(tables.phases.c.plan)))
    checked = verify(api.service, slug)
    assert (checked.differences, checked.suggestions) == ([], issued)
    with api.service.database.write() as connection:
        connection.execute(update(tables.arms).values(total=0))
    assert "desktop: the arms' counts and totals" in verify(api.service, slug).differences


def test_a_visitor_of_no_segment_is_not_counted_and_many_bring_a_warning(api):
    slug = api.create(segments={"key": "plan", "values": [1, "true"]})
    assert api.suggest(slug, context={"plan": 1})["segment"] == "1"
    assert api.suggest(slug, context={"plan": True})["counted"]
    assert not api.suggest(slug, context={"plan": "gold"}, user_id="u")["counted"]
    by_user = {"experiment": slug, "user_id": "u", "value": 1}
    assert api.ok("POST", "/rewards", by_user)["status"] == "ignored"
    assert "no_segment" not in api.warnings(slug)
    assert not any(one["counted"] for one in api.suggest_many(slug, 30))
    assert api.warnings(slug)["no_segment"].startswith("31 requests")
    assert api.experiment(slug)["counts"]["issued"] == 2


def test_a_sticky_user_is_counted_once_in_their_first_segment(api):
    slug = api.create(segments=DEVICES)
    first = suggest(api, slug, "desktop", user_id="u")
    assert suggest(api, slug, "phone", user_id="u") == api.suggest(slug, user_id="u") == first
    assert (
        api.post("/rewards", json={"experiment": slug, "user_id": "x", "value": 1}).status_code
        == 404
    )
    api.ok("POST", "/rewards", {"experiment": slug, "user_id": "u", "value": 3})
    counts = each(api.experiment(slug), "counts")
    assert [(own["issued"], own["rewarded"]) for own in counts] == [(0, 0), (1, 1)]


@pytest.mark.parametrize(("route", "body"), [("suggestions", {}), ("slates", {"count": 2})])
def test_a_user_whom_a_close_moved_is_no_evidence_after_a_reopening(api, route, body):
    slug = api.create(segments=DEVICES)
    api.act(slug, route, user_id="u", context={"device": "phone"}, **body)
    api.act(slug, "suggestions/batch", count=200, context={"device": "phone"})
    api.act(slug, "stop?segment=phone")
    api.act(slug, route, user_id="u", context={"device": "desktop"}, **body)
    api.act(slug, "reopen")
    with api.service.database.read() as connection:
        first, *later = connection.scalars(
            select(tables.phases.c.plan).order_by(tables.phases.c.number)
        )
    assert later
    assert first["interrupted"]


def test_a_retry_and_the_next_suggestion_stay_in_the_segment(api):
    slug = api.create(segments=DEVICES, sticky=False)

    def ask(device):
        body, key = {"context": {"device": device}}, {"Idempotency-Key": "k"}
        return api.post(f"/experiments/{slug}/suggestions", json=body, headers=key)

    first = ask("desktop").json()
    assert ask("desktop").json() == first
    assert ask("phone").status_code == 422
    following = api.reward(first, 1, suggest_next=True)["next_suggestion"]
    assert following["segment"] == "desktop"
    assert api.reward(first, 1, suggest_next=True)["next_suggestion"] == following
    fresh = api.reward(
        {"id": None}, 1, experiment=slug, suggest_next=True, context={"device": "phone"}
    )
    assert fresh["next_suggestion"]["segment"] == "phone"
    _, owner, masked, token = first["id"].split("_")
    forged = f"s_{owner}_{int(masked, 16) ^ 2**54:x}_{token}"  # a third segment's number
    assert api.post("/rewards", json={"suggestion_id": forged, "value": 1}).status_code == 404


def test_a_refund_finds_its_order_in_any_segment_even_before_it_comes(api):
    slug = api.create(reward=ORDERS, segments=DEVICES)
    shown = suggest(api, slug, "desktop")
    for event_id, value in (("early", -10), ("order", 50), ("later", -5)):
        whose = {"suggestion_id": shown["id"]} if value > 0 else {"experiment": slug}
        api.ok("POST", "/rewards", whose | {"order_id": "o", "event_id": event_id, "value": value})
    api.step(after=3601)
    assert [(row["segment"], row["value"]) for row in api.export(slug)] == [("desktop", "35.0")]
    assert verify(api.service, slug).agrees


def test_steering_reaches_every_segment_or_only_the_one_named(api):
    slug = api.create(segments=DEVICES)
    close(api, slug, "phone")
    visit(api, slug, "desktop", 6)
    paused = api.act(slug, "pause")
    assert (paused["status"], each(paused, "status")) == ("paused", ["closed", "paused"])
    assert not suggest(api, slug, "desktop")["counted"]
    api.act(slug, "resume")

    stopped = api.act(slug, "stop", serve_arm_id="b")
    assert (stopped["closed_reason"], each(stopped, "default_arm_id")) == ("stopped", ["a", "b"])
    api.step()
    reopened = api.act(slug, "reopen", max_suggestions=500)
    assert (each(reopened, "status"), reopened["result"]) == (["closed", "running"], None)
    assert reopened["max_suggestions"] == 500

    chosen = api.ok("PATCH", f"/experiments/{slug}", {"default_arm_id": "b"})
    assert (chosen["default_arm_id"], each(chosen, "default_arm_id")) == ("b", ["a", "b"])
    api.ok("PATCH", f"/experiments/{slug}?segment=phone", {"default_arm_id": "c"})
    assert suggest(api, slug, "phone")["arm"]["id"] == "c"
    assert api.patch(f"/experiments/{slug}?segment=phone", json={"name": "x"}).status_code == 422
    api.ok("PATCH", f"/experiments/{slug}", {"slug": "new", "arms": [{"id": "c", "payload": 1}]})
    assert suggest(api, "new", "phone")["arm"]["payload"] == 1
    assert api.ok("GET", "/experiments/new?segment=desktop")["slug"] == "new"

    after = api.act("new", "withdrawals", arm_id="a")
    assert each(after, "winner") == [None, None]
    api.step()
    assert "a" not in {
        suggest(api, "new", one)["arm"]["id"] for one in ["phone", "tv", *["desktop"] * 9]
    }
    assert verify(api.service, "new").agrees

    api.ok("DELETE", "/experiments/new")
    with api.service.database.read() as connection:
        for table in (tables.experiments, tables.suggestions):
            assert connection.scalar(select(func.count()).select_from(table)) == 0


def test_each_segment_has_its_own_budget_and_all_share_the_deadline(api):
    slug = api.create(segments=DEVICES, max_suggestions=5, ends_at="2100-01-01T00:00:00Z")
    assert sum(one["counted"] for one in visit(api, slug, "phone", 8)) == 5
    assert each(api.experiment(slug), "status") == ["closed", "running"]
    api.step(after=100 * 366 * 86_400)
    whole = api.experiment(slug)
    assert [result["reason"] for result in each(whole, "result")] == ["budget", "deadline"]
    assert whole["closed_reason"] == "deadline"
    again = api.act(slug, "reopen", max_suggestions=None, ends_at=None)
    api.step()
    assert each(api.experiment(slug), "status") == each(again, "status") == ["running"] * 2


def test_a_source_reaches_each_segment_and_a_refusal_casts_doubt_where_it_may_belong(api):
    slug = api.create(segments=DEVICES)
    sender = Sender(api, slug, "standard")
    shown = suggest(api, slug, "desktop", user_id="u")
    assert sender.send({"suggestion_id": shown["id"], "value": 11})["status"] == "rejected"
    assert api.warnings(slug)["rewards_rejected"].startswith("desktop: ")
    assert sender.send({"user_id": ["unknown", "u"], "value": 5})["status"] == "accepted"
    assert api.warnings(slug) == {}
    assert sender.send({"user_id": "stranger", "value": 5})["status"] == "unmatched"
    assert api.experiment(slug)["counts"]["unmatched"] == 1
    assert sender.send({"user_id": {}, "value": 5})["status"] == "rejected"
    assert api.warnings(slug)["rewards_rejected"].startswith("phone, desktop: ")


def test_a_guardrail_withdraws_an_arm_only_where_it_is_broken(api):
    returned = {
        "key": "returned",
        "type": "binary",
        "guardrail": {"direction": "lower", "margin": 0.1},
    }
    reward = {"type": "binary", "window_seconds": 60}
    slug = api.create(reward=reward, segments=DEVICES, control_arm_id="a", metrics=[returned])
    for _ in range(3):
        for device in DEVICES["values"]:
            batch = api.act(slug, "suggestions/batch", count=200, context={"device": device})
            rewards = [
                {"suggestion_id": one["id"], "value": 1, "metric": "returned"}
                for one in batch["suggestions"]
                if (device, one["arm"]["id"]) == ("phone", "b")
            ]
            api.ok("POST", "/rewards/batch", {"rewards": rewards})
        api.step(after=61)
    arms = (api.ok("GET", f"/experiments/{slug}/arms?segment={one}") for one in DEVICES["values"])
    assert [own["items"][1]["status"] for own in arms] == ["withdrawn", "active"]
    assert verify(api.service, slug).differences == []


def test_traffic_steps_and_steering_at_once_lose_nothing(database_url, start_server):
    api = start_server(database_url).api
    slug = api.create(segments=DEVICES, sticky=False)

    def work(job):
        for _ in range(15):
            if job == "steer":
                api.ok("PATCH", f"/experiments/{slug}", {"max_suggestions": 10**6})
                api.ok("PATCH", f"/experiments/{slug}?segment=phone", {"default_arm_id": "b"})
                continue
            batch = api.act(slug, "suggestions/batch", count=20, context={"device": job})
            results = api.reward_many(batch["suggestions"], lambda arm: 5, wait=True)
            assert {one["status"] for one in results} == {"accepted"}

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, ["steer", *DEVICES["values"] * 2]))
    whole = api.experiment(slug)
    assert [own["rewarded"] for own in each(whole, "counts")] == [600, 600]
    assert "step_failing" not in api.warnings(slug)


def test_what_cannot_work_is_refused_with_the_reason(shared_api):
    api = shared_api
    slug, plain = api.create(segments=DEVICES), api.create()
    for path, status, words in (
        (f"{slug}?segment=tv", 404, "none of phone, desktop"),
        (f"{slug}/phases", 422, "each segment has its own phases"),
        (f"{plain}/arms?segment=phone", 422, "has no segments"),
        (f"{slug}.1", 404, "No experiment"),
    ):
        response = api.get(f"/experiments/{path}")
        assert (response.status_code, words in response.json()["detail"]) == (status, True)
    assert api.patch(f"/experiments/{slug}", json={"segments": DEVICES}).status_code == 409
    for values in ([], ["a", "a"], list(range(21))):
        with pytest.raises(AssertionError, match=r"segments\.values"):
            api.create(segments={"key": "k", "values": values})
