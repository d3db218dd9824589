"""Arms come and go, and the evidence stays."""

import pytest

from backend.learning.verification import verify

VALUE_OF = {"a": 2, "b": 8, "c": 3, "d": 10, "e": 1, "f": 7.5}.get
DEVICES = {"key": "device", "values": ["phone", "desktop"]}


def listed(ids):
    return [{"id": one} for one in ids]


def sync(api, slug, arms, query="", **body):
    return api.ok("PUT", f"/experiments/{slug}/arms{query}", {"arms": arms} | body)


def set_available(api, slug, **available):
    arms = [{"id": arm, "available": value} for arm, value in available.items()]
    return api.ok("PATCH", f"/experiments/{slug}", {"arms": arms})


def shown(api, slug, count=40):
    suggestions = api.suggest_many(slug, count)
    api.reward_many(suggestions, VALUE_OF)
    return {one["arm"]["id"] for one in suggestions}


def row(api, slug, count, **body):
    return [one["arm"]["id"] for one in api.act(slug, "slates", count=count, **body)["suggestions"]]


def test_an_unavailable_arm_is_not_served_until_it_is_back(api):
    slug = api.create("abcf")
    own = api.suggest(slug, user_id="ann")
    arm = own["arm"]["id"]
    assert set_available(api, slug, **{arm: False})["arms_unavailable"] == 1
    assert arm not in shown(api, slug, 12) | set(row(api, slug, 1, user_id="ann"))
    assert not api.suggest(slug, user_id="ann")["counted"]
    assert api.reward(own, VALUE_OF(arm))["status"] == "accepted"
    api.step()
    assert api.arms(slug)[arm]["status"] == "unavailable"
    assert verify(api.service, slug).differences == []
    set_available(api, slug, **{arm: True})
    assert api.suggest(slug, user_id="ann") == own
    closed = api.play(slug, VALUE_OF)
    assert (closed["winner"], closed["error_bound"]) == ("b", 0.05)
    assert "catalog_changed" in [one["code"] for one in closed["result"]["assumptions"]]
    assert verify(api.service, slug).differences == []


def test_a_new_arm_with_a_new_category_can_win(api):
    def film(arm, genre, year):
        return {"id": arm, "features": {"genre": genre, "year": year}}

    slug = api.create([film("a", "war", 1990), film("b", "noir", 2000), film("f", "war", 2010)])
    api.play_batch(slug, VALUE_OF, 30)
    pending, before = api.suggest_many(slug, 5), api.ok("GET", f"/experiments/{slug}/state")
    new = [
        film("d", "farce", 2020) | {"prior": {"mean": 9, "weight": 5}},
        film("e", "war", 1995) | {"available": False},
    ]
    assert api.act(slug, "arms", arms=new)["added"] == ["d", "e"]
    assert api.act(slug, "arms", arms=new)["added"] == []
    after = api.ok("GET", f"/experiments/{slug}/state")
    assert (after["columns"], after["b"]) == (
        [*before["columns"], "genre=farce"],
        [*before["b"], 0],
    )
    assert api.arms(slug)["d"]["estimate"] is None
    assert api.experiment(slug)["recommendation"] is None
    assert verify(api.service, slug).differences == []
    api.reward_many(pending, VALUE_OF)
    assert api.play(slug, VALUE_OF)["winner"] == "d"
    assert api.arms(slug)["e"]["served"] == 0
    assert verify(api.service, slug).differences == []


def test_a_sync_reports_and_then_makes_each_kind_of_change(shared_api):
    api = shared_api
    slug = api.create([*listed("abc"), {"id": "e", "available": False}, {"id": "f"}])
    api.act(slug, "withdrawals", arm_id="f")
    today = [{"id": "a", "name": "A"}, {"id": "b", "payload": 1, "features": [1]}, *listed("def")]
    expected = {
        "added": ["d"],
        "unavailable": ["c"],
        "available": ["e"],
        "renamed": ["a"],
        "payloads_changed": ["b"],
        "features_kept": ["b"],
        "withdrawn": ["f"],
    }
    before = api.arms(slug)
    assert sync(api, slug, today, "?dry_run=true").items() >= expected.items()
    assert api.arms(slug) == before
    assert sync(api, slug, today).items() >= expected.items()
    events = api.items(slug, "events")
    assert sync(api, slug, today)["unavailable"] == []
    assert api.items(slug, "events") == events
    api.step()
    assert shown(api, slug) == set("abde")
    assert verify(api.service, slug).differences == []


def test_taking_most_arms_away_must_be_confirmed(shared_api):
    slug = shared_api.create("abc")
    assert sync(shared_api, slug, listed("ade"), "?dry_run=true")["needs_confirmation"]
    refusal = shared_api.put(f"/experiments/{slug}/arms", json={"arms": listed("ade")})
    assert (refusal.status_code, len(shared_api.arms(slug))) == (409, 3)
    assert sync(shared_api, slug, listed("ade"), confirm=True)["unavailable"] == ["b", "c"]


@pytest.mark.parametrize(
    ("settings", "method", "arms", "status", "words"),
    [
        ({}, "POST", [{"id": "a", "name": "Other"}], 409, "already has an arm 'a'"),
        ({}, "PUT", listed("aba"), 422, "repeats"),
        ({}, "PUT", [*listed("ab"), {"id": "z", "features": [1]}], 422, "arms.2.features"),
        (
            {},
            "POST",
            [{"id": "z", "features": [1, 1], "prior": {"mean": 11, "weight": 1}}],
            422,
            "arms.0.prior",
        ),
        ({}, "PUT", [{"id": "a", "available": False}], 409, "no arm available"),
        ({"algorithm": "xy-static"}, "PUT", listed("ac"), 422, "xy-static"),
    ],
)
def test_what_cannot_be_done_changes_nothing(shared_api, settings, method, arms, status, words):
    slug = shared_api.create(
        [{"id": "a", "features": [1, 0]}, {"id": "b", "features": [0, 1]}], **settings
    )
    before = shared_api.arms(slug)
    refusal = shared_api.request(method, f"/experiments/{slug}/arms", json={"arms": arms})
    assert (refusal.status_code, shared_api.arms(slug)) == (status, before)
    assert words in refusal.text


def test_one_arm_must_stay_on_offer(shared_api):
    slug = shared_api.create("abc")
    assert set_available(shared_api, slug, a=False, b=False)["status"] == "running"
    away = {"arms": [{"id": "c", "available": False}]}
    assert shared_api.patch(f"/experiments/{slug}", json=away).status_code == 409
    assert (
        shared_api.post(f"/experiments/{slug}/withdrawals", json={"arm_id": "c"}).status_code == 409
    )
    assert shown(shared_api, slug) == {"c"}


def test_a_winner_that_is_unavailable_is_not_served_and_new_arms_reopen(api):
    slug = api.create("abc")
    assert api.play(slug, VALUE_OF)["winner"] == "b"
    assert api.post(f"/experiments/{slug}/reopen", json={}).status_code == 409
    assert set_available(api, slug, b=False)["winner"] == "b"
    assert (shown(api, slug), row(api, slug, 3)) == ({"c"}, ["c", "a"])
    assert "winner_unavailable" in api.warnings(slug)
    set_available(api, slug, b=True)
    assert (shown(api, slug), api.warnings(slug)) == ({"b"}, {})

    closed = api.act(slug, "arms", arms=listed("e"))["experiment"]
    assert "of the arms on offer at the close" in closed["result"]["summary"]
    assert "arms_untested" in api.warnings(slug)
    api.step()
    assert verify(api.service, slug).differences == []
    changes = api.act(slug, "arms", arms=listed("d"), reopen=True)
    assert (changes["reopened"], changes["experiment"]["result"]) == (True, None)
    assert changes["experiment"]["recommendation"] is None
    api.step()
    assert api.experiment(slug)["recommendation"]["shortfall_bound"] == 10
    assert api.play(slug, VALUE_OF)["winner"] == "d"
    assert verify(api.service, slug).differences == []


def test_changes_during_a_stop_count_once_it_is_reopened(shared_api):
    api = shared_api
    slug = api.create("abcf")
    api.play_batch(slug, VALUE_OF, 20)
    api.act(slug, "stop")
    api.act(slug, "withdrawals", arm_id="a")
    assert not sync(api, slug, listed("cdf"), reopen=True)["reopened"]
    assert verify(api.service, slug).differences == []
    api.act(slug, "reopen")
    assert shown(api, slug).isdisjoint("ab")
    assert api.play(slug, VALUE_OF)["winner"] == "d"
    assert verify(api.service, slug).differences == []


def test_a_new_arm_is_held_to_the_guardrail_with_summed_rewards(api):
    reward = {"type": "bounded", "min": 0, "max": 10, "missing": "zero", "combine": "sum"}
    metric = {"key": "returned", "type": "binary", "guardrail": {"direction": "lower"}}
    slug = api.create("bf", reward, metrics=[metric], control_arm_id="b", min_duration_seconds=1e6)
    for round in range(8):
        if round == 2:
            api.act(slug, "arms", arms=listed("d"))
            assert api.arms(slug)["d"]["metrics"]["returned"]["guardrail"] == "not_shown"
        rewards = []
        for one in api.suggest_many(slug, 40):
            own, arm = {"suggestion_id": one["id"], "event_id": "1"}, one["arm"]["id"]
            rewards.append(own | {"value": VALUE_OF(arm)})
            rewards.append(own | {"value": int(arm == "d"), "metric": "returned"})
        api.ok("POST", "/rewards/batch", {"rewards": rewards})
        api.step(3601)
    assert api.arms(slug)["d"]["status"] == "withdrawn"
    assert verify(api.service, slug).differences == []


def test_the_best_two_are_found_through_slates_and_then_served(api):
    slug = api.create("abcde", top=2)
    while (experiment := api.experiment(slug))["status"] != "closed":
        for _ in range(10):
            api.reward_many(api.act(slug, "slates", count=3)["suggestions"], VALUE_OF)
        api.step()
    assert experiment["winners"] == experiment["leaders"] == row(api, slug, 2) == ["d", "b"]
    assert experiment["result"]["summary"] == "d and b are the best 2, with 95% confidence."
    assert verify(api.service, slug).differences == []
    left = api.act(slug, "withdrawals", arm_id="d")
    assert left["result"]["summary"].startswith("b is among the best 2")
    assert row(api, slug, 2) == ["b", "c"]
    assert verify(api.service, slug).differences == []
    too_many = {"name": "x", "arms": listed("ab"), "reward": {"type": "binary"}, "top": 2}
    assert api.post("/experiments", json=too_many).status_code == 422


def test_every_segment_follows_the_catalog_and_serves_slates(api):
    slug = api.create("abc", segments=DEVICES)
    phone = {"context": {"device": "phone"}}
    first = api.act(slug, "slates", count=2, user_id="ann", **phone)
    assert api.act(slug, "slates", count=2, user_id="ann", context={"device": "desktop"}) == first
    own = next(one["arm"]["id"] for one in first["suggestions"] if one["counted"])
    reward = {"experiment": slug, "user_id": "ann", "arm_id": own, "value": VALUE_OF(own)}
    assert api.ok("POST", "/rewards", reward)["status"] == "accepted"

    def play():
        while (experiment := api.experiment(slug))["status"] != "closed":
            for device in DEVICES["values"] * 8:
                slate = api.act(slug, "slates", count=2, context={"device": device})
                api.reward_many(slate["suggestions"], VALUE_OF)
            api.step(3601)
        assert verify(api.service, slug).differences == []
        return [segment["winner"] for segment in experiment["by_segment"]]

    assert play() == ["b", "b"]
    assert sync(api, slug, listed("acd"), reopen=True)["experiment"]["status"] == "running"
    assert "b" not in row(api, slug, 4)
    assert play() == ["d", "d"]
