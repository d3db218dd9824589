"""A result never claims more than the rewards that were counted can show."""

import numpy as np
import pytest

from backend.learning.verification import verify

CLICKS = {"type": "binary", "window_seconds": 60}


def run_until_closed(api, slug, on_time=lambda _: None, late=lambda _: None):
    while (experiment := api.experiment(slug))["status"] == "running":
        assert experiment["counts"]["issued"] < 20_000
        shown = api.suggest_many(slug, 200)
        api.reward_many(shown, on_time)
        api.now += 61
        api.reward_many(shown, late)
        api.step()
    return api.experiment(slug)


def test_a_feed_that_sends_nothing_certifies_nothing(api):
    slug = api.create(reward=CLICKS, epsilon=0.02)
    closed = run_until_closed(api, slug)
    assert (closed["closed_reason"], closed["certified"]) == ("no_rewards", False)
    assert "no_rewards" in api.warnings(slug)
    assert verify(api.service, slug).agrees


def test_a_result_on_one_test_reward_says_so(api):
    slug = api.create(reward=CLICKS, epsilon=0.02)
    api.reward(api.suggest(slug), 1)
    assert "Hardly any rewards" in run_until_closed(api, slug)["condition"]
    assert "few_rewards" in api.warnings(slug)


def test_a_result_that_left_out_many_late_rewards_says_so(api):
    slug = api.create(reward=CLICKS)
    closed = run_until_closed(api, slug, on_time={"a": 1}.get, late={"c": 1}.get)
    assert closed["winner"] == "a"
    assert "too late" in closed["condition"]
    assert "late_rewards" in api.warnings(slug)


def test_noise_above_sigma_goes_with_the_winner_everywhere(api):
    slug, rng = api.create(reward={"type": "gaussian", "sigma": 1}), np.random.default_rng(0)
    condition = api.play(slug, lambda _: rng.normal(0, 30))["condition"]
    assert "confidence does not hold" in condition
    assert api.reward({"id": None}, 0, experiment=slug)["condition"] == condition
    assert api.items(slug, "events")[-1]["data"]["condition"] == condition


@pytest.mark.parametrize("algorithm", ["xy-adaptive", "xy-static"])
def test_rewards_of_a_withdrawn_arm_decide_nothing(api, algorithm):
    """Its sticky users go on to see another arm, so what they send is no longer its reward."""
    features = {"a": [1, 1, 0], "b": [1, 0.969, 0.247], "c": [1, 0, 1], "d": [1, 0, 0]}
    arms = [{"id": arm, "features": x} for arm, x in features.items()]
    slug = api.create(arms, {"type": "gaussian", "sigma": 1}, algorithm=algorithm, model="linear")
    rng = np.random.default_rng(0)
    api.play(slug, lambda arm: 2 * features[arm][1] + rng.normal(), most=400)
    pending = api.suggest_many(slug, 1000)
    assert any(suggestion["arm"]["id"] == "c" for suggestion in pending)
    api.act(slug, "withdrawals", arm_id="c")
    api.reward_many(pending, lambda arm: 2 * features[arm][1] + 2 * (arm == "c") + rng.normal())
    api.step()
    assert api.arms(slug)["a"]["status"] == "active"
    assert api.arms(slug)["b"]["estimate"] < 2.2


def close_on_a(api, slug):
    closed = run_until_closed(api, slug, on_time={"a": 1}.get)
    assert closed["winner"] == "a"
    return closed


def codes(result, kind="caveats"):
    return [one["code"] for one in result[kind]]


def test_the_result_is_stored_at_the_close_and_is_the_same_in_its_event(api):
    slug = api.create([{"id": "a", "name": "Alpha"}, "b"], CLICKS, epsilon=0.01)
    assert api.experiment(slug)["result"] is None
    closed = close_on_a(api, slug)
    result = closed["result"]
    assert result == {
        "certified": True,
        "arm_ids": ["a"],
        "reason": closed["closed_reason"],
        "model": "direct",
        "error_bound": 0.05,
        "epsilon": 0.01,
        "assumptions": [],
        "caveats": [],
        "closed_at": closed["closed_at"],
        "summary": "Alpha is within 1 percentage point of the best, with 95% confidence.",
    }
    assert api.items(slug, "events")[-1]["data"]["result"] == result


def test_what_happens_after_the_close_does_not_touch_the_claim(api):
    slug = api.create(reward=CLICKS)
    users = [f"user{n}" for n in range(300)]
    shown = api.act(slug, "suggestions/batch", user_ids=users)["suggestions"]
    api.reward_many(shown, {"a": 1}.get)
    api.step(after=61)
    result = api.experiment(slug)["result"]
    assert result["certified"]

    for user in users:
        api.ok("POST", "/rewards", {"experiment": slug, "user_id": user, "value": 1})
    api.act(slug, "withdrawals", arm_id="b")
    api.ok(
        "PATCH",
        f"/experiments/{slug}",
        {"arms": [{"id": "a", "name": "New"}, {"id": "c", "payload": 1}]},
    )
    api.step()
    after = api.experiment(slug)
    assert after["counts"]["late"] == sum(one["arm"]["id"] != "a" for one in shown) > 100
    assert (after["result"], after["condition"], after["warnings"]) == (result, None, [])


@pytest.mark.parametrize("missing", ["zero", "drop"])
def test_rewards_that_are_all_zero_certify_nothing(api, missing):
    slug = api.create(reward=CLICKS | {"missing": missing}, epsilon=0.2)
    result = run_until_closed(api, slug, on_time=lambda _: 0)["result"]
    assert (result["reason"], result["certified"], result["arm_ids"]) == ("no_rewards", False, [])
    assert verify(api.service, slug).agrees


def test_linear_twins_with_no_reward_are_not_certified(api):
    slug = api.create([{"id": arm, "features": [1, 2]} for arm in "ab"], CLICKS, model="linear")
    closed = run_until_closed(api, slug)
    assert (closed["closed_reason"], closed["certified"]) == ("no_rewards", False)


def test_a_change_is_an_event_with_before_and_after(api):
    slug = api.create([{"id": "a", "payload": {"price": 9}}, "b"], CLICKS, max_suggestions=9000)
    api.suggest(slug)
    change = {"name": "Sale", "max_suggestions": None, "ends_at": "2100-01-01T00:00:00Z"}
    arms = [{"id": "a", "payload": {"price": 7}}, {"id": "b", "name": "b"}]
    for _ in range(2):
        api.ok("PATCH", f"/experiments/{slug}", change | {"arms": arms})
    (event,) = [one["data"] for one in api.items(slug, "events") if one["type"] == "changed"]
    assert event["before"] == {
        "name": "Test",
        "max_suggestions": 9000,
        "ends_at": None,
        "arms": {"a": {"payload": {"price": 9}}},
    }
    assert event["after"] == change | {"arms": {"a": {"payload": {"price": 7}}}}
    result = close_on_a(api, slug)["result"]
    assert codes(result) == ["payload_changed"]
    assert "in doubt" in result["summary"]


def test_a_payload_changed_before_any_visitor_is_no_caveat_but_the_winners_later_is(api):
    slug = api.create(reward=CLICKS)
    api.ok("PATCH", f"/experiments/{slug}", {"arms": [{"id": "a", "payload": 1}]})
    assert codes(close_on_a(api, slug)["result"]) == []
    changed = api.ok("PATCH", f"/experiments/{slug}", {"arms": [{"id": "a", "payload": True}]})
    assert (codes(changed["result"]), changed["certified"]) == (["payload_changed"], True)
