from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from backend.learning.verification import verify
from tests.support.api import RATING

CLICKS = {"type": "binary", "window_seconds": 60}


def test_the_first_reward_stands(api):
    slug = api.create(reward=CLICKS)
    suggestion = api.suggest(slug)
    statuses = [api.reward(suggestion, value)["status"] for value in (1, 1, 0)]
    api.step()
    assert statuses == ["accepted", "duplicate", "duplicate"]
    state = api.ok("GET", f"/experiments/{slug}/state")
    assert (state["observations"], sum(state["b"])) == (1, 1)


def test_twenty_threads_reward_the_same_eight_suggestions(api):
    slug = api.create()
    suggestions = api.suggest_many(slug, 8)
    with ThreadPoolExecutor(20) as pool:
        answers = pool.map(lambda _: [api.reward(s, 5)["status"] for s in suggestions], range(20))
    assert Counter(s for statuses in answers for s in statuses) == {"accepted": 8, "duplicate": 152}
    assert sum(arm["observations"] for arm in api.arms(slug).values()) == 8


def test_a_reward_that_races_its_expiry_ends_in_one_state(api):
    slug = api.create(reward=CLICKS)
    suggestions = api.suggest_many(slug, 120)
    first = api.reward(suggestions[0], 1)["status"]
    with ThreadPoolExecutor(12) as pool:
        racing = [pool.submit(api.reward, suggestion, 1) for suggestion in suggestions[1:-1]]
        racing[30].result()
        api.step(after=61)
    answers = [first, *(f.result()["status"] for f in racing)]
    answers.append(api.reward(suggestions[-1], 1)["status"])
    stored = [row["status"] for row in api.export(slug)]
    assert [{"accepted": "rewarded", "late": "late"}[answer] for answer in answers] == stored
    counts, late = api.experiment(slug)["counts"], answers.count("late")
    assert (counts["rewarded"], counts["expired"], counts["late"]) == (120 - late, late, late)
    assert 0 < late < 120
    assert verify(api.service, slug).agrees


def test_a_slow_better_arm_beats_a_quick_one(api):
    slug, rng = api.create("AB", CLICKS), np.random.default_rng(0)
    while api.experiment(slug)["status"] == "running":
        shown = api.suggest_many(slug, 400)
        api.reward_many(shown, lambda arm: 1 if arm == "A" and rng.random() < 0.10 else None)
        api.step(after=58)
        api.reward_many(shown, lambda arm: 1 if arm == "B" and rng.random() < 0.15 else None)
        api.step(after=3)
    assert api.experiment(slug)["winner"] == "B"


@pytest.mark.parametrize("missing", ["zero", "drop"])
def test_missing_rewards_expire_by_the_declared_policy(api, missing):
    slug, rng = api.create(reward=RATING | {"missing": missing}), np.random.default_rng(0)
    sent = len(
        api.reward_many(api.suggest_many(slug, 300), lambda _: 5 if rng.random() < 0.7 else None)
    )
    api.step()
    waiting = api.experiment(slug)["waiting_on"]
    assert waiting["pending"] > 0
    api.step(after=3601)
    experiment = api.experiment(slug)
    assert experiment["counts"]["expired"] == 300 - sent
    assert (experiment["counts"]["pending"], experiment["waiting_on"]) == (0, None)
    assert {phase["status"] for phase in api.items(slug, "phases")[:-1]} == {"settled"}
    observations = api.ok("GET", f"/experiments/{slug}/state")["observations"]
    assert observations == (300 if missing == "zero" else sent)


@pytest.mark.parametrize("worker_ran", [True, False])
def test_a_late_reward_is_shown_and_changes_no_phase(api, worker_ran):
    slug = api.create(reward=CLICKS)
    suggestions = api.suggest_many(slug, 100)
    api.now += 61
    if worker_ran:
        api.step()
    assert [api.reward(suggestions[0], 1)["status"] for _ in range(2)] == ["late", "late"]
    api.step()
    assert api.experiment(slug)["counts"]["late"] == 1
    assert {t["sum"] for p in api.items(slug, "phases") for t in p["tally"].values()} == {0}
    assert (api.export(slug)[0]["status"], api.export(slug)[0]["value"]) == ("late", "1.0")


def test_unusable_values_are_refused_by_name(api):
    slug = api.create()
    suggestion = api.suggest(slug)
    for text in ("NaN", "Infinity", "-Infinity", "1e999", "true", "11", "-1", '"5"', "null"):
        body = f'{{"suggestion_id": "{suggestion["id"]}", "value": {text}}}'
        response = api.post("/rewards", content=body)
        assert response.status_code == 422, text
        assert response.headers["content-type"] == "application/problem+json"
        assert [error["field"] for error in response.json()["errors"]] == ["value"]
    assert api.experiment(slug)["counts"]["pending"] == 1


def test_a_batch_has_a_result_for_each_item_and_can_be_retried(api):
    slug = api.create()
    rewards = [{"suggestion_id": s["id"], "value": 7} for s in api.suggest_many(slug, 499)]
    rewards[100]["value"] = "seven"
    rewards.append(rewards[0])
    results = api.ok("POST", "/rewards/batch", {"rewards": rewards})["results"]
    assert Counter(r["status"] for r in results) == {"accepted": 498, "rejected": 1, "duplicate": 1}
    assert results[100]["detail"].startswith("value:")
    assert results[-1]["status"] == "duplicate"
    retried = api.ok("POST", "/rewards/batch", {"rewards": rewards})["results"]
    assert Counter(r["status"] for r in retried) == {"duplicate": 499, "rejected": 1}
    assert api.experiment(slug)["counts"]["rewarded"] == 498


def test_a_batch_rejects_what_is_not_a_reward(api):
    items = [None, 3, [], {"value": 1}, {"suggestion_id": "nope", "value": 1}]
    results = api.ok("POST", "/rewards/batch", {"rewards": items})["results"]
    assert [result["status"] for result in results] == ["rejected"] * 5


def test_click_rates_that_double_half_way_leave_the_winner_right(api):
    """The error rate over many such runs is checked on the same code in tests/linbai."""
    slug, rng = api.create(reward=CLICKS), np.random.default_rng(0)
    rates = {"a": 0.10, "b": 0.11, "c": 0.14}
    first_half = api.play(slug, lambda arm: int(rng.random() < rates[arm]), batch=250, most=1000)
    assert first_half["status"] == "running"
    assert (
        api.play(slug, lambda arm: int(rng.random() < 2 * rates[arm]), batch=250)["winner"] == "c"
    )


def test_noise_far_above_sigma_is_warned_of(api):
    slug, rng = api.create(reward={"type": "gaussian", "sigma": 1}), np.random.default_rng(0)
    api.play(slug, lambda _: rng.normal(0, 10), most=300)
    assert "noise_above_sigma" in api.warnings(slug)


@pytest.mark.parametrize(("response_of_a", "warned"), [(0.3, True), (0.8, False)])
def test_uneven_response_under_drop_is_warned_of(api, response_of_a, warned):
    slug, rng = api.create(), np.random.default_rng(0)
    rates = {"a": response_of_a, "b": 0.8, "c": 0.8}
    api.reward_many(api.suggest_many(slug, 600), lambda a: 5 if rng.random() < rates[a] else None)
    api.step(after=3601)
    assert ("uneven_response" in api.warnings(slug)) == warned


def test_no_rewards_and_a_stopped_worker_are_told_apart(api):
    slug = api.create(reward=CLICKS)
    api.suggest_many(slug, 50)
    api.step(after=61)
    assert set(api.warnings(slug)) == {"no_rewards"}
    api.reward(api.suggest(slug), 1)
    api.now += 45
    assert set(api.warnings(slug)) == {"worker_stalled"}
    api.step()
    assert api.warnings(slug) == {}
    announced = [e["data"]["code"] for e in api.items(slug, "events") if e["type"] == "warning"]
    assert announced == ["no_rewards"]


def test_suggest_next_gives_the_same_suggestion_on_a_retry(api):
    slug = api.create()
    suggestion = api.suggest(slug)
    first, retry = (api.reward(suggestion, 4, suggest_next=True) for _ in range(2))
    assert first["next_suggestion"]["counted"]
    assert first["next_suggestion"] == retry["next_suggestion"]
    assert api.experiment(slug)["counts"]["issued"] == 2


def test_suggest_next_is_refused_for_a_sticky_user(api):
    slug = api.create()
    body = {"suggestion_id": api.suggest(slug, user_id="u")["id"], "value": 1, "suggest_next": True}
    response = api.post("/rewards", json=body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "suggest_next")
    assert api.experiment(slug)["counts"]["rewarded"] == 0


def test_wait_answers_after_the_stored_update(server):
    slug = server.api.create()
    suggestion = server.api.suggest(slug)
    for observations in range(1, 16):
        body = {"suggestion_id": suggestion["id"], "value": 5, "suggest_next": True}
        answer = server.api.ok("POST", "/rewards?wait=true", body)
        assert answer["status"] == "accepted"
        assert server.api.ok("GET", f"/experiments/{slug}/state")["observations"] == observations
        suggestion = answer["next_suggestion"]


def test_a_reward_for_another_arm_is_a_mismatch(api):
    slug = api.create("ab")
    suggestion = api.suggest(slug)
    shown = suggestion["arm"]["id"]
    assert api.reward(suggestion, 1, arm_id="a" if shown == "b" else "b")["status"] == "mismatch"
    assert api.reward(suggestion, 1, arm_id=shown)["status"] == "accepted"
    assert api.experiment(slug)["counts"]["unmatched"] == 1


def test_a_guessed_or_foreign_suggestion_id_is_unknown(api):
    slug, other = api.create(), api.create()
    real = api.suggest(slug)["id"]
    for body in (
        {"suggestion_id": real[:-32] + "0" * 32},
        {"suggestion_id": "nope"},
        {"suggestion_id": real, "experiment": other},
        {"experiment": slug, "user_id": "stranger"},
    ):
        assert api.post("/rewards", json=body | {"value": 1}).status_code == 404


def test_rewards_by_user_need_a_sticky_experiment(api):
    sticky, loose = api.create(), api.create(sticky=False)
    for slug in (sticky, loose):
        api.suggest(slug, user_id=7)
    body = {"user_id": "7", "value": 3}
    assert api.ok("POST", "/rewards", body | {"experiment": sticky})["status"] == "accepted"
    assert api.post("/rewards", json=body | {"experiment": loose}).status_code == 422


def test_clip_caps_an_outlier(api):
    slug = api.create(reward=RATING | {"clip": True})
    api.reward(api.suggest(slug), 5000)
    assert api.export(slug)[0]["value"] == "10.0"


def test_rewards_near_a_billion_keep_their_variance(api):
    slug, rng = api.create(reward={"type": "gaussian", "sigma": 1}), np.random.default_rng(0)
    closed = api.play(slug, lambda arm: 1e9 + 0.4 * (arm == "b") + rng.normal())
    assert (closed["winner"], closed["warnings"]) == ("b", [])
    assert verify(api.service, slug).agrees


def test_after_the_close_rewards_are_recorded_and_change_nothing(api):
    slug = api.create()
    pending = api.suggest_many(slug, 200)
    api.act(slug, "stop")
    api.reward_many(pending, lambda arm: 10 * (arm == "b"))
    api.step()
    experiment = api.experiment(slug)
    assert (experiment["winner"], experiment["arms_active"]) == (None, 3)
    assert api.ok("GET", f"/experiments/{slug}/state")["observations"] == 200
