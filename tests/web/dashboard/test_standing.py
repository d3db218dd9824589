"""What the list and the results page say of an experiment that has no winner yet."""

import re

import pytest

from backend.results.claim import HELD
from backend.results.numbers import chance, rounded_up
from backend.results.overview import get_overview
from backend.results.overview.leaderboard import LeaderboardQuery

RESULTS = "/experiments/test"
CLICKS = {"type": "binary"}
CLEAR = {"a": 1, "b": 9, "c": 2}.get
SIZED = [{"id": size, "features": {"size": size}} for size in range(4)]


def test_no_arm_is_ahead_before_a_reward(site, admin):
    site.create(SIZED, CLICKS)
    for seconds in (0, 3601):
        site.suggest_many("test", 60)
        site.step(after=seconds)
        pages = [admin.open(path) for path in ("/", RESULTS, f"{RESULTS}/stop")]
        assert "Too early to tell." in pages[1].part("verdict")
        for page in pages:
            assert not re.search(r"\b(leads|leading|Leader|Recommended|rival)\b", page.text)


def test_figures_count_pending_zeros_and_are_marked_provisional(site, admin):
    site.create(SIZED, CLICKS)
    shown = site.suggest_many("test", 800)
    site.reward_many(shown[::10], lambda arm: 1)
    site.step()
    arms, page = site.arms("test"), admin.open(RESULTS)
    for arm in arms.values():
        assert arm["observed_mean"] < 0.3
        row = rf"{chance(arm['chance_best'])} [^a-z]*?{arm['served']} rate ([\d.]+)% so far"
        observed = re.search(row, page.part("leaderboard"))[1]
        assert float(observed) == pytest.approx(100 * arm["observed_mean"], abs=0.06)
    fitted = get_overview(site.service, "test", LeaderboardQuery()).features.fitted
    assert {one.name: one.observed for one in fitted} == pytest.approx(
        {name: arm["observed_mean"] for name, arm in arms.items()}
    )
    panels = ("verdict", "leaderboard", "worth", "fit")
    assert all("Provisional" in page.part(panel) for panel in panels)
    assert "Provisional" in admin.open("/").text
    assert "leave out 720 pending suggestions" in admin.open(f"{RESULTS}/model").text
    site.step(after=3601)
    assert "so far" not in admin.open(RESULTS).part("leaderboard").lower()


def test_at_its_budget_it_waits_for_its_last_rewards(site, admin):
    site.create(max_suggestions=20, control_arm_id="c")
    site.reward_many(site.suggest_many("test", 20)[:15], CLEAR)
    site.step()
    until = site.experiment("test")["ending"]["until"][:19]
    for path in ("/", RESULTS):
        page = admin.open(path)
        assert "Waiting for its last rewards" in page.text
        assert f'until <time datetime="{until}' in page.html
        assert "Running</span>" not in page.html
    assert "New visitors see c" in page.part("verdict")
    assert "Traffic now" not in page.text


def test_a_held_close_and_the_settings_are_explained(site, admin):
    site.create(min_duration_seconds=7 * 86_400, control_arm_id="a", control_share=0.125)
    assert site.play("test", CLEAR, most=300)["held_by"] == "min_duration"
    page = admin.open(RESULTS)
    assert HELD["min_duration"] in page.part("verdict")
    assert "Winner" not in page.text
    for setting in ("Prove a winner", "duration 7 days", "At least 12.5%", "show The control"):
        assert setting in page.part("settings")


def test_the_forecast_says_what_the_budget_can_do(site, admin):
    site.create(max_suggestions=600)
    forecast = site.play("test", lambda arm: 5, most=100)["forecast"]
    panel = admin.open(RESULTS).part("forecast")
    assert f"By the budget {chance(forecast['chance_of_closing'])}" in panel
    assert f"tied arms {rounded_up(forecast['resolvable_epsilon']):g}" in panel


def test_the_timeline_is_in_plain_words_and_repeats_only_the_claim_that_stands(site, admin):
    site.create([{"id": "a", "name": "Ash"}, "b", "c"], max_suggestions=9)
    site.play_batch("test", CLEAR, 9)
    site.act("test", "reopen", max_suggestions=None, ends_at="2900-01-01T00:00:00Z")
    change = {"serve_after": "recommendation", "default_arm_id": "a", "max_suggestions": 5000}
    site.ok("PATCH", RESULTS, change | {"arms": [{"id": "c", "name": "Cedar"}]})
    site.play("test", CLEAR)
    assert "Closed. b is the best" in admin.open(RESULTS).part("timeline")
    site.act("test", "withdrawals", arm_id="b")
    timeline = admin.open(RESULTS).part("timeline")
    for words in (
        "it reached its budget of suggestions (since reopened)",
        "Reopened. Removed the budget of 9 suggestions. Set the deadline to 1 Jan 2900, 00:00 UTC",
        "Set the budget to 5,000 suggestions",
        "from the control to the recommendation",
        "uncounted visitors see from b to Ash",
        "Renamed the arm “c” to “Cedar”",
        "one arm was left (since revised)",
        "Result revised. Closed with no winner: a withdrawal ended it.",
    ):
        assert words in timeline
    assert not re.search(r'is the best|[_"{]', timeline)


def test_arms_that_share_a_name_show_their_ids(api, person_at):
    arms = [{"id": f"t{n}", "name": "Tee", "features": {"n": n}} for n in range(3)]
    api.create([*arms, {"id": "x", "name": "Cap", "features": {"n": 3}}], control_arm_id="t0")
    admin = person_at(api)
    api.play_batch("test", {"t0": 4, "t1": 6, "t2": 4, "x": 4}.get, 24)
    api.act("test", "withdrawals", arm_id="t2")
    api.step()
    for end in ("", "/stop", "/withdraw?arm=t1", "/edit", "/edit/arm?arm=t1"):
        page = admin.open(RESULTS + end)
        assert "Tee (t1)" in page.html
        assert not re.search(r"Tee\b(?! \(?t\d)", page.text)
        assert "Cap (x)" not in page.html
    assert re.search(r"Tee \(t\d\) is recommended", admin.open("/").text)
    assert re.search(r"Tee \(t\d\) is recommended", api.act("test", "stop")["result"]["summary"])


def test_search_ignores_case_and_accents(api, person_at):
    names = ["Été", "MÜNCHEN", "Straße", "Łódź", "ΆΛΦΑ", "がき", "100%"]
    api.create([{"id": f"arm{n}", "name": name} for n, name in enumerate(names)])
    for name in names:
        api.create(name=name, slug=f"n{names.index(name)}")
    admin = person_at(api)

    def listed(search, **more):
        return api.ok("GET", "/experiments", params={"search": search} | more)

    for n, search in enumerate(["E\u0301TE", "mün", "STRASSE", "lodz", "αλφ", "が", "%"]):
        assert [one["name"] for one in listed(search)["items"]] == [names[n]]
        board = admin.open(RESULTS, params={"search": search}).part("leaderboard")
        assert [name for name in names if name in board] == [names[n]]
        assert admin.get(f"{RESULTS}/choices", params={"search": search}).json() == [f"arm{n}"]
    assert listed("か")["items"] == []
    first = listed("É", limit=3)
    rest = listed("É", limit=3, cursor=first["next_cursor"])
    found = [one["name"] for one in first["items"] + rest["items"]]
    assert (found, rest["next_cursor"]) == (["Straße", "MÜNCHEN", "Été", "Test"], None)


def test_sentences_are_apart(site, admin):
    site.create([{"id": n, "features": {"colour": f"c{n % 13}", "n": n}} for n in range(30)])
    site.play_batch("test", lambda arm: int(arm) / 3, 90)
    site.suggest_many("test", 5)
    page = admin.open(RESULTS)
    assert "These are the clearest" in page.part("worth")
    assert not re.search(r"[a-z]\.[A-Z“]", page.text)
    assert "</span><time" not in page.html
