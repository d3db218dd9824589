import numpy as np
import pytest

from backend.results.sample_ratio import _stands_out

CLICK = {"type": "binary", "window_seconds": 60}


def confirm(api, shown, arm_of, value_of=lambda arm: 0):
    """`arm_of` gives the arm that the site really showed, or None if the page failed."""
    rewards = [
        {"suggestion_id": one["id"], "arm_id": arm, "value": value_of(arm)}
        for one in shown
        if (arm := arm_of(one["arm"]["id"]))
    ]
    api.ok("POST", "/rewards/batch", {"rewards": rewards})


def test_a_site_that_shows_another_arm_puts_the_result_in_doubt(api):
    slug = api.create("ab", CLICK)
    confirm(api, api.suggest_many(slug, 400), lambda arm: "a", lambda arm: 1)
    api.step()
    served = api.arms(slug)["b"]["served"]
    assert f"for b, {served} of {served}" in api.warnings(slug)["other_arms_shown"]
    api.step(after=61)
    result = api.experiment(slug)["result"]
    assert (result["arm_ids"], result["caveats"][0]["code"]) == (["a"], "other_arms_shown")


def test_the_fallback_for_a_withdrawn_arm_is_no_departure(api):
    slug = api.create(reward=CLICK)
    shown = api.suggest_many(slug, 90)
    api.act(slug, "withdrawals", arm_id="c")
    confirm(api, shown, lambda arm: "a" if arm == "c" else arm)
    api.step()
    assert "other_arms_shown" not in api.warnings(slug)


@pytest.mark.parametrize(("lost_by_c", "warns"), [(0.05, False), (0.3, True)])
def test_an_arm_whose_page_often_fails_stands_out(api, lost_by_c, warns):
    slug, rng = api.create(reward=CLICK), np.random.default_rng(0)
    confirm(
        api,
        api.suggest_many(slug, 900),
        lambda arm: arm if rng.random() > (lost_by_c if arm == "c" else 0.05) else None,
        lambda arm: int(rng.random() < 0.1),
    )
    api.step(after=61)
    assert ("c got no reward" in api.warnings(slug).get("sample_ratio", "")) == warns


def test_an_arm_that_is_served_less_than_planned_stands_out(api):
    slug = api.create(reward=CLICK)
    api.act(slug, "suggestions/batch", count=60, exclude_arm_ids=["b"])
    api.suggest_many(slug, 900)
    api.step(after=61)
    assert "b was planned for" in api.warnings(slug)["sample_ratio"]


def test_chance_alone_raises_no_alarm_in_a_thousand_looks():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        trials = rng.integers(0, 5000, size=rng.integers(2, 50))
        lost = rng.binomial(trials, rng.uniform(0, 0.5))
        assert _stands_out(lost, lost, trials) is None
