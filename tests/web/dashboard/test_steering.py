"""Editing, stopping, withdrawing, reopening and deleting, also from pages that are out of date."""

import pytest
from bs4 import BeautifulSoup

RESULTS = "/experiments/test"
CLEAR = {"a": 1, "b": 9, "c": 2}.get


class Form:
    """A page's form, which sends what a browser would, however long after it was drawn."""

    def __init__(self, person, page):
        self.person, self.page, self.fields = person, page, {}
        form = BeautifulSoup(page.html, "html.parser").select_one("main form[method=post]")
        for field in form.select("input[name]"):
            self.fields[field["name"]] = field["value"]
        for field in form.select("textarea"):
            self.fields[field["name"]] = field.text
        for field in form.select("select"):
            chosen = field.select_one("[selected]") or field.option
            self.fields[field["name"]] = chosen["value"]

    def send(self, status=200, **typed):
        assert typed.keys() <= self.fields.keys()
        return self.person.submit(str(self.page.response.url), status, **self.fields | typed)


@pytest.fixture
def form_at(admin):
    return lambda end: Form(admin, admin.open(RESULTS + end))


def changes(site):
    return [event for event in site.items("test", "events") if event["type"] == "changed"]


def test_edit_saves_what_was_edited_and_nothing_else(site, form_at):
    site.create(name="Two\nlines", slug="test", ends_at="2900-01-01T23:59:59Z")
    form_at("/edit").send()
    assert changes(site) == []
    form = form_at("/edit")
    typed = {"name": "New", "slug": "new", "serve_after": "recommendation", "default_arm_id": "c"}
    for _ in range(2):
        page = form.send(**typed, max_suggestions="10.000")
        assert page.response.url.path == "/experiments/new"
    saved = site.experiment("new")
    expected = typed | {"max_suggestions": 10_000, "ends_at": "2900-01-01T23:59:59Z"}
    assert {name: saved[name] for name in expected} == expected
    assert [event["type"] for event in site.items("new", "events")] == ["created", "changed"]


@pytest.mark.parametrize(
    ("typed", "status", "says"),
    [
        ({"name": " "}, 422, "Enter a name."),
        ({"slug": "a b"}, 422, "letters, digits, hyphens"),
        ({"slug": "other"}, 409, "Another experiment already has 'other'"),
        ({"max_suggestions": "1.5"}, 422, "Enter a whole number"),
        ({"ends_at": "soon"}, 422, "Choose a day and a time."),
        ({"default_arm_id": "z"}, 422, "no arm 'z'"),
    ],
)
def test_a_refused_edit_says_why_and_keeps_the_rest(site, admin, form_at, typed, status, says):
    site.create()
    site.create(name="Other")
    page = form_at("/edit").send(status, serve_after="recommendation", **typed)
    assert says in page.text
    assert Form(admin, page).fields["serve_after"] == "recommendation"
    assert changes(site) == []


def test_an_old_form_does_not_undo_a_change(api, person_at):
    api.create(max_suggestions=100)
    admin = person_at(api)
    form = Form(admin, admin.open(f"{RESULTS}/edit"))
    api.ok("PATCH", RESULTS, {"max_suggestions": 200})
    form.send(name="Mine")
    assert [api.experiment("test")[key] for key in ("name", "max_suggestions")] == ["Mine", 200]

    api.ok("PATCH", RESULTS, {"name": "Test"})
    form.send(409, name="Mine")
    refused = Form(admin, form.send(422, max_suggestions="300", slug="?"))
    again = refused.send(409, slug="test")
    assert "Someone else has changed this to “200”" in again.text
    assert [api.experiment("test")[key] for key in ("name", "max_suggestions")] == ["Test", 200]
    Form(admin, again).send()
    assert api.experiment("test")["max_suggestions"] == 300


@pytest.mark.parametrize("limit", [{"max_suggestions": "9"}, {"ends_at": "2001-01-01T00:00"}])
def test_a_limit_that_would_end_it_asks_first_and_can_be_undone(site, admin, form_at, limit):
    site.create()
    site.play_batch("test", CLEAR, 9)
    question = Form(admin, form_at("/edit").send(name="Ended", **limit))
    assert "End Test?" in question.page.text
    assert changes(site) == []
    for _ in range(2):
        question.send()
        site.step()
    assert [site.experiment("test")[key] for key in ("name", "status")] == ["Ended", "closed"]

    reopening = form_at("/reopen")
    assert "or removed" in reopening.send(422).text
    for _ in range(2):
        assert "Reopened" in reopening.send(**dict.fromkeys(limit, "")).part("timeline")
    question.send(409)
    site.step()
    assert site.experiment("test")["status"] == "running"
    site.act("test", "stop")
    reopening.send(409, **dict.fromkeys(limit, ""))
    assert site.experiment("test")["status"] == "closed"


def test_an_arm_is_renamed_and_given_a_payload(site, admin, form_at):
    site.create([{"id": "a", "payload": {"url": "/a"}}, "b"])
    form, other = form_at("/edit/arm?arm=a"), form_at("/edit/arm?arm=a")
    assert "Enter JSON" in form.send(422, payload="{url").text
    assert "NaN" in form.send(422, payload="NaN").text
    form.send(payload='{"url": "/é"}')
    other.send(name="Ash")
    other.send(409, payload="")
    arm = site.arms("test")["a"]
    assert (arm["name"], arm["payload"]) == ("Ash", {"url": "/é"})


def test_another_arm_can_be_shown_after_a_win(site, form_at):
    site.create()
    early = form_at("/edit")
    site.play("test", CLEAR)
    assert "is now closed" in early.send(409, default_arm_id="a").text
    assert site.suggest("test")["arm"]["id"] == "b"
    verdict = form_at("/edit").send(default_arm_id="c").part("verdict")
    assert "Visitors see c instead" in verdict
    assert "sees the winner" not in verdict
    assert site.suggest("test")["arm"]["id"] == "c"
    assert "sees the winner" in form_at("/edit").send(default_arm_id="").part("verdict")


@pytest.mark.parametrize(("serve_after", "arm"), [("control", "a"), ("recommendation", "b")])
def test_stop_offers_what_the_settings_would_serve(site, form_at, serve_after, arm):
    site.create(control_arm_id="a", serve_after=serve_after)
    site.play_batch("test", CLEAR, 9)
    assert form_at("/stop").fields["serve_arm_id"] == arm


def test_an_old_stop_page_overrides_nothing(site, form_at):
    site.create()
    mine, theirs = form_at("/stop"), form_at("/stop")
    for _ in range(2):
        theirs.send(serve_arm_id="c")
    assert "Nothing was changed" in mine.send(409, serve_arm_id="a").text
    assert site.experiment("test")["default_arm_id"] == "c"
    site.act("test", "reopen")
    theirs.send(409, serve_arm_id="c")
    late = form_at("/stop")
    site.play("test", CLEAR)
    assert "b is the best" in late.send(409, serve_arm_id="a").text
    assert site.experiment("test")["default_arm_id"] == "b"


def test_old_pages_leave_alone_an_experiment_that_took_the_slug(site, admin, form_at):
    site.create()
    first, results = site.experiment("test")["id"], admin.open(RESULTS)
    delete, stop, withdraw, edit = map(form_at, ("/delete", "/stop", "/withdraw?arm=a", "/edit"))
    for _ in range(2):
        delete.send()
    site.create()
    assert "already deleted" in delete.send(409).text
    stop.send(404)
    withdraw.send(404)
    edit.send(404, name="Other")
    assert f'formaction="/experiments/{first}/pause"' in results.html
    assert [event["type"] for event in site.items("test", "events")] == ["created"]


def test_withdraw_and_delete_ask_again_once_there_is_a_winner(site, admin, form_at):
    site.create()
    withdraw, delete = form_at("/withdraw?arm=b"), form_at("/delete")
    site.play("test", CLEAR)
    assert "It is the winner." in withdraw.send(409).text
    again = delete.send(409)
    assert site.experiment("test")["winner"] == "b"
    Form(admin, again).send()
    assert site.get(RESULTS).status_code == 404


def test_withdrawing_one_of_two_says_that_it_ends_the_experiment(site, admin, form_at):
    site.create()
    early = form_at("/withdraw?arm=b")
    assert "ends the experiment" not in early.page.text
    site.act("test", "withdrawals", arm_id="c")
    form = Form(admin, early.send(409))
    assert "This ends the experiment with no winner, since only a" in form.page.text
    assert "starts again" not in form.page.text
    for _ in range(2):
        assert "Reopen" not in form.send().text
    assert site.experiment("test")["closed_reason"] == "withdrawn"
    assert "cannot be withdrawn" in admin.open(f"{RESULTS}/withdraw?arm=a").text
