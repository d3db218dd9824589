import hmac
import re
import time
from contextlib import closing

import httpx
import pytest

from backend.access import sessions
from tests.support.api import ADMIN_KEY, LocalApi

OPEN_TO_ALL = ("/sign-in", "/sign-out", "/static")


def new_key(api, role):
    return api.ok("POST", "/keys", {"name": role, "role": role})


def guarded(api, method):
    """Every path of the dashboard that needs a session, so that a new page is tested too."""
    paths = [
        re.sub(r"<\w+>", "test", rule.rule)
        for rule in api.app.url_map.iter_rules()
        if rule.endpoint.startswith("dashboard.") and method in rule.methods
    ]
    assert len(paths) > 10
    return [path for path in paths if not path.startswith(OPEN_TO_ALL)]


def test_every_page_needs_a_session(site, person_at):
    site.create()
    stranger = person_at(site, key=None)
    for method in ("GET", "POST"):
        for path in guarded(site, method):
            assert stranger.request(method, path).url.path == "/sign-in", path
    assert site.experiment("test")["status"] == "running"


def test_a_key_is_traded_for_a_cookie_that_scripts_cannot_read(api, person_at):
    person = person_at(api, key=None)
    page = person.sign_in(f" {ADMIN_KEY}\n")
    cookie = page.response.history[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert "Secure" not in cookie
    assert ADMIN_KEY not in cookie + page.html
    assert "Upload a catalog" in page.text


def test_the_cookie_is_secure_behind_https(site, person_at):
    page = person_at(site, key=None).open("/sign-in", headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in page.response.headers["Set-Cookie"]


def test_bad_keys_are_refused_and_then_throttled(site, person_at):
    person = person_at(site, key=None)
    assert "site key only serves traffic" in person.sign_in(new_key(site, "site")["key"]).text
    pages = [person.sign_in("wrong") for _ in range(25)]
    assert (pages[0].status, pages[-1].status) == (401, 429)
    assert "unknown or revoked" in pages[0].text
    assert "Too many" in pages[-1].text


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/new", "/new"), ("//other.test", "/"), ("/\\other.test", "/"), ("http://other.test", "/")],
)
def test_signing_in_leads_only_to_this_server(site, person_at, wanted, reached):
    page = person_at(site, key=None).sign_in(ADMIN_KEY, next=wanted)
    assert page.response.history[0].headers["Location"] == reached


def test_a_link_signs_in_once(api, person_at):
    link = sessions.sign_in_link(api.service.database, ADMIN_KEY, "", api.now)
    first, second = person_at(api, key=None), person_at(api, key=None)
    second.head(link)
    assert first.open(link).response.url.path == "/"
    assert "already used" in second.open(link, 401).text
    assert first.open(link).response.url.path == "/"


def test_a_link_expires_and_is_no_cookie(site, person_at):
    link = sessions.sign_in_link(site.service.database, ADMIN_KEY, "", site.now)
    assert sessions.role_of_session(site.service.keys, link.rpartition("/")[2]) is None
    site.now += sessions.LINK_SECONDS + 1
    person_at(site, key=None).open(link, 401)


def test_a_session_ends_with_its_key_or_its_time_or_a_sign_out(api, person_at):
    key = new_key(api, "admin")
    revoked, leaving, idle = person_at(api, key["key"]), person_at(api), person_at(api)
    api.ok("DELETE", f"/keys/{key['id']}")
    assert revoked.get("/").url.path == "/sign-in"

    kept = httpx.Cookies(leaving.cookies)
    leaving.submit("/sign-out")
    leaving.cookies = kept
    assert leaving.get("/").url.path == "/sign-in"

    assert idle.get("/").url.path == "/"
    api.now += sessions.SESSION_SECONDS + 1
    assert idle.get("/").url.path == "/sign-in"


def test_a_page_whose_session_has_ended_can_still_sign_out(site, admin):
    token = admin.open("/").value("csrf_token")
    site.now += sessions.SESSION_SECONDS + 1
    assert admin.post("/sign-out", data={"csrf_token": token}).url.path == "/sign-in"
    assert "linbai_session" not in admin.cookies


def test_a_page_of_an_earlier_session_signs_out_and_another_site_cannot(site, admin, person_at):
    stale = {"csrf_token": person_at(site).open("/").value("csrf_token")}
    for elsewhere in ("cross-site", "same-site"):
        refused = admin.post("/sign-out", data=stale, headers={"Sec-Fetch-Site": elsewhere})
        assert (refused.status_code, admin.get("/").url.path) == (403, "/")
    kept = httpx.Cookies(admin.cookies)
    assert admin.post("/sign-out", data=stale).url.path == "/sign-in"
    admin.cookies = kept
    assert admin.get("/").url.path == "/sign-in"


def test_a_read_key_sees_and_cannot_act(site, admin, person_at):
    site.create()
    reader = person_at(site, new_key(site, "read")["key"])
    live = {"X-Live": "1"}
    assert "Withdraw" in admin.open("/experiments/test", headers=live).text
    for headers in ({}, live):
        text = reader.open("/experiments/test", headers=headers).text
        assert "Leaderboard" in text
        assert not re.search("Pause|Stop|Delete|Withdraw|Integrations", text)
    assert reader.get("/experiments/test/export.csv").text.startswith("suggestion_id,")
    for path in guarded(site, "POST"):
        assert "read key" in reader.submit(path, 403).text
    for path in guarded(site, "GET"):
        if path.startswith("/integrations"):
            reader.open(path, 403)
    assert site.experiment("test")["status"] == "running"


def test_a_form_needs_its_own_sessions_token(site, admin, person_at):
    site.create()
    anothers = person_at(site).open("/").value("csrf_token")
    for path in guarded(site, "POST"):
        for token in ("", "é", anothers):
            admin.submit(path, 403, csrf_token=token)
    assert site.experiment("test")["status"] == "running"
    assert person_at(site, key=None).post("/sign-in", data={"key": ADMIN_KEY}).status_code == 403


def test_a_form_lasts_for_days_and_any_process_takes_it(
    site, admin, sqlite_url, person_at, monkeypatch
):
    site.create()
    token = admin.open("/").value("csrf_token")
    newcomer = person_at(site, key=None)
    sign_in = {"key": ADMIN_KEY, "csrf_token": newcomer.open("/sign-in").value("csrf_token")}
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with closing(LocalApi(sqlite_url)) as other:
        moved = person_at(other, key=None)
        moved.cookies = admin.cookies
        moved.submit("/experiments/test/pause", csrf_token=token)
        moved.cookies = newcomer.cookies
        assert moved.post("/sign-in", data=sign_in).url.path == "/"
    assert site.experiment("test")["status"] == "paused"


def test_a_form_that_the_first_release_drew_is_still_taken(site, admin):
    site.create()
    token = hmac.new(admin.cookies["linbai_session"].encode(), b"csrf", "sha256").hexdigest()
    admin.submit("/experiments/test/pause", csrf_token=token)
    assert site.experiment("test")["status"] == "paused"


def test_every_link_and_form_leads_to_a_page(site, admin):
    site.create([{"id": n, "features": {"size": n}} for n in range(3)])
    site.ok("POST", "/experiments/test/sources", {"scheme": "standard"})
    new_key(site, "read")
    routes, seen, waiting = site.app.url_map.bind(""), set(), {"/"}
    while waiting:
        seen.add(path := waiting.pop())
        page = admin.open(path).html
        waiting |= {link.replace("&amp;", "&") for link in re.findall(r'href="(/[^"#]*)', page)}
        waiting -= seen
        for action in re.findall(r'(?:method="post" |form)action="([^"]*)"', page):
            assert routes.test(action, "POST"), (path, action)
    assert {"/experiments/test/model", "/experiments/test/withdraw?arm=0"} < seen


def test_the_cookie_does_not_open_the_api(admin):
    assert admin.get("/api/v1/experiments").status_code == 401


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nowhere", 404),
        ("/experiments/missing", 404),
        ("/experiments/%00", 404),
        ("/static/missing.css", 404),
        ("/experiments/test/pause", 405),
        ("/?status=odd", 422),
        ("/experiments/test?page=0", 422),
        ("/experiments/test?search=a%00", 422),
        ("/experiments/test/withdraw?arm=z", 422),
    ],
)
def test_errors_are_pages_under_the_policy(site, admin, path, status):
    site.create()
    page = admin.open(path, status)
    assert f"Error {status}" in page.text
    assert "default-src 'none'" in page.response.headers["Content-Security-Policy"]
    assert "unsafe" not in page.response.headers["Content-Security-Policy"]


def test_programs_still_get_problems(admin):
    for response in (admin.get("/api/v1/nowhere"), admin.get("/x", headers={"Accept": "*/*"})):
        assert response.json()["status"] == 404
