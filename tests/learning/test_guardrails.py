"""An arm that wins the reward and breaks a guardrail is never certified."""

import numpy as np
import pytest
from sqlalchemy import text

from backend.learning.verification import verify

CLICKS = {"type": "binary", "window_seconds": 60}
RETURNED = {"key": "returned", "type": "binary", "guardrail": {"direction": "lower", "margin": 0.1}}
CLICK_RATES = {"a": 0.1, "b": 0.6, "c": 0.35}


def create(api, **settings):
    return api.create(reward=CLICKS, control_arm_id="a", metrics=[RETURNED], **settings)


def visit(api, slug, rng, return_rates, count=200):
    """Clicks and misses are sent at once. No return is silence, which waits for the window."""
    rewards = []
    for one in api.suggest_many(slug, count):
        arm, address = one["arm"]["id"], {"suggestion_id": one["id"]}
        rewards.append(address | {"value": int(rng.random() < CLICK_RATES[arm])})
        if rng.random() < return_rates[arm]:
            rewards.append(address | {"value": 1, "metric": "returned"})
    api.ok("POST", "/rewards/batch", {"rewards": rewards})
    api.step()
    return api.experiment(slug)


def test_stored_returns_hold_the_close_and_a_breach_withdraws_the_arm(api):
    slug, rng, rates = create(api), np.random.default_rng(0), {"a": 0.1, "b": 0.6, "c": 0.1}
    for _ in range(4):
        held = visit(api, slug, rng, rates)
    assert (held["status"], held["held_by"]) == ("running", "guardrail")
    assert "guardrail_at_risk" in api.warnings(slug)
    returned = api.arms(slug)["b"]["metrics"]["returned"]
    assert returned["interval"]["low"] < 0.6 < returned["interval"]["high"]
    assert returned["guardrail"] == "at_risk"

    api.step(after=61)
    assert api.arms(slug)["b"]["metrics"]["returned"]["guardrail"] == "breached"
    (event,) = [one for one in api.items(slug, "events") if one["type"] == "withdrawn"]
    assert (event["data"]["arm_id"], event["data"]["guardrail"]) == ("b", "returned")
    for _ in range(10):
        if (closed := visit(api, slug, rng, rates))["result"]:
            break
    assert closed["winner"] == "c"
    assert verify(api.service, slug).differences == []

    with api.service.database.write() as connection:
        connection.execute(text("UPDATE reward_events SET late = true WHERE sequence < 50"))
    assert any("returned" in difference for difference in verify(api.service, slug).differences)


def test_returns_that_come_after_the_close_take_the_winner_back(api):
    slug = create(api)
    shown = api.suggest_many(slug, 900)
    api.reward_many(shown, {"a": 0, "b": 1, "c": 0}.get)
    api.step()
    result = api.experiment(slug)["result"]
    assert result["arm_ids"] == ["b"]
    assert "guardrails_not_shown" in [one["code"] for one in result["assumptions"]]
    returns = [
        {"suggestion_id": one["id"], "value": 1, "metric": "returned"}
        for one in shown
        if one["arm"]["id"] == "b"
    ]
    api.ok("POST", "/rewards/batch", {"rewards": returns})
    api.step(after=61)
    assert (api.experiment(slug)["winner"], api.suggest(slug)["arm"]["id"]) == (None, "a")
    assert verify(api.service, slug).differences == []


def test_the_report_states_the_lift_and_a_kept_guardrail(api):
    slug, rng = create(api, min_duration_seconds=300), np.random.default_rng(1)
    assert api.ok("GET", f"/experiments/{slug}/report")["summary"] == "No reward has come yet."
    while not visit(api, slug, rng, dict.fromkeys("abc", 0.02))["result"]:
        api.step(after=61)
    report = api.ok("GET", f"/experiments/{slug}/report")
    assert (report["arm_id"], report["summary"]) == ("b", api.experiment(slug)["result"]["summary"])
    assert report["lift_percent"]["low"] < 500 < report["lift_percent"]["high"]
    assert report["gain_per_1000"]["low"] < 500 < report["gain_per_1000"]["high"]
    assert [one["status"] for one in report["guardrails"]] == ["kept"]
    assert "at most 10 percentage points above" in report["guardrails"][0]["detail"]
    assert report["caveats"][-1]["code"] == "winners_curse"


@pytest.mark.parametrize(
    ("metrics", "field"),
    [
        ([RETURNED], "metrics.0.guardrail"),
        ([{"key": "x", "type": "binary"}] * 2, "metrics.1.key"),
        ([{"key": "x", "type": "bounded", "min": 0}], "metrics.0.max"),
    ],
)
def test_metrics_that_cannot_work_are_refused(shared_api, metrics, field):
    body = {"name": "x", "arms": [{"id": "a"}, {"id": "b"}], "reward": CLICKS, "metrics": metrics}
    refused = shared_api.post("/experiments", json=body)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)


def test_the_control_of_a_guardrail_cannot_be_withdrawn(api):
    refused = api.post(f"/experiments/{create(api)}/withdrawals", json={"arm_id": "a"})
    assert (refused.status_code, "guardrails" in refused.json()["detail"]) == (409, True)


def test_users_whom_the_close_moved_to_the_winner_do_not_prove_it_harmless(api):
    slug = create(api)
    shown = api.act(slug, "suggestions/batch", user_ids=list(range(1000)))["suggestions"]
    api.reward_many(shown, {"a": 0, "b": 1, "c": 0}.get)
    api.step()
    api.step(after=61)
    assert api.experiment(slug)["winner"] == "b"
    assert api.arms(slug)["b"]["metrics"]["returned"]["guardrail"] == "not_shown"


def test_a_recommendation_carries_its_risk_and_takes_it_along_when_withdrawn(api):
    slug, rng = create(api), np.random.default_rng(0)
    for _ in range(4):
        held = visit(api, slug, rng, {"a": 0.1, "b": 0.6, "c": 0.1})
    assert held["recommendation"]["summary"].endswith("though it seems to break a guardrail.")
    api.act(slug, "stop")
    api.step(after=61)
    report = api.ok("GET", f"/experiments/{slug}/report")
    assert "was withdrawn for breaking the guardrail on returned" in report["findings"][-1]
    assert "guardrail_at_risk" not in [one["code"] for one in report["caveats"]]
    assert verify(api.service, slug).differences == []
