import html
import re
from typing import get_args

import numpy as np
import pytest
from sqlalchemy import event

from backend.results.claim import WHY_UNCERTIFIED
from backend.results.overview import get_overview
from backend.results.overview.leaderboard import LeaderboardQuery
from backend.schemas.terms import ClosedReason
from tests.support.api import RATING

RESULTS = "/experiments/test"
SIZED = [{"id": f"size-{size}", "features": {"size": size}} for size in range(6)]
WIN = re.compile(r"Winner|\bwon\b|is the best")


def ratings(means, spread=1.0):
    rng = np.random.default_rng(0)
    return lambda arm: float(np.clip(rng.normal(means[arm], spread), 0, 10))


def clear():
    return ratings({"a": 3, "b": 8, "c": 5})


def by_size():
    return ratings({arm["id"]: 2 + arm["features"]["size"] for arm in SIZED})


def play_until_one_leads(api, value_of):
    while not api.experiment("test")["leader"]:
        api.play_batch("test", value_of, 3)


def overview_of(api):
    return get_overview(api.service, "test", LeaderboardQuery())


def test_a_leader_is_not_called_a_winner(site, admin):
    site.create()
    assert "Ready for the first visitor" in admin.open(RESULTS).text
    play_until_one_leads(site, {"a": 5, "b": 5.5, "c": 5}.get)
    page = admin.open(RESULTS)
    summary = site.experiment("test")["recommendation"]["summary"]
    assert summary.startswith("b is recommended but not proven")
    assert page.part("verdict").startswith("No winner yet")
    assert summary in page.part("verdict")
    assert summary in admin.open("/").text
    assert not WIN.search(page.html + admin.open("/").html)


def test_a_direct_winner_states_its_confidence_and_no_condition(api, person_at):
    api.create(delta=0.01, control_arm_id="a")
    api.play("test", clear())
    page = person_at(api).open(RESULTS)
    assert "b is the best, with 99% confidence." in page.part("verdict")
    assert "linear" not in page.part("verdict")
    arm = api.arms("test")["b"]
    assert f"{arm['estimate']:.2f} {arm['interval']['low']:.2f} to" in page.part("leaderboard")
    assert f"{arm['lift']['estimate']:+.2f}" in page.part("leaderboard")


def test_a_linear_winner_names_its_condition_wherever_it_is_shown(site, admin):
    site.create(SIZED, model="linear")
    condition = site.play("test", by_size())["condition"]
    page = admin.open(RESULTS)
    summary = "size-5 is the best, with 95% confidence, if rewards are linear in the features."
    assert f"{summary} {condition}" in page.part("verdict")
    assert "Winner, if linear" in page.part("leaderboard")
    assert "if rewards are linear in the features" in admin.open("/").text
    assert "Winner, if linear" in admin.open(f"{RESULTS}/connect").text


def test_a_tolerance_is_named(site, admin):
    site.create(epsilon=1.5)
    site.play("test", ratings({"a": 5, "b": 5, "c": 5}))
    assert "is within 1.5 of the best, with 95% confidence" in admin.open(RESULTS).part("verdict")
    assert "is within 1.5 of the best" in admin.open("/").text


def test_a_winner_on_capped_revenue_names_the_cap(site, admin):
    site.create(reward={"type": "bounded", "min": 0, "max": 50, "clip": True, "missing": "zero"})
    assert site.play("test", {"a": 5, "b": 45, "c": 10}.get)["winner"] == "b"
    assert "Any reward above 50 counted as 50." in admin.open(RESULTS).part("verdict")


def test_a_withdrawal_lowers_the_confidence_and_narrows_the_claim(site, admin):
    site.create()
    play_until_one_leads(site, clear())
    assert "fall to 90%" in admin.open(f"{RESULTS}/withdraw?arm=b").text
    admin.submit(f"{RESULTS}/withdraw?arm=b")
    assert site.play("test", clear())["error_bound"] == 0.1
    page = admin.open(RESULTS)
    assert "c is the best of the arms not withdrawn, with 90% confidence" in page.part("verdict")
    assert "Withdrew b" in page.part("timeline")
    assert "the arms not withdrawn, with 90% confidence" in admin.open("/").text


@pytest.mark.parametrize("reason", ["stopped", "budget", "deadline", "withdrawn"])
def test_an_uncertified_close_never_looks_like_a_win(site, admin, reason):
    limits = {"budget": {"max_suggestions": 9}, "deadline": {"ends_at": "2900-01-01T00:00:00Z"}}
    site.create(**limits.get(reason, {}))
    site.play_batch("test", clear(), 9)
    if reason == "stopped":
        admin.submit(f"{RESULTS}/stop", serve_arm_id="c")
    elif reason == "deadline":
        site.ok("PATCH", RESULTS, {"ends_at": "2000-01-01T00:00:00Z"})
    elif reason == "withdrawn":
        site.act("test", "withdrawals", arm_id=site.play("test", clear())["winner"])
    site.step()
    experiment, page = site.experiment("test"), admin.open(RESULTS)
    assert experiment["closed_reason"] == reason
    summary = experiment["result"]["summary"]
    assert summary.startswith(f"Closed with no winner: {WHY_UNCERTIFIED[reason]}")
    assert ("is recommended but not proven" in summary) == (reason != "withdrawn")
    assert page.part("verdict").count(summary) == admin.open("/").text.count(summary) == 1
    assert f"Visitors see {experiment['default_arm_id']}." in page.part("verdict")
    assert "confidence" not in page.part("verdict").replace(summary, "")
    assert not WIN.search(page.html + admin.open("/").html)


def test_every_reason_to_close_has_its_words():
    certified = {"single_survivor", "within_epsilon", "identical_features"}
    assert set(get_args(ClosedReason)) - certified <= WHY_UNCERTIFIED.keys()


def test_a_result_whose_assumption_failed_is_not_shown_as_a_win(site, admin):
    site.create(reward={"type": "gaussian", "sigma": 0.1})
    assert site.play("test", clear(), batch=200)["certified"]
    assert "noise_above_sigma" in site.warnings("test")
    page = admin.open(RESULTS)
    experiment = site.experiment("test")
    assert "the result is in doubt" in (summary := experiment["result"]["summary"])
    assert f"{summary} {experiment['condition']}" in page.part("verdict")
    assert not WIN.search(page.html + admin.open("/").html)


def test_it_says_what_it_waits_for(site, admin):
    site.create()
    site.suggest_many("test", 200)
    pending = site.experiment("test")["waiting_on"]["pending"]
    page = admin.open(RESULTS)
    assert f"Rewards for {pending} suggestions of phase 1" in page.part("forecast")
    assert "Pending Still within their window 200" in page.part("rewards")
    site.step(after=3601)
    page = admin.open(RESULTS)
    assert "left out 200" in page.part("rewards")
    assert "no reward has been counted" in page.part("warnings")


def test_pause_resume_and_delete(site, admin):
    site.create(control_arm_id="c")
    assert "While it is paused, visitors see c" in admin.submit(f"{RESULTS}/pause").text
    assert site.experiment("test")["status"] == "paused"
    admin.submit(f"{RESULTS}/resume")
    for question in ("stop", "delete", "withdraw?arm=a"):
        assert "Cancel" in admin.open(f"{RESULTS}/{question}").text
    assert site.experiment("test")["status"] == "running"
    site.act("test", "stop")
    assert "closed" in admin.submit(f"{RESULTS}/pause", 409).text
    admin.submit(f"{RESULTS}/delete")
    assert site.get(RESULTS).status_code == 404


def test_users_text_stays_text(site, admin):
    odd = "<script>\"'{{7*7}}&"
    arms = [
        {"id": f"{odd}{n}", "name": f"{odd}{n}", "features": {odd: f"{odd}{n % 3}", "n": n}}
        for n in range(9)
    ]
    site.create(arms, name=odd, slug="test", control_arm_id=f"{odd}0")
    site.play_batch("test", lambda arm: int(arm[-1]), 60)
    withdrawal = re.search(r'href="([^"]*withdraw[^"]*)"', admin.open(RESULTS).html)[1]
    withdrawal = html.unescape(withdrawal)
    pages = [admin.open(withdrawal), admin.submit(withdrawal), admin.open("/integrations")]
    pages += [admin.open(RESULTS + end) for end in ("/model", "/connect", "/stop", "/delete")]
    pages += [admin.open(f"{RESULTS}/edit{end}", params={"arm": f"{odd}1"}) for end in ("", "/arm")]
    pages += [admin.open(path, params={"search": odd}) for path in ("/", RESULTS)]
    for page in pages:
        assert odd in page.text
        assert "<script>" not in page.html


def test_the_list_is_searched_and_filtered(api, person_at):
    admin = person_at(api)
    api.create(name="Red 100%")
    api.act(api.create(name="Blue"), "pause")
    for query, shown, hidden in (("search=%25", "Red", "Blue"), ("status=paused", "Blue", "Red")):
        text = admin.open(f"/?{query}").text
        assert shown in text
        assert hidden not in text
    assert "No experiment matches" in admin.open("/?search=green").text


def test_the_leaderboard_is_ranked_paged_and_searched(api, person_at):
    api.create([f"arm{n:02}" for n in range(25)])
    api.play_batch("test", lambda arm: int(arm[3:]) / 2.5, 25)
    admin = person_at(api)

    def listed(query):
        return re.findall(r"(\d+) arm(\d\d)", admin.open(f"{RESULTS}?{query}").part("leaderboard"))

    assert listed("")[:2] == [("1", "24"), ("2", "23")]
    assert listed("page=99") == [(str(25 - n), f"{n:02}") for n in range(4, -1, -1)]
    assert listed("search=ARM07") == [("18", "07")]


def test_features_are_worth_what_made_the_rewards(api):
    worth = {"red": 1.0, "green": 0.0, "blue": -1.0}
    arms = [
        {
            "id": f"{colour} {price} {sale}",
            "features": {"colour": colour, "price": price, "sale": sale},
        }
        for colour in worth
        for price in (10, 20)
        for sale in (False, True)
    ]

    def rating(arm):
        colour, price, sale = arm.split()
        return 6 + worth[colour] - 0.1 * int(price) + 0.75 * (sale == "True")

    api.create(arms)
    api.play_batch("test", rating, 100)
    effects = {one.column.label: one.size for one in overview_of(api).features.effects}
    expected = {f"colour={colour}": size for colour, size in worth.items()}
    assert effects == pytest.approx(expected | {"price": -1, "sale=true": 0.75}, abs=1e-9)


def test_features_that_do_nothing_are_not_drawn_as_real(site, admin):
    rng = np.random.default_rng(0)
    site.create([{"id": n, "features": [*rng.normal(size=80), 1]} for n in range(300)])
    site.play_batch("test", lambda arm: rng.uniform(0, 10), 900)
    effects = overview_of(site).features.effects
    assert len(effects) == 80
    assert all(abs(effect.size) < effect.margin for effect in effects)
    assert admin.open(RESULTS).html.count(" unclear") == 10


def test_features_that_cannot_be_told_apart_get_no_worth(site, admin):
    site.create([{"id": str(n), "features": {"cm": n, "mm": 10 * n}} for n in range(5)])
    site.play_batch("test", int, 30)
    assert "cannot tell one feature from another" in admin.open(RESULTS).part("worth")


@pytest.mark.parametrize(("arms", "can_be_checked"), [(2, False), (6, True)])
def test_a_fit_that_cannot_fail_is_not_offered_as_a_check(site, admin, arms, can_be_checked):
    site.create(SIZED[:arms])
    site.play_batch("test", by_size(), 30)
    page = admin.open(RESULTS)
    assert ("Yes, if arms sit near" in page.part("fit")) == can_be_checked
    assert ("95% ranges" in page.part("worth")) == can_be_checked


def test_the_traffic_chart_adds_up_and_explains_losing_arms(site, admin):
    site.create(algorithm="even")
    experiment = site.play("test", ratings({"a": 0, "b": 8, "c": 8}), most=200)
    traffic, arms = overview_of(site).traffic, site.arms("test")
    assert traffic.edges[-1] == experiment["counts"]["issued"]
    assert np.sum([stream.shares for stream in traffic.streams], axis=0) == pytest.approx(1)
    for stream in traffic.streams:
        assert stream.served_share == arms[stream.name]["served_share"]
        assert np.mean(stream.shares) == pytest.approx(1 / 3, abs=0.1)
    assert "Why 1 discarded arm still gets 33% of traffic" in admin.open(RESULTS).part("traffic")


def test_no_page_reads_the_suggestions(site, admin):
    site.create(SIZED)
    site.play_batch("test", by_size(), 50)
    statements = []
    engine = site.service.database.engine
    event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    for path in ("/", RESULTS, f"{RESULTS}/model", f"{RESULTS}/connect"):
        admin.open(path)
    assert any("FROM phases" in statement for statement in statements)
    assert not any(re.search(r"\b(suggestions|tallies)\b", statement) for statement in statements)


def test_watchers_share_a_rendering_until_it_is_due(site, admin, person_at):
    site.create()
    other, live = person_at(site), {"X-Live": "1"}
    first = admin.open(RESULTS, headers=live)
    site.suggest_many("test", 7)
    assert other.open(RESULTS, headers=live).html == first.html
    assert "csrf_token" in admin.open(RESULTS).html
    assert "csrf_token" not in first.html
    site.now += float(first.response.headers["X-Live"])
    assert "For 7 suggestions" in other.open(RESULTS, headers=live).text


@pytest.mark.parametrize(
    ("reward", "value_of", "settings"),
    [
        ({"type": "binary"}, lambda size: 0, {}),
        ({"type": "gaussian", "sigma": 1}, lambda size: 1e9 + size / 10, {}),
        ({"type": "gaussian", "sigma": 1e-20}, lambda size: size * 1e-21, {"delta": 1e-12}),
        (RATING | {"min": -1e40, "max": 1e40}, lambda size: size * 1e39, {}),
        (RATING, lambda size: size, {"algorithm": "xy-adaptive-2014"}),
        (RATING, lambda size: size, {"algorithm": "g-optimal"}),
    ],
)
def test_odd_experiments_are_drawn(site, admin, reward, value_of, settings):
    site.create(SIZED, reward, control_arm_id="size-0", **settings)
    for visitors in (1, 80):
        site.play_batch("test", lambda arm: value_of(int(arm[-1])), visitors)
        for path in ("/", RESULTS, f"{RESULTS}/model", f"{RESULTS}/connect"):
            assert not re.search(r"\b(nan|inf)\b|\b100% conf", admin.open(path).html)
    assert admin.get(f"{RESULTS}/state.json").json() == site.ok("GET", f"{RESULTS}/state")
