"""Who enters an experiment, and who is one person."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from backend.learning.verification import verify
from backend.storage.aliases import MAX_IDS
from backend.traffic.crawlers import is_crawler
from tests.support.api import LocalApi
from tests.support.senders import REVENUE, Sender, segment_track

DEVICES = {"key": "device", "values": ["phone", "desktop"]}
PHONE, DESKTOP = {"device": "phone"}, {"device": "desktop"}
USERS = [f"user-{number}" for number in range(1000)]
BROWSERS = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (Linux; Android 12; CUBOT KingKong 7) AppleWebKit/537.36 "
    "(KHTML, like Gecko) Chrome/126.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:128.0) Gecko/20100101 Firefox/128.0",
)


def alias(api, user_id, other):
    return api.ok("POST", "/aliases", {"user_id": user_id, "alias": other})["user_ids"]


def issued(api, slug):
    return api.experiment(slug)["counts"]["issued"]


def counted(api, slug, users=USERS):
    shown = api.act(slug, "suggestions/batch", user_ids=users)["suggestions"]
    return {user: one["id"] for user, one in zip(users, shown, strict=True) if one["counted"]}


def set_share(api, slug, share):
    api.ok("PATCH", f"/experiments/{slug}", {"traffic_share": share})


def test_raising_the_share_keeps_those_in_and_lowering_it_takes_no_arm_away(api):
    slug = api.create(traffic_share=0.2, control_arm_id="c")
    first = counted(api, slug)
    assert 120 < len(first) < 280
    assert counted(api, slug) == first
    outsider = next(user for user in USERS if user not in first)
    assert api.suggest(slug, user_id=outsider)["arm"]["id"] == "c"
    row = api.act(slug, "slates", user_id=outsider, count=2)["suggestions"]
    assert (row[0]["arm"]["id"], [one["counted"] for one in row]) == ("c", [False, False])
    by_user = {"experiment": slug, "user_id": outsider, "value": 1}
    assert api.ok("POST", "/rewards", by_user)["status"] == "ignored"
    set_share(api, slug, 0.6)
    second = counted(api, slug)
    assert 500 < len(second) < 700
    assert second.items() >= first.items()
    set_share(api, slug, 0)
    assert counted(api, slug) == second
    assert not api.suggest(slug)["counted"]
    assert verify(api.service, slug).agrees


def test_the_share_holds_for_anonymous_visitors_and_differs_between_experiments(shared_api):
    api = shared_api
    one, other = api.create(traffic_share=0.5), api.create(traffic_share=0.5, sticky=False)
    assert 160 < len(counted(api, one).keys() & counted(api, other).keys()) < 340
    assert counted(api, other).keys() == counted(api, other).keys()
    assert 400 < sum(shown["counted"] for shown in api.suggest_many(one, 1000)) < 600
    set_share(api, one, 0)
    chained = {"suggestion_id": None, "experiment": one, "value": 1, "suggest_next": True}
    assert not api.ok("POST", "/rewards", chained)["next_suggestion"]["counted"]


def test_signing_in_does_not_move_a_visitor_in_or_out_of_the_share(api):
    slug = api.create(traffic_share=0.5)
    before = counted(api, slug, USERS[:30])
    for user in USERS[:30]:
        alias(api, f"member-{user}", user)
    after = counted(api, slug, [f"member-{user}" for user in USERS[:30]])
    assert list(after.values()) == list(before.values())


def test_a_peek_and_a_preview_change_nothing(api):
    slug = api.create("abcde", control_arm_id="b", segments=DEVICES)
    own, before = api.suggest(slug, user_id="known", context=PHONE), api.experiment(slug)
    assert api.suggest(slug, user_id="known", peek=True) == own
    stranger = api.suggest(slug, user_id="new", context=PHONE, peek=True)
    assert (stranger["id"], stranger["arm"]["id"]) == (None, "b")
    assert not api.suggest(slug, user_id="undefined", peek=True)["counted"]
    peeked = api.act(slug, "suggestions/batch", user_ids=["known", "new"], peek=True)
    assert [one["id"] for one in peeked["suggestions"]] == [own["id"], None]
    for asking, first in (({"peek": True}, "b"), ({"force_arm_id": "e"}, "e")):
        row = api.act(slug, "slates", count=3, user_id="new", context=PHONE, **asking)
        arms = [one["arm"]["id"] for one in row["suggestions"] if not one["counted"]]
        assert (arms[0], len(set(arms))) == (first, 3)
    forced = api.suggest(slug, user_id="known", force_arm_id="d")
    assert (forced["id"], forced["arm"]["id"]) == (None, "d")
    assert api.experiment(slug) == before


def test_an_arm_and_its_rewards_follow_a_person_through_signing_in(api):
    slugs = [api.create(), api.create(segments=DEVICES)]
    shown = [api.suggest(slug, user_id="anonymous", context=PHONE) for slug in slugs]
    assert alias(api, "member", "anonymous") == alias(api, "anonymous", "member")
    for slug, own in zip(slugs, shown, strict=True):
        assert api.suggest(slug, user_id="member", context=DESKTOP) == own
        by_user = {"experiment": slug, "user_id": "member", "value": 7}
        assert api.ok("POST", "/rewards", by_user)["status"] == "accepted"
        assert api.reward(own, 7)["status"] == "duplicate"
        assert issued(api, slug) == 1
    later = api.create()
    both = counted(api, later, ["member", "anonymous"])
    assert both["member"] == both["anonymous"]


def test_where_several_ids_have_an_arm_the_earliest_stands(api):
    slug, shown = api.create(), {}
    for user in ("tablet", "phone", "member", "work"):
        shown[user], api.now = api.suggest(slug, user_id=user), api.now + 1
    alias(api, "member", "phone")
    alias(api, "work", "tablet")
    assert api.suggest(slug, user_id="member") == shown["phone"]
    assert alias(api, "member", "work") == sorted(shown)
    assert set(counted(api, slug, list(shown)).values()) == {shown["tablet"]["id"]}
    assert api.reward(shown["member"], 3)["status"] == "accepted"  # its own id still holds


@pytest.mark.parametrize(
    ("combine", "labels"), [("sum", {"event_id": "paid"}), ("first", {"order_id": "1001"})]
)
def test_an_order_that_is_sent_again_after_an_alias_counts_once(api, combine, labels):
    slug = api.create(reward=REVENUE | {"combine": combine})
    for user in ("anonymous", "member"):
        api.suggest(slug, user_id=user)
        api.now += 1
    order = {"experiment": slug, "user_id": "member", "value": 30}
    assert api.ok("POST", "/rewards", order | labels)["status"] == "accepted"
    alias(api, "member", "anonymous")
    assert api.ok("POST", "/rewards", order | labels)["status"] == "duplicate"
    another = order | dict.fromkeys(labels, "another")
    assert api.ok("POST", "/rewards", another)["status"] == "accepted"
    api.step(after=10**6)
    assert [float(row["value"]) for row in api.export(slug)] == [30, 30]


def test_a_reward_is_not_lost_to_an_earlier_suggestion_that_has_lapsed(api):
    slug = api.create(reward=REVENUE | {"window_seconds": 60})
    first = api.suggest(slug, user_id="last-month")
    api.step(after=61)
    api.suggest(slug, user_id="today")
    alias(api, "last-month", "today")
    assert api.suggest(slug, user_id="today") == first
    order = {"experiment": slug, "user_id": "today", "value": 30}
    statuses = [api.ok("POST", "/rewards", order)["status"] for _ in range(2)]
    assert statuses == ["accepted", "duplicate"]
    assert [row["status"] for row in api.export(slug)] == ["expired", "rewarded"]


def test_a_slate_follows_a_person(api):
    slug = api.create("abcdef")
    row = api.act(slug, "slates", count=3, user_id="anonymous")
    api.now += 1
    api.suggest(slug, user_id="member")
    alias(api, "member", "anonymous")
    assert api.act(slug, "slates", count=3, user_id="member") == row


def test_an_alias_that_would_join_strangers_is_refused(shared_api):
    api = shared_api
    refused = api.post("/aliases", json={"user_id": "member", "alias": "undefined"})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "alias")
    for user in USERS[: MAX_IDS - 1]:
        alias(api, user, "kiosk")
    assert api.post("/aliases", json={"user_id": "one-more", "alias": "kiosk"}).status_code == 409
    assert alias(api, "alone", "alone") == ["alone"]


def test_two_processes_join_a_chain_of_ids_at_once(api, database_url):
    with closing(LocalApi(database_url)) as other, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: alias((api, other)[n % 2], USERS[n], USERS[n + 1]), range(40)))
    assert alias(api, USERS[0], USERS[0]) == sorted(USERS[:41])


@pytest.mark.parametrize(
    "event",
    [
        {"type": "identify", "userId": 7, "anonymousId": "visitor", "traits": {"plan": "premium"}},
        {"type": "alias", "userId": "7", "previousId": "visitor"},
    ],
)
def test_segment_joins_ids(api, event):
    slug = api.create(reward=REVENUE)
    sender, own = Sender(api, slug, "segment"), api.suggest(slug, user_id="visitor")
    assert "one person" in sender.send(event | {"messageId": "joined"})["detail"]
    assert api.suggest(slug, user_id="7") == own
    assert sender.send(segment_track(None, userId="7", anonymousId=None))["status"] == "accepted"
    for unusable in ("null", {"id": 1}):
        assert "not joined" in sender.send(event | {"userId": unusable})["detail"]
    assert sender.send(event | {"userId": None})["status"] == "skipped"
    assert api.warnings(slug) == {}


def test_a_crawler_is_served_the_default_arm_uncounted(shared_api):
    api, crawler = shared_api, {"user_agent": "Mozilla/5.0 (compatible; Googlebot/2.1)"}
    slug = api.create(control_arm_id="b")
    shown = api.suggest(slug, user_id="bot", context=crawler)
    assert (shown["counted"], shown["arm"]["id"]) == (False, "b")
    row = api.act(slug, "slates", count=2, context=crawler)["suggestions"]
    assert [one["counted"] for one in row] == [False, False]
    assert issued(api, slug) == 0
    server = api.with_key(api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"])
    server.headers["User-Agent"] = crawler["user_agent"]  # a server's own agent says nothing
    assert server.suggest(slug, context={"user_agent": BROWSERS[0]})["counted"]


def test_the_lists_own_examples_are_crawlers_and_browsers_are_not():
    examples = [agent for listed in CRAWLER_USER_AGENTS_DATA for agent in listed["instances"]]
    assert all(is_crawler({"user_agent": agent}) != ("MetaIAB" in agent) for agent in examples)
    assert not any(is_crawler({"user_agent": agent}, agent) for agent in BROWSERS)
    assert not is_crawler({"user_agent": 7}, "okhttp/4.12.0")
