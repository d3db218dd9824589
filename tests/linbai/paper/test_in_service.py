import numpy as np
import pytest

from backend.learning.verification import verify

FEATURES = {"a": [1, 0, 0], "b": [1, 1, 0], "c": [1, 0, 1], "d": [1, 1, 1]}
MEANS = {"a": 0.0, "b": 1.0, "c": 0.5, "d": 1.5}
REWARD = {"type": "gaussian", "sigma": 0.2, "window_seconds": 10}


@pytest.mark.parametrize("name", ["xy-adaptive-2014", "xy-static", "g-optimal"])
def test_the_service_runs_it_through_lost_rewards_and_a_withdrawal(api, name):
    rng = np.random.default_rng(0)
    arms = [{"id": arm, "features": features} for arm, features in FEATURES.items()]
    slug = api.create(arms, REWARD, algorithm=name, control_arm_id="a")

    def value_of(arm):
        return None if rng.random() < 0.3 else rng.normal(MEANS[arm], 0.2)

    for batch in range(100):
        if batch == 2:
            api.act(slug, "withdrawals", arm_id="d")
        suggestions = api.suggest_many(slug, 30)
        assert batch < 2 or all(each["arm"]["id"] != "d" for each in suggestions)
        api.reward_many(suggestions, value_of)
        api.step(after=11)
        if (experiment := api.experiment(slug))["status"] == "closed":
            break
    assert batch >= 2, "it closed before the withdrawal"
    assert (experiment["winner"], experiment["certified"]) == ("b", True)
    assert (experiment["model_in_use"], experiment["error_bound"]) == ("linear", 0.05)
    winner = api.arms(slug)["b"]
    assert winner["interval"]["low"] < 1 < winner["interval"]["high"]
    assert winner["lift"]["low"] < 1 < winner["lift"]["high"]
    assert verify(api.service, slug).agrees
