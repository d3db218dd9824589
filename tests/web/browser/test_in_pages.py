"""The client in Chromium, on pages from another origin than the server's."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.data import REPOSITORY
from tests.support.programs import eventually

ARMS = [{"id": arm, "name": f"Arm {arm}", "payload": {"url": f"/{arm}"}} for arm in "abcd"]
BINARY = {"type": "binary"}
TOTAL = {"type": "bounded", "min": 0, "max": 99, "missing": "zero", "combine": "sum"}
HEADLINE = '<h1 data-linbai="SLUG" data-linbai-text="name">Own</h1>'
BUTTON = '<button data-linbai-reward="SLUG">Buy</button>'
AN_ARM = re.compile("Arm [a-d]")
MANUAL = (REPOSITORY / "docs" / "browser.md").read_text()
AGAINST_FLICKER = re.search("<style>.*?</style>", MANUAL, re.S)[0]


class Trial:
    """An experiment, and pages that use it."""

    def __init__(self, server, shop, page, arms=ARMS, reward=BINARY, **settings):
        self.server, self.shop, self.page = server, shop, page
        self.slug = server.api.create(arms, reward, **{"public": "rewards"} | settings)

    def publish(self, body, path="/", tag="", head="", timeout=90_000):
        script = (
            f'<script type="module" async src="{self.server.url}/linbai.js" {tag} '
            f'data-linbai-key="{self.shop.key}" data-linbai-timeout="{timeout}"></script>'
        )
        return self.shop.publish(head + script, body.replace("SLUG", self.slug), path)

    def open(self, body, path="/", query="", **options):
        self.page.goto(self.publish(body, path, **options) + query)
        self.page.wait_for_function("window.linbai")

    def run(self, code):
        return self.page.evaluate(f"async (slug) => {code}", self.slug)

    def shown(self):
        expect(self.page.locator("h1").first).to_have_text(AN_ARM)
        return self.page.locator("h1").first.inner_text()[-1]

    def sent(self, route):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return [body for name, body in self.page.calls if name == route]

    def count(self, name):
        return self.server.api.experiment(self.slug)["counts"][name]

    def rewarded_arms(self):
        eventually(lambda: self.count("rewarded"))
        rows = self.server.api.export(self.slug)
        return [row["arm_id"] for row in rows if row["status"] == "rewarded"]

    def hold(self, pattern):
        """Requests that match wait in the list that is returned."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    def until(self, condition):
        """Playwright hears of events only while it is being called."""
        return eventually(lambda: self.page.evaluate("1") and condition())


@pytest.fixture
def start(server, shop, page):
    return lambda *arms, **settings: Trial(server, shop, page, *arms, **settings)


def test_attributes_swap_a_headline_and_count_a_click_that_leaves_the_page(start, page):
    trial = start()
    link = '<a href="/elsewhere" data-linbai-reward="SLUG"><b>Go</b></a>'
    trial.open(HEADLINE + link)
    arm = trial.shown()
    page.reload()
    assert trial.shown() == arm
    visitor = trial.run("linbai.anonymousId")
    page.click("b")
    page.wait_for_url("**/elsewhere")
    assert trial.rewarded_arms() == [arm]
    assert [row["user_id"] for row in trial.server.api.export(trial.slug)] == [visitor]


def test_elements_of_one_experiment_share_a_request_whenever_they_come(start, page):
    trial = start(sticky=False)
    trial.open(HEADLINE + HEADLINE + '<div data-linbai="SLUG"></div>')
    arm = trial.shown()
    later = HEADLINE.replace("SLUG", trial.slug)
    trial.run(f"document.body.insertAdjacentHTML('beforeend', '{later}')")
    trial.run("document.querySelector('div').innerHTML = '<h1 data-linbai-text=name></h1>'")
    expect(page.locator("h1")).to_have_text([f"Arm {arm}"] * 4)
    assert trial.run("(await linbai.suggest(slug)).arm.id") == arm
    assert trial.count("issued") == 1
    trial.run("linbai.suggest(slug, {fresh: true})")
    assert trial.count("issued") == 2


def test_a_later_page_rewards_once_however_often_it_is_loaded(start, page):
    trial = start(reward=TOTAL)
    thanks = '<p data-linbai-reward="SLUG" data-linbai-on="view" data-linbai-value="30"></p>'
    trial.open(thanks, "/thanks")
    assert trial.sent("rewards") == []
    trial.open(HEADLINE)
    trial.shown()
    for _ in range(2):
        with page.expect_response("**/rewards?*"):
            trial.open(thanks, "/thanks")
    (row,) = trial.server.api.export(trial.slug)
    assert [event["value"] for event in json.loads(row["events"])] == [30]


def test_a_double_click_is_one_reward_and_a_form_counts_when_it_is_sent(start, page):
    trial = start(reward=TOTAL)
    form = '<form data-linbai-reward="SLUG" data-linbai-value="2" onsubmit="return false"><input>'
    trial.open(HEADLINE + BUTTON + form)
    trial.shown()
    trial.run("[1, 2].forEach(() => document.querySelector('button').click())")
    page.click("input")
    page.keyboard.press("Enter")
    assert [body["value"] for body in trial.sent("rewards")] == [1, 2]


def test_a_page_rewards_what_it_showed_whatever_another_tab_was_shown(start, page):
    trial = start(sticky=False)
    trial.open(HEADLINE + BUTTON)
    trial.shown()
    own, other = trial.run("linbai.suggestionId(slug)"), page.context.new_page()
    other.goto(page.url)
    expect(other.locator("h1")).to_have_text(AN_ARM)
    page.click("button")
    assert [body["suggestion_id"] for body in trial.sent("rewards")] == [own]


def test_an_answer_after_the_timeout_is_neither_shown_nor_rewarded(start, page):
    trial = start()
    held = trial.hold("**/suggestions?*")
    page.clock.install()
    trial.open(HEADLINE + BUTTON)
    assert trial.until(lambda: held)[0].fetch().json()["counted"]
    expect(page.locator("h1")).to_be_hidden()
    page.clock.fast_forward(90_000)
    expect(page.locator("h1")).to_have_attribute("data-linbai-state", "fallback")
    assert page.locator("h1").is_visible()
    assert page.inner_text("h1") == "Own"
    page.click("button")
    assert trial.sent("rewards") == []


def test_content_comes_back_without_the_script_which_then_leaves_it_alone(start, page):
    trial = start()
    held = trial.hold("**/linbai.js")
    record = "<script>first = getComputedStyle(document.querySelector('h1')).visibility</script>"
    page.goto(trial.publish(HEADLINE + record, head=AGAINST_FLICKER), wait_until="domcontentloaded")
    assert page.evaluate("first") == "hidden"
    expect(page.locator("h1")).to_be_visible()
    trial.until(lambda: held)[0].continue_()
    expect(page.locator("h1")).to_have_attribute("data-linbai-state", "fallback")
    assert (page.inner_text("h1"), trial.sent("suggestions")) == ("Own", [])


def test_a_refusal_leaves_the_page_as_it_is_and_says_why(start, page):
    trial = start(public=None)
    with page.expect_console_message(lambda line: "LinBAI: 403" in line.text):
        trial.open(HEADLINE)
    expect(page.locator("h1")).to_have_attribute("data-linbai-state", "fallback")
    assert trial.run("(await linbai.suggest(slug, {fallback: 'b'})).arm.id") == "b"
    made = "new linbai.constructor({url: '/', key: 'lb_site_0'})"
    assert "only a public key" in trial.run(
        f"{{ try {{ {made} }} catch (e) {{ return e.message }} }}"
    )


def test_it_waits_until_an_element_is_seen(start, page):
    trial = start()
    lazy = HEADLINE.replace("<h1", '<h1 data-linbai-when="seen" style="margin-top: 3000px"')
    trial.open(lazy + lazy)
    expect(page.locator("h1").last).to_have_attribute("data-linbai-state", "unseen")
    assert trial.sent("suggestions") == []
    page.locator("h1").first.scroll_into_view_if_needed()
    expect(page.locator("h1")).to_have_text([f"Arm {trial.shown()}"] * 2)
    assert trial.count("issued") == 1


def test_a_prerendered_page_asks_only_once_it_is_opened(start, page):
    """Chromium does not prerender under a debugger, so the page is told that it is prerendered."""
    trial = start(sticky=False)
    page.add_init_script("""unopened = true;
        for (const name of ["hidden", "prerendering"])
          Object.defineProperty(document, name, {get: () => unopened})""")
    trial.open(HEADLINE)
    trial.run("void (window.asked = linbai.suggest(slug))")
    assert trial.sent("suggestions") == []
    page.evaluate("""unopened = false;
        for (const type of ["visibilitychange", "prerenderingchange"])
          document.dispatchEvent(new Event(type))""")
    assert trial.shown() == trial.run("(await asked).arm.id")
    assert trial.count("issued") == 1


def test_before_consent_there_is_no_id_no_storage_and_no_count(start, page):
    trial = start(control_arm_id="c")
    page.add_init_script("""{ const real = localStorage; window.touched = 0;
        Object.defineProperty(window, "localStorage", {get: () => (touched++, real)}) }""")
    trial.open(HEADLINE + BUTTON, tag='data-linbai-consent="false" data-linbai-user-id="ann"')
    assert trial.shown() == "c"
    page.click("button")
    assert trial.run("[touched, linbai.anonymousId, document.cookie]") == [0, None, ""]
    assert trial.sent("suggestions") == [{"context": {}, "peek": True}]
    assert (trial.count("issued"), trial.sent("rewards")) == (0, [])

    trial.run("linbai.consent(true)")
    page.wait_for_function("slug => linbai.suggestionId(slug)", arg=trial.slug)
    (row,) = trial.server.api.export(trial.slug)
    assert (row["user_id"], row["arm_id"]) == ("ann", trial.shown())

    other = page.context.new_page()
    other.goto(trial.publish("", "/privacy"))
    other.wait_for_function("window.linbai")
    other.evaluate("linbai.consent(false)")
    page.wait_for_function("linbai.anonymousId === null")
    assert trial.run("[localStorage.length, await linbai.reward(slug)]") == [
        0,
        {"status": "ignored"},
    ]


@pytest.mark.parametrize(("tag", "issued"), [("", 0), ("data-linbai-count-views", 1)])
def test_blocked_storage_counts_nobody_unless_views_are_counted(start, page, tag, issued):
    trial = start()
    page.add_init_script('Object.defineProperty(window, "localStorage", {get() { throw Error() }})')
    trial.open(HEADLINE, tag=tag)
    trial.shown()
    assert trial.run("(await linbai.reward(slug)).status") == ("accepted" if issued else "ignored")
    assert trial.count("issued") == issued


def test_a_preview_link_shows_its_arm_and_rewards_nothing(start, page):
    trial = start([*ARMS, {"id": "x:y &z", "name": "Odd"}])
    trial.open("")
    assert trial.run("(await linbai.suggest(slug)).counted")
    trial.open(HEADLINE + BUTTON, query=f"?linbai=other:a&linbai={trial.slug}%3Ax%3Ay+%26z")
    expect(page.locator("h1")).to_have_text("Odd")
    page.click("button")
    assert (trial.count("issued"), trial.sent("rewards")) == (1, [])


def test_payloads_stay_text(start, page):
    payload = {"text": "<img src=x onerror=alert(1)>", "bad": " Java\tScript:alert(1)", "ok": "/ok"}
    trial = start([{"id": arm, "payload": payload} for arm in "ab"])
    trial.open("""<div data-linbai="SLUG"><h1 data-linbai-text="payload.text"></h1>
        <p data-linbai-text="payload.none.at.all">Kept</p>
        <a id="bad" href="/own" data-linbai-href="payload.bad"></a>
        <a id="ok" data-linbai-href="payload.ok"></a>
        <img srcset="/own" data-linbai-src="payload.ok" data-linbai-alt="payload.text">
        <script data-linbai-text="payload.text" data-linbai-src="payload.ok"></script></div>""")
    expect(page.locator("h1")).to_have_text(payload["text"])
    assert page.inner_text("p") == "Kept"
    assert [page.get_attribute(link, "href") for link in ("#bad", "#ok")] == ["/own", "/ok"]
    image = [page.get_attribute("img", name) for name in ("src", "srcset", "alt")]
    assert image == ["/ok", None, payload["text"]]
    assert page.eval_on_selector("div script", "one => one.src + one.text") == ""


def test_a_slate_fills_its_places_and_each_has_its_own_reward(start, page):
    trial = start(top=2)
    place = '<li data-linbai-place><h1 data-linbai-text="name" data-linbai-reward></h1></li>'
    trial.open(f'<ul data-linbai="SLUG">{place * 5}</ul>')
    trial.shown()
    assert sorted(page.locator("li:visible").all_inner_texts()) == [arm["name"] for arm in ARMS]
    first, second = [row["arm_id"] for row in trial.server.api.export(trial.slug)][:2]
    page.click(f"[data-linbai-arm={first}] h1")
    assert trial.rewarded_arms() == [first]
    trial.open("", "/later")
    assert trial.run("(await linbai.reward(slug)).status") == "ignored"
    assert trial.run(f"(await linbai.reward(slug, 1, {{armId: '{second}'}})).status") == "accepted"


def test_a_slug_inside_a_place_rewards_that_place(start, page):
    trial = start()
    place = '<li data-linbai-place><h1 data-linbai-text="name" data-linbai-reward="SLUG"></h1></li>'
    trial.open(f'<ul data-linbai="SLUG">{place * 2}</ul>')
    trial.shown()
    arm = trial.server.api.export(trial.slug)[-1]["arm_id"]
    page.click(f"[data-linbai-arm={arm}] h1")
    assert len(trial.sent("rewards")) == 1
    assert trial.rewarded_arms() == [arm]


def test_a_view_with_no_slug_waits_for_the_suggestion_around_it(start):
    trial = start()
    trial.open(HEADLINE.replace("<h1", '<h1 data-linbai-reward data-linbai-on="view"'))
    arm = trial.shown()
    assert trial.rewarded_arms() == [arm]


def test_a_reward_that_cannot_be_sent_goes_from_a_later_page(start, page):
    trial = start()
    trial.open(HEADLINE)
    arm = trial.shown()
    refusal = trial.run("linbai.reward(slug, 7).catch((error) => error.message)")
    assert "must be 0 or 1" in refusal
    limited = {"status": 429, "json": {}, "headers": {"Access-Control-Allow-Origin": "*"}}
    page.route("**/rewards?*", lambda route: route.fulfill(**limited))
    assert trial.run("linbai.reward(slug)") == {"status": "queued"}
    stored = page.context.storage_state()
    with page.context.browser.new_context(storage_state=stored) as tomorrow:
        later = tomorrow.new_page()
        later.goto(trial.publish("", "/later"))
        later.wait_for_function("!Object.keys(localStorage).join().includes('rewards/')")
        assert trial.rewarded_arms() == [arm]
        page.close()


def test_peek_enters_nobody_and_a_server_can_alias_the_id(start, page):
    trial = start(segments={"key": "device", "values": ["phone", "desktop"]})
    trial.open("", tag="""data-linbai-context='{"device": "desktop"}'""")
    assert trial.run("(await linbai.peek(slug)).counted") is False
    own = trial.run("linbai.suggest(slug)")
    assert (own["counted"], own["segment"]) == (True, "desktop")
    api, alias = trial.server.api, trial.run("linbai.anonymousId")
    api.ok("POST", "/aliases", {"user_id": "bo", "alias": alias})
    assert api.suggest(trial.slug, user_id="bo", context={"device": "desktop"})["id"] == own["id"]
