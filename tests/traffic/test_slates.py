"""Rows of arms, and arms that a visitor may not be shown."""

import random
from collections import Counter

import pytest

from backend.learning.verification import verify

CLICK = {"type": "binary", "window_seconds": 60}
VALUE_OF = dict(zip("abcdef", (1, 9, 3, 8, 2, 4), strict=True)).get


def slate(api, slug, count=4, **body):
    return api.act(slug, "slates", count=count, **body)["suggestions"]


def ids(suggestions):
    return [one["arm"]["id"] for one in suggestions]


def test_a_slate_has_distinct_arms_and_a_suggestion_for_each_counted_place(api):
    slug = api.create("abcdef")
    rows = [slate(api, slug) for _ in range(12)]
    assert all(len(set(ids(row))) == 4 for row in rows)
    counted = [one for row in rows for one in row if one["counted"]]
    assert len(counted) > 40
    assert {result["status"] for result in api.reward_many(counted, VALUE_OF)} == {"accepted"}
    api.step()
    counts = api.experiment(slug)["counts"]
    assert (counts["issued"], counts["pending"]) == (len(counted), 0)
    assert {row["suggestion_id"] for row in api.export(slug)} == {one["id"] for one in counted}
    phases = api.items(slug, "phases")
    assert sum(phase["issued"] for phase in phases) == len(counted)
    assert {phase["status"] for phase in phases[:-1]} == {"settled"}
    assert verify(api.service, slug).differences == []


def test_position_favours_no_arm(shared_api):
    slug = shared_api.create("abc", control_arm_id="a", control_share=0.8)
    first = Counter(ids(slate(shared_api, slug, 3))[0] for _ in range(150))
    assert min(first[arm] for arm in "abc") > 30


def test_a_slate_is_as_long_as_the_allowed_arms(shared_api):
    slug = shared_api.create("abc")
    assert sorted(ids(slate(shared_api, slug, 10))) == ["a", "b", "c"]
    assert ids(slate(shared_api, slug, 10, exclude_arm_ids=["a", "c", "unknown"])) == ["b"]
    assert slate(shared_api, slug, exclude_arm_ids=list("abc")) == []
    before = shared_api.experiment(slug)["counts"]
    body = {"exclude_arm_ids": list("abc")}
    refusal = shared_api.post(f"/experiments/{slug}/suggestions", json=body)
    assert (refusal.status_code, shared_api.experiment(slug)["counts"]) == (409, before)


def test_a_user_keeps_their_slate_and_is_rewarded_by_arm(api):
    slug = api.create("abcdef")
    row = slate(api, slug, user_id="ann")
    assert slate(api, slug, user_id="ann") == row
    assert api.suggest(slug, user_id="ann") == row[0]
    assert slate(api, slug, 5, user_id="ann")[:4] == row
    without = slate(api, slug, user_id="ann", exclude_arm_ids=ids(row)[1:2])
    assert [without[0], *without[2:]] == [row[0], *row[2:]]
    assert not without[1]["counted"]
    assert without[1]["arm"]["id"] not in ids(row)

    own = next(one for one in row if one["counted"])
    reward = {"experiment": slug, "user_id": "ann", "value": 5}
    assert "which of its arms" in api.post("/rewards", json=reward).text
    assert api.ok("POST", "/rewards", reward | {"arm_id": ids(without)[1]})["status"] == "ignored"
    assert api.ok("POST", "/rewards", reward | {"arm_id": own["arm"]["id"]})["status"] == "accepted"
    assert api.reward(own, 5)["status"] == "duplicate"
    again = {"suggestion_id": own["id"], "value": 5, "suggest_next": True}
    assert api.post("/rewards", json=again).status_code == 422
    api.ok("DELETE", f"/experiments/{slug}")


@pytest.mark.parametrize(("route", "body"), [("slates", {"count": 3}), ("suggestions", {})])
def test_a_retry_takes_no_more_slots(shared_api, route, body):
    api, body = shared_api, body | {"exclude_arm_ids": ["a", "b"]}
    slug = api.create("abcd")
    for key in "1234567":
        request = ("POST", f"/experiments/{slug}/{route}", body)
        first = api.ok(*request, headers={"Idempotency-Key": key})
        arms = api.arms(slug)
        assert api.ok(*request, headers={"Idempotency-Key": key}) == first
        assert api.arms(slug) == arms


def test_a_user_whose_slot_was_dropped_stays_uncounted(api):
    slug, users = api.create("ab"), [f"u{n}" for n in range(20)]
    ask = {"user_ids": users, "exclude_arm_ids": ["a"]}
    first = api.act(slug, "suggestions/batch", **ask)["suggestions"]
    assert set(ids(first)) == {"b"}
    assert api.act(slug, "suggestions/batch", user_ids=users)["suggestions"] == first
    user = next(user for user, one in zip(users, first, strict=True) if not one["counted"])
    reward = {"experiment": slug, "user_id": user, "value": 5}
    assert api.ok("POST", "/rewards", reward)["status"] == "ignored"
    arms = api.arms(slug)
    assert (arms["a"]["served"], arms["a"]["excluded"] + arms["b"]["served"]) == (0, 20)


def test_the_budget_counts_only_what_was_served(shared_api):
    slug = shared_api.create("ab", max_suggestions=9)
    rows = [slate(shared_api, slug) for _ in range(8)]
    assert sum(one["counted"] for row in rows for one in row) == 9


def test_an_arm_that_is_hidden_from_many_is_not_made_a_loser(api):
    slug, rng = api.create("ab", CLICK, model="direct"), random.Random(0)

    def click(arm):
        return 1 if rng.random() < {"a": 0.75, "b": 0.5}[arm] else None

    while (experiment := api.experiment(slug))["status"] != "closed":
        hidden = api.act(slug, "suggestions/batch", count=30, exclude_arm_ids=["a"])
        api.reward_many(hidden["suggestions"] + api.suggest_many(slug, 30), click)
        api.step(61)
    assert experiment["winner"] == "a"
    assert "a is hidden from" in api.warnings(slug)["uneven_exclusions"]
    assert "who could be shown it" in experiment["result"]["summary"]
    assert ids([api.suggest(slug, exclude_arm_ids=["a"])]) == ["b"]
    assert verify(api.service, slug).differences == []


def test_dropped_slots_are_not_silent_visitors(shared_api):
    api = shared_api
    slug = api.create("ab", CLICK, metrics=[{"key": "kept", "type": "binary"}])
    shown = [one for _ in range(15) for one in slate(api, slug) if one["counted"]]
    api.reward_many(shown, lambda _: 1)
    for one in shown:
        api.reward(one, 1, metric="kept")
    api.step()
    for arm in api.items(slug, "arms"):
        assert (arm["metrics"]["kept"]["mean"], arm["observed_mean"]) == (1, 1)
    assert verify(api.service, slug).differences == []


@pytest.mark.parametrize("other", [1, 2])
def test_rows_of_different_lengths_put_the_result_in_doubt(shared_api, other):
    slug = shared_api.create("abcdef")
    slate(shared_api, slug), slate(shared_api, slug)
    assert shared_api.warnings(slug) == {}
    shared_api.suggest(slug) if other == 1 else slate(shared_api, slug, other)
    assert "mixed_slates" in shared_api.warnings(slug)
    shared_api.step(after=3601)
    assert "different lengths" in shared_api.play(slug, VALUE_OF, most=1000)["result"]["summary"]


def test_the_refund_of_an_order_with_two_arms_names_its_arm(api):
    money = {"type": "bounded", "min": 0, "max": 99, "missing": "zero", "combine": "sum"}
    slug = api.create("abcdef", money)
    first, second = [one for one in slate(api, slug, user_id="u") if one["counted"]][:2]
    for one in (first, second):
        api.reward(one, 40, event_id="paid", order_id="17")
    refund = {"experiment": slug, "order_id": "17", "event_id": "back", "value": -10}
    assert api.post("/rewards", json=refund).status_code == 422
    api.ok("POST", "/rewards", refund | {"arm_id": first["arm"]["id"]})
    typo = {"experiment": slug, "user_id": "u", "arm_id": "sku-1", "value": 5, "event_id": "x"}
    assert api.post("/rewards", json=typo).status_code == 422
    api.step(after=3601)
    totals = {row["suggestion_id"]: float(row["value"]) for row in api.export(slug)}
    assert (totals[first["id"]], totals[second["id"]]) == (30, 40)


def test_a_payload_that_changed_after_the_close_is_a_caveat_once_it_is_reopened(api):
    slug = api.create("ab")
    assert api.play(slug, VALUE_OF)["winner"] == "b"
    arms = [{"id": "a", "payload": "new"}, {"id": "b"}, {"id": "c"}]
    api.ok("PUT", f"/experiments/{slug}/arms", {"arms": arms, "reopen": True})
    assert "a payload was changed" in api.play(slug, VALUE_OF)["result"]["summary"]


def test_the_report_counts_a_slate_as_one_visitor(shared_api):
    slug = shared_api.create("abcdef", segments={"key": "device", "values": ["phone", "desktop"]})
    for device in ("phone", "phone", "desktop"):
        shared_api.act(slug, "slates", count=4, context={"device": device})
    report = shared_api.ok("GET", f"/experiments/{slug}/report")
    assert [part["visitors"] for part in (report, *report["segments"])] == [3, 2, 1]
