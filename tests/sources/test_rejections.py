"""A refused webhook reward casts doubt until it is accepted, whatever becomes of its source."""

import pytest

from tests.support.senders import Sender

ORDERS = {"type": "bounded", "min": 0, "max": 20, "missing": "zero", "window_seconds": 60}
VALUE_OF = {"a": 20, "b": 0, "c": 0}.get


@pytest.fixture
def shop(api):
    slug = api.create(reward=ORDERS)
    return slug, Sender(api, slug, "standard")


def caveats(api, slug):
    return [one["code"] for one in api.experiment(slug)["result"]["caveats"]]


@pytest.mark.parametrize("value", [21, "much", [1], 1e60])
@pytest.mark.parametrize("by", ["suggestion_id", "user_id"])
def test_a_refusal_warns_at_once_and_a_correction_leaves_no_doubt(api, shop, by, value):
    slug, sender = shop
    address = {by: {"suggestion_id": api.suggest(slug, user_id="u")["id"], "user_id": "u"}[by]}
    assert sender.send(address | {"value": value})["status"] == "rejected"
    assert "rewards_rejected" in api.warnings(slug)
    api.step()
    assert api.items(slug, "events")[-1]["data"]["code"] == "rewards_rejected"

    assert sender.send(address | {"value": 5})["status"] == "accepted"
    assert api.warnings(slug) == {}
    assert api.play(slug, VALUE_OF)["certified"]
    assert caveats(api, slug) == []


def test_the_doubt_outlives_the_source_and_a_late_correction(api, shop):
    slug, sender = shop
    suggestion = api.suggest(slug)
    sender.send({"suggestion_id": suggestion["id"], "value": 21})
    api.step(after=61)
    assert api.reward(suggestion, 20)["status"] == "late"
    api.play(slug, VALUE_OF)
    api.ok("DELETE", f"/experiments/{slug}/sources/{api.items(slug, 'sources')[0]['id']}")
    api.step()
    assert "between 0 and 20" in api.warnings(slug)["rewards_rejected"]
    assert caveats(api, slug) == ["rewards_rejected"]


def test_the_doubt_goes_with_the_last_correction_even_after_the_close(api, shop):
    slug, sender = shop
    *early, first, second = api.suggest_many(slug, 500)
    for suggestion in (first, first, second):
        sender.send({"suggestion_id": suggestion["id"], "value": 21})
    api.reward_many(early, VALUE_OF)
    api.step()
    api.reward(first, 20)
    assert caveats(api, slug) == ["rewards_rejected"]
    api.reward(second, 20)
    assert api.items(slug, "events")[-1]["data"]["result"] == api.experiment(slug)["result"]
    assert (caveats(api, slug), api.warnings(slug)) == ([], {})


def test_a_refusal_that_names_no_suggestion_warns_too(api):
    slug = api.create(reward=ORDERS, sticky=False)
    assert Sender(api, slug, "standard").send({"user_id": "u", "value": 1})["status"] == "rejected"
    assert "sticky" in api.warnings(slug)["rewards_rejected"]


def test_a_refusal_of_what_could_not_have_counted_casts_no_doubt(api, shop):
    slug, sender = shop
    api.reward(suggestion := api.suggest(slug), 5)
    for suggestion_id in (suggestion["id"], "cart_17"):
        assert sender.send({"suggestion_id": suggestion_id, "value": "x"})["status"] == "rejected"
    assert api.warnings(slug) == {}


@pytest.mark.parametrize(
    "mapping", [{"value": "multiply(value, `0.01`)"}, {"when": "starts_with(kind, 'order')"}]
)
def test_an_event_that_the_mapping_cannot_read_casts_doubt(api, mapping):
    slug = api.create(reward=ORDERS)
    sender = Sender(api, slug, "standard", mapping=mapping)
    event = {"suggestion_id": api.suggest(slug)["id"], "value": "1995"}
    assert sender.send(event)["status"] == "rejected"
    assert "rewards_rejected" in api.warnings(slug)


def test_a_refusal_after_a_win_casts_no_doubt(api, shop):
    slug, sender = shop
    *early, pending = api.suggest_many(slug, 500)
    api.reward_many(early, VALUE_OF)
    api.step()
    assert sender.send({"suggestion_id": pending["id"], "value": 21})["status"] == "rejected"
    assert (caveats(api, slug), api.warnings(slug)) == ([], {})
