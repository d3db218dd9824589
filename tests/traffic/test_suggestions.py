from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from backend.cli.remote import verdict
from backend.learning.verification import verify

UNIT_NOISE = {"type": "gaussian", "sigma": 1}


def noisy(means, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm: means[arm] + rng.normal()


def with_features(vectors):
    return [{"id": str(i), "features": list(map(float, x))} for i, x in enumerate(vectors)]


def test_two_processes_agree_on_one_user_and_on_the_close(database_url, start_server):
    apis = [start_server(database_url).api for _ in range(2)]
    slug = apis[0].create("ab")
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda i: apis[i % 2].suggest(slug, user_id="u"), range(32)))
    assert all(answer == answers[0] for answer in answers)
    assert apis[1].experiment(slug)["counts"]["issued"] == 1

    apis[1].reward(answers[0], 5)
    assert apis[0].play(slug, lambda arm: 9 if arm == "b" else 1)["winner"] == "b"
    for api in apis:
        answer = api.suggest(slug, user_id="u")
        assert (answer["arm"]["id"], answer["counted"], answer["id"]) == ("b", False, None)


def test_a_sticky_user_is_one_observation(api):
    slug = api.create()
    for _ in range(5):
        api.reward(api.suggest(slug, user_id="u"), 8)
    assert sum(arm["observations"] for arm in api.arms(slug).values()) == 1


def test_a_user_named_twice_in_a_batch_has_one_suggestion(api):
    slug = api.create()
    first, other, again = api.act(slug, "suggestions/batch", user_ids=["u", "v", "u"])[
        "suggestions"
    ]
    assert first == again != other


def test_without_sticky_every_visit_counts(api):
    slug = api.create(sticky=False)
    assert len({api.suggest(slug, user_id="u")["id"] for _ in range(3)}) == 3


def test_a_user_keeps_an_eliminated_arm_but_not_a_withdrawn_one(api):
    slug = api.create(control_arm_id="b")
    users = [f"user-{number}" for number in range(30)]
    shown = api.act(slug, "suggestions/batch", user_ids=users)["suggestions"]
    user, own = next(pair for pair in zip(users, shown, strict=True) if pair[1]["arm"]["id"] == "a")
    api.reward_many(shown, lambda arm: 0 if arm == "a" else 8)
    api.play(slug, lambda arm: 0 if arm == "a" else 8, most=200)
    assert api.arms(slug)["a"]["status"] == "eliminated"
    assert api.suggest(slug, user_id=user) == own

    api.act(slug, "withdrawals", arm_id="a")
    answer = api.suggest(slug, user_id=user)
    assert (answer["arm"]["id"], answer["counted"], answer["id"]) == ("b", False, None)


def test_a_withdrawn_arm_is_never_served_and_keeps_its_rewards(api):
    slug = api.create()
    pending = api.suggest_many(slug, 31)
    api.act(slug, "withdrawals", arm_id="b")
    before_the_worker = api.suggest_many(slug, 100)
    assert {r["status"] for r in api.reward_many(pending + before_the_worker, lambda _: 5)} == {
        "accepted"
    }
    api.step()
    later = before_the_worker + api.suggest_many(slug, 100)
    assert {suggestion["arm"]["id"] for suggestion in later} == {"a", "c"}
    arm = api.arms(slug)["b"]
    assert arm["observations"] == sum(s["arm"]["id"] == "b" for s in pending) > 0
    assert (arm["status"], arm["planned_share"]) == ("withdrawn", 0)
    assert verify(api.service, slug).agrees


def test_withdrawing_a_contender_brings_back_the_arms_that_it_beat(api):
    slug = api.create("abcd")
    means = {"a": 9, "b": 9, "c": 3, "d": 1}
    api.play(slug, means.get, most=200)
    assert api.experiment(slug)["arms_active"] == 2
    assert api.act(slug, "withdrawals", arm_id="a")["arms_active"] == 3
    api.act(slug, "withdrawals", arm_id="b")
    closed = api.play(slug, means.get)
    assert (closed["winner"], closed["arms_withdrawn"]) == ("c", 2)
    assert "the best of the arms not withdrawn" in verdict(closed)
    assert closed["error_bound"] > closed["delta"]
    assert "evidence_restarted" in api.warnings(slug)
    assert verify(api.service, slug).agrees


def test_withdrawing_all_but_one_closes_uncertified(api):
    slug = api.create()
    api.act(slug, "withdrawals", arm_id="a")
    closed = api.act(slug, "withdrawals", arm_id="c")
    api.step()
    assert (closed["closed_reason"], closed["certified"]) == ("withdrawn", False)
    assert (closed["winner"], api.suggest(slug)["arm"]["id"]) == (None, "b")
    assert api.post(f"/experiments/{slug}/withdrawals", json={"arm_id": "b"}).status_code == 409


def test_a_withdrawn_winner_is_no_longer_certified(api):
    slug = api.create()
    assert api.play(slug, {"a": 1, "b": 9, "c": 5}.get)["winner"] == "b"
    after = api.act(slug, "withdrawals", arm_id="b")
    api.step()
    assert (after["winner"], after["certified"], after["closed_reason"]) == (
        None,
        False,
        "withdrawn",
    )
    assert api.suggest(slug)["arm"]["id"] == "c"
    assert verify(api.service, slug).agrees


def test_twins_at_the_top(api):
    arms = with_features([[1, 0, 0], [1, 1, 0], [1, 1, 0], [1, 0, 1]])
    means = {"0": 0, "1": 2, "2": 2.5, "3": 0}
    auto = api.play(api.create(arms, UNIT_NOISE), noisy(means))
    assert (auto["winner"], auto["model_in_use"], auto["condition"]) == ("2", "direct", None)

    linear = api.play(api.create(arms, UNIT_NOISE, model="linear"), noisy(means))
    assert (linear["closed_reason"], linear["certified"]) == ("identical_features", True)
    assert "linear" in linear["condition"]
    assert set(api.ok("GET", f"/experiments/{linear['id']}/state")["active_arms"]) == {"1", "2"}
    detail = api.warnings(linear["id"])["identical_features"]
    assert "1" in detail
    assert "2" in detail


def test_a_true_tie_says_that_a_tolerance_would_end_it(api):
    means = {"a": 1, "b": 1, "c": 0}
    slug = api.create(reward=UNIT_NOISE)
    assert api.play(slug, noisy(means), batch=1000, most=12_000)["status"] == "running"
    assert "tolerance" in api.warnings(slug)["near_tie"]
    closed = api.play(api.create(reward=UNIT_NOISE, epsilon=0.4, control_arm_id="b"), noisy(means))
    assert closed["closed_reason"] == "within_epsilon"
    assert closed["winner"] in ("a", "b")


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.c_[x, x[:, 1] + x[:, 2]],
        lambda x: np.c_[x, np.zeros(len(x))],
        lambda x: x @ np.random.default_rng(1).normal(size=(3, 20)),
        lambda x: x * [1, 1e6, 1],
    ],
    ids=["collinear", "zero column", "more features than arms", "huge column"],
)
def test_awkward_features_reach_the_same_decision(api, change):
    plain = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1], [1, 0.5, 0.2]])
    means = {str(i): mean for i, mean in enumerate(plain @ [0, 1, -1])}
    for features in (plain, change(plain)):
        closed = api.play(api.create(with_features(features), UNIT_NOISE), noisy(means))
        assert (closed["winner"], closed["dimension"]) == ("1", 3)


def test_a_paused_experiment_serves_the_control_uncounted(api):
    slug = api.create(control_arm_id="c")
    known = api.suggest(slug, user_id="known")
    api.act(slug, "pause")
    answer = api.suggest(slug, user_id="new")
    assert (answer["arm"]["id"], answer["id"], answer["experiment_status"]) == ("c", None, "paused")
    assert api.reward(answer, 5)["status"] == "ignored"
    by_user = {"experiment": slug, "user_id": "new", "value": 5}
    assert api.ok("POST", "/rewards", by_user)["status"] == "ignored"
    assert api.suggest(slug, user_id="known")["id"] == known["id"]
    api.act(slug, "resume")
    assert api.suggest(slug, user_id="new")["counted"]


def test_an_idempotency_key_makes_a_retry_safe(api):
    slug = api.create()
    path, headers = f"/experiments/{slug}/suggestions/batch", {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda _: api.ok("POST", path, {"count": 3}, headers=headers), range(8))
        )
    assert all(answer == answers[0] for answer in answers)
    assert api.experiment(slug)["counts"]["issued"] == 3
    assert api.post(path, json={"count": 4}, headers=headers).status_code == 422
    api.step(after=2 * 86_400)
    assert api.post(path, json={"count": 4}, headers=headers).status_code == 200


def test_the_papers_algorithm_serves_uncounted_while_it_waits(api):
    slug = api.create(with_features(np.eye(2)), UNIT_NOISE, algorithm="xy-adaptive-2014")
    shown = api.suggest_many(slug, 1000)
    counted = [suggestion for suggestion in shown if suggestion["counted"]]
    assert shown[: len(counted)] == counted
    assert 0 < len(counted) < 1000
    api.reward_many(counted, lambda _: 0)
    api.step()
    assert api.suggest(slug)["counted"]


@pytest.mark.parametrize("algorithm", ["xy-adaptive-2014", "xy-static", "g-optimal", "even"])
def test_every_algorithm_closes_live(api, algorithm):
    slug = api.create(with_features([[1, 0], [0, 1], [0.2, 0.2]]), UNIT_NOISE, algorithm=algorithm)
    assert api.play(slug, noisy({"0": 0, "1": 3, "2": 0.6}), batch=200)["winner"] == "1"
    assert verify(api.service, slug).agrees


def test_the_main_loop_goes_on_through_a_pause(api):
    slug = api.create()
    suggestion, counted = api.suggest(slug), []
    for action in ("pause", "resume", "stop"):
        api.act(slug, action)
        suggestion = api.reward(suggestion, 5, suggest_next=True, experiment=slug)[
            "next_suggestion"
        ]
        counted.append(suggestion["counted"])
    assert counted == [False, True, False]


def test_traffic_that_stops_is_warned_of(api):
    slug = api.create()
    api.play(slug, lambda _: 5, most=50)
    api.step(after=8 * 3600)
    assert api.warnings(slug) == {}
    api.step(after=5 * 3600)
    assert "13 hours" in api.warnings(slug)["traffic_stopped"]
    api.suggest(slug)
    assert api.warnings(slug) == {}


def test_a_user_seen_during_a_pause_may_convert_after_it(api):
    slug = api.create()
    api.act(slug, "pause")
    api.suggest(slug, user_id="u")
    api.act(slug, "resume")
    reward = {"experiment": slug, "user_id": "u", "value": 5}
    assert api.ok("POST", "/rewards", reward)["status"] == "ignored"


def test_a_forced_arm_is_a_preview_that_leaves_no_trace(api):
    slug = api.create([{"id": "a"}, {"id": "b", "payload": {"price": 5}}])
    preview = api.suggest(slug, user_id="u1", force_arm_id="b")
    assert preview["arm"] == {"id": "b", "name": "b", "payload": {"price": 5}}
    assert (preview["id"], preview["counted"]) == (None, False)
    assert api.experiment(slug)["counts"]["issued"] == 0
    assert api.suggest(slug, user_id="u1")["counted"]
    refused = api.post(f"/experiments/{slug}/suggestions", json={"force_arm_id": "z"})
    assert refused.json()["errors"][0]["field"] == "force_arm_id"
