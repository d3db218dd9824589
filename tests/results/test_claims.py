"""A result never claims more than the rewards that were counted can show."""

import numpy as np
import pytest

from backend.learning.verification import verify

CLICKS = {"type": "binary", "window_seconds": 60}


def run_until_closed(api, slug, on_time=lambda _: None, late=lambda _: None):
    while api.experiment(slug)["status"] == "running":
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
