from contextlib import closing

import pytest

from tests.support.shop import Shop
from tests.web.dashboard.conftest import PATIENCE_MS, browser  # noqa: F401


@pytest.fixture(scope="module")
def shop(server):
    with closing(Shop(server)) as started:
        yield started


@pytest.fixture
def page(browser):  # noqa: F811
    """A new visitor. `page.calls` has the routes and bodies that they post."""
    errors = []
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.calls = []

        def note(request):
            if request.method == "POST":
                route = request.url.partition("?")[0].rpartition("/")[2]
                page.calls.append((route, request.post_data_json))

        page.on("request", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    assert errors == []
