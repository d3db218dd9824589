"""What to ship now, what is served with no winner, and figures during a reward window."""

import numpy as np
import pytest

from backend.learning.verification import verify
from backend.schemas.base import as_time

VALUE_OF = {"a": 2, "b": 8, "c": 3}.get
DAY = 86_400
SLOW_CLICKS = {"type": "binary", "window_seconds": DAY}


def clicker(rates, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm: 1 if rng.random() < rates[arm] else None


def test_there_is_one_from_the_first_reward_and_none_before(api):
    slug = api.create(reward=SLOW_CLICKS)
    api.suggest_many(slug, 200)
    api.step(after=DAY + 1)
    silent = api.experiment(slug)
    assert (silent["recommendation"], silent["leader"]) == (None, None)
    first = api.suggest_many(slug, 200)[0]
    api.step()
    api.reward(first, 1)
    api.step()
    advice = api.experiment(slug)["recommendation"]
    assert advice["provisional"]
    assert "not proven" in advice["summary"]
    chances = {id: arm["chance_best"] for id, arm in api.arms(slug).items()}
    assert sum(chances.values()) == pytest.approx(1)
    assert chances[advice["arm_id"]] == advice["chance_best"]


@pytest.mark.parametrize(
    ("settings", "served"),
    [({}, "a"), ({"serve_after": "recommendation"}, "b"), ({"goal": "earn"}, "b")],
)
def test_a_budget_ends_with_one(api, settings, served):
    slug = api.create(max_suggestions=12, control_arm_id="a", **settings)
    closed = api.play(slug, VALUE_OF, batch=12)
    assert (closed["certified"], closed["winner"], closed["result"]["arm_ids"]) == (False, None, [])
    assert closed["recommendation"]["arm_id"] == "b"
    assert "budget of suggestions; b is recommended but not proven" in closed["result"]["summary"]
    assert api.items(slug, "events")[-1]["data"]["recommendation"] == closed["recommendation"]
    assert api.suggest(slug)["arm"]["id"] == closed["default_arm_id"] == served


def test_the_default_arm_can_be_chosen_and_a_winner_overrules_an_earlier_choice(api):
    slug = api.create(control_arm_id="a")

    def choose(arm_id):
        return api.patch(f"/experiments/{slug}", json={"default_arm_id": arm_id})

    assert choose("x").status_code == 422
    assert choose("c").json()["default_arm_id"] == "c"
    assert api.play(slug, VALUE_OF, most=6, batch=6)["default_arm_id"] == "c"
    result = api.play(slug, VALUE_OF)["result"]
    assert api.suggest(slug)["arm"]["id"] == "b"
    assert choose("a").json()["result"] == result
    assert api.suggest(slug)["arm"]["id"] == "a"
    assert api.items(slug, "events")[-1]["data"]["after"] == {"default_arm_id": "a"}
    assert api.act(slug, "withdrawals", arm_id="a")["default_arm_id"] == "b"
    assert choose("a").status_code == 409
    assert choose(None).json()["default_arm_id"] == "b"


def test_figures_in_a_window_count_what_is_pending_as_zero_and_steer_traffic(api):
    slug, click = api.create(reward=SLOW_CLICKS), clicker({"a": 0.02, "b": 0.3, "c": 0.02})
    api.play(slug, click, batch=200, most=2000)
    arms = api.arms(slug)
    assert all(arm["provisional"] for arm in arms.values())
    assert arms["b"]["observed_mean"] == arms["b"]["response_rate"] == pytest.approx(0.3, abs=0.04)
    assert arms["b"]["planned_share"] >= 0.9
    assert api.experiment(slug)["status"] == "running"
    api.step(after=DAY + 1)
    assert api.experiment(slug)["winner"] == "b"
    assert not api.arms(slug)["b"]["provisional"]
    assert verify(api.service, slug).differences == []


def test_at_its_budget_it_says_what_it_waits_for(api):
    slug = api.create(reward=SLOW_CLICKS, max_suggestions=30)
    api.reward(api.suggest_many(slug, 29)[0], 1)
    assert api.experiment(slug)["ending"] is None
    api.suggest(slug)
    until = as_time(api.now + DAY).isoformat().replace("+00:00", "Z")
    api.step(after=60)
    assert api.experiment(slug)["ending"] == {"reason": "budget", "pending": 29, "until": until}
    api.step(after=DAY)
    closed = api.experiment(slug)
    assert (closed["closed_reason"], closed["ending"]) == ("budget", None)


def test_a_minimum_duration_holds_the_close_and_lets_a_later_winner_through(api):
    slug = api.create("ab", min_duration_seconds=DAY)
    held = api.play(slug, {"a": 7, "b": 3}.get, most=200)
    assert (held["status"], held["held_by"], held["leader"]) == ("running", "min_duration", "a")
    assert verify(api.service, slug).differences == []
    api.play(slug, {"a": 1, "b": 9}.get, batch=100, most=1500)
    api.now += DAY
    assert api.play(slug, {"a": 1, "b": 9}.get, batch=100, most=1500)["winner"] == "b"
    assert verify(api.service, slug).differences == []


def test_a_budget_that_ends_before_the_minimum_certifies_nothing(api):
    slug = api.create(min_duration_seconds=DAY, max_suggestions=200)
    closed = api.play(slug, VALUE_OF)
    assert (closed["closed_reason"], closed["recommendation"]["arm_id"]) == ("budget", "b")
    assert verify(api.service, slug).differences == []


def test_rewards_in_open_phases_hold_back_a_winner_that_they_contradict(api):
    slug = api.create("ab", SLOW_CLICKS, algorithm="even")
    api.play(slug, clicker({"a": 0.05, "b": 0.5}), batch=300, most=300)
    api.now += DAY / 2
    api.play(slug, clicker({"a": 0.5, "b": 0.05}), batch=1000, most=2000)
    api.step(after=DAY / 2 + 1)
    held = api.experiment(slug)
    assert (held["held_by"], held["recommendation"]["arm_id"]) == ("open_phases", "a")
    api.step(after=DAY)
    assert api.experiment(slug)["winner"] != "b"
    assert verify(api.service, slug).differences == []


def test_the_control_keeps_its_share(api):
    slug = api.create(control_arm_id="a", control_share=0.4, goal="earn")
    api.play(slug, {"a": 1, "b": 6, "c": 6}.get, most=600)
    assert api.arms(slug)["a"]["served_share"] >= 0.39


def test_the_forecast_says_what_the_budget_can_do(api):
    chances = []
    for budget in (1200, 10**6):
        slug = api.create("ab", {"type": "binary"}, max_suggestions=budget)
        click = clicker({"a": 0.3, "b": 0.32})
        forecast = api.play(slug, lambda arm, click=click: click(arm) or 0, 250, 1000)["forecast"]
        chances.append((forecast["chance_of_closing"], forecast["resolvable_epsilon"]))
    (low, coarse), (high, fine) = chances
    assert low < 0.3 < 0.7 < high
    assert fine < 0.01 < 0.05 < coarse


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"control_share": 0.2}, "control_share"),
        ({"goal": "earn", "algorithm": "even"}, "goal"),
        ({"min_duration_seconds": 3e7, "ends_at": 60}, "min_duration_seconds"),
    ],
)
def test_settings_that_cannot_work_are_refused(shared_api, settings, field):
    if "ends_at" in settings:
        settings = settings | {"ends_at": as_time(shared_api.now + 60).isoformat()}
    body = {"name": "x", "arms": [{"id": "a"}, {"id": "b"}], "reward": SLOW_CLICKS} | settings
    refused = shared_api.post("/experiments", json=body)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, field)


def test_a_pause_is_no_part_of_the_minimum_duration(api):
    slug = api.create(min_duration_seconds=DAY, max_suggestions=300)
    api.reward(api.suggest(slug), 5)
    api.act(slug, "pause")
    api.now += 2 * DAY
    api.act(slug, "resume")
    assert "before its minimum duration was over" in api.play(slug, VALUE_OF)["result"]["summary"]


def test_an_effect_that_changed_is_still_a_warning_after_the_close(api):
    slug = api.create("ab", min_duration_seconds=DAY, algorithm="even")
    api.play(slug, {"a": 1, "b": 9}.get, most=500)
    api.now += DAY + 1
    closed = api.play(slug, {"a": 9, "b": 1}.get, batch=500, most=4000)
    assert closed["status"] == "closed"
    assert "effect_changed" in api.warnings(slug)
