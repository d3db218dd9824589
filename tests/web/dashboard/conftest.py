import html
import re
from contextlib import closing

import httpx
import pytest

from tests.support.api import ADMIN_KEY, LocalApi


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
