import html
import re
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import ADMIN_KEY, LocalApi
from tests.support.programs import find_program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 90_000  # only keeps a failure from hanging
expect.set_options(timeout=PATIENCE_MS)


class Page:
    def __init__(self, response):
        self.response, self.status, self.html = response, response.status_code, response.text

    @property
    def text(self):
        return _words(self.html)

    def part(self, id):
        """The words of the section with this id."""
        return _words(re.search(rf'<section id="{id}".*?</section>', self.html, re.DOTALL)[0])

    def value(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.html)[1])

    @property
    def code(self):
        """The text of each block of code."""
        return [html.unescape(one) for one in re.findall(r"<pre.*?<code>(.*?)<", self.html, re.S)]


def _words(markup):
    inline = re.sub(r"</?(bdi|b|strong)\b[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())


class Person(httpx.Client):
    """Someone at the dashboard of an app in this process, with no JavaScript."""

    def __init__(self, api):
        super().__init__(
            base_url="http://dashboard.test",
            transport=httpx.WSGITransport(api.app),
            headers={"Accept": "text/html"},
            follow_redirects=True,
        )

    def open(self, path, status=200, **options):
        page = Page(self.get(path, **options))
        assert page.status == status, page.text
        return page

    def sign_in(self, key, **fields):
        token = self.open("/sign-in").value("csrf_token")
        return Page(self.post("/sign-in", data={"key": key, "csrf_token": token} | fields))

    def submit(self, path, status=200, files=None, **fields):
        fields = {"csrf_token": self.open("/").value("csrf_token")} | fields
        page = Page(self.post(path, data=fields, files=files))
        assert page.status == status, page.text
        return page


@pytest.fixture
def site(sqlite_url):
    """Like `api`, on SQLite alone, for tests of what no query changes."""
    with closing(LocalApi(sqlite_url)) as local:
        yield local


@pytest.fixture
def person_at():
    def arrive(api, key=ADMIN_KEY):
        person = Person(api)
        if key:
            assert person.sign_in(key).status == 200
        return person

    return arrive


@pytest.fixture
def admin(site, person_at):
    return person_at(site)


@pytest.fixture(scope="module")
def browser():
    path = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def faults():
    """Console errors, which include breaches of the policy, and requests to anywhere else."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, server, faults):
    """Signed in, by keyboard."""

    def note_request(request):
        if not request.url.startswith((server.url, "data:", "blob:")):
            faults.append(request.url)

    page = browser.new_page(base_url=server.url, viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", note_request)
    page.goto("/")
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.insert_text(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    yield page
    page.close()
