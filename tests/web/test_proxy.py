"""A real server behind a proxy that ends TLS. Each visitor has a loopback address of their own."""

import re
from contextlib import ExitStack, closing

import httpx
import pytest
from pydantic import SecretStr

from backend.access.keys import KeyRing
from backend.web.api.throttle import FAILURES, PEER_FAILURES
from tests.support.api import ADMIN_KEY, Api
from tests.support.proxy import Proxy

WEAK = "x"
OWNER, GUESSER, NEWCOMER = "127.0.0.2", "127.0.0.3", "127.0.0.4"


@pytest.fixture
def proxy_to(tmp_path):
    with ExitStack() as stack:
        yield lambda server, **how: stack.enter_context(
            closing(Proxy(server.port, tmp_path, **how))
        )


def visitor(proxy, address, key):
    return Api(proxy.url, key, transport=proxy.way_from(address))


def status(api, key, claimed=None):
    forged = {"X-Forwarded-For": claimed} if claimed else {}
    return api.get("/keys", headers={"Authorization": f"Bearer {key}"} | forged).status_code


def forged_guesses(api):
    """How many of 40 guesses were answered, each claiming another address."""
    answers = [status(api, f"guess-{n}", f"192.0.2.{n}") for n in range(40)]
    assert set(answers) == {401, 429}
    return answers.count(401)


def submit(browser, page, path, **fields):
    token = re.search(r'name="csrf_token" value="([^"]+)"', browser.get(page).text)[1]
    return browser.post(path, data={"csrf_token": token} | fields)


@pytest.mark.parametrize("keeps_host", [True, False])
def test_urls_and_cookies_are_for_https(server, proxy_to, keeps_host):
    proxy = proxy_to(server, keeps_host=keeps_host)
    api = visitor(proxy, OWNER, ADMIN_KEY)
    slug = api.create()
    source = api.act(slug, "sources", scheme="standard")
    assert source["url"] == f"{proxy.url}/api/v1/webhooks/{source['id']}"

    browser = httpx.Client(base_url=proxy.url, transport=proxy.way_from(OWNER))
    cookie = submit(browser, "/sign-in", "/sign-in", key=ADMIN_KEY).headers["Set-Cookie"]
    assert "Secure" in cookie
    assert cookie.startswith(f"linbai_session_{proxy.server_port if keeps_host else server.port}=")
    paused = submit(browser, "/", f"/experiments/{slug}/pause")
    assert paused.headers["Location"] == f"/experiments/{slug}"

    # Viewers share a live part, and one viewer's headers must not reach another's.
    connect, live = f"/experiments/{slug}/connect", {"X-Live": "1"}
    forged = live | {"Cookie": cookie.partition(";")[0], "X-Forwarded-Host": "other.test"}
    forged["Host"] = f"127.0.0.1:{proxy.server_port if keeps_host else server.port}"
    assert "other.test" in httpx.get(server.url + connect, headers=forged, trust_env=False).text
    assert f" {proxy.url}/api/v1/rewards" in browser.get(connect, headers=live).text


@pytest.mark.parametrize("header", ["X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-For"])
def test_a_malformed_header_is_no_server_error(server, header):
    with httpx.Client(base_url=server.url, headers={"Accept": "text/html"}, trust_env=False) as one:
        for value in ('"', "a b/c", "[:x", ",", "a" * 300, "ws"):
            for path in ("/", "/sign-in", "/nowhere", "/api/v1/keys"):
                assert one.get(path, headers={header: value}).status_code < 500, (value, path)


def test_a_guesser_is_stopped_and_locks_out_nobody_else(sqlite_url, start_server, proxy_to):
    server = start_server(sqlite_url, admin_key=WEAK)
    assert "LINBAI_ADMIN_KEY is weak" in server.output
    proxy = proxy_to(server)
    owner, guesser = visitor(proxy, OWNER, WEAK), visitor(proxy, GUESSER, None)
    assert status(owner, WEAK) == 200
    assert forged_guesses(guesser) == FAILURES.amount
    assert status(guesser, WEAK) == status(guesser, WEAK, claimed=OWNER) == 429
    browser = httpx.Client(base_url=proxy.url, transport=proxy.way_from(GUESSER))
    assert submit(browser, "/sign-in", "/sign-in", key=WEAK).status_code == 429

    # Going round the proxy, in another's name, spends nothing of theirs.
    direct = Api(server.url, None, transport=httpx.HTTPTransport(local_address=GUESSER))
    assert [status(direct, "guess", claimed=OWNER) for _ in range(25)][-1] == 429
    assert status(owner, WEAK) == status(visitor(proxy, NEWCOMER, None), WEAK) == 200

    # With a second address he reaches the proxy's limit, which spares the owner.
    assert forged_guesses(visitor(proxy, "127.0.0.5", None)) == 10
    assert status(owner, WEAK) == 200


def test_the_guard_holds_where_the_proxy_names_nobody(sqlite_url, start_server, proxy_to):
    proxy = proxy_to(start_server(sqlite_url, admin_key=WEAK), names_visitors=False)
    owner, guesser = visitor(proxy, OWNER, WEAK), visitor(proxy, GUESSER, None)
    slug, key = owner.create(), owner.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    assert forged_guesses(guesser) == PEER_FAILURES.amount
    assert status(guesser, WEAK, claimed="192.0.2.200") == 429
    # Here he looks like the owner, who has given the key, and that address has its limit too.
    assert [status(guesser, "guess") for _ in range(21)] == [401] * FAILURES.amount + [429]
    assert status(guesser, WEAK) == 429
    site = visitor(proxy, OWNER, key)
    assert site.reward(site.suggest(slug), 5)["status"] == "accepted"


def test_a_strong_admin_key_is_never_locked_out(sqlite_url, start_server):
    server = start_server(sqlite_url)
    assert forged_guesses(server.api) == PEER_FAILURES.amount
    assert status(server.api, ADMIN_KEY) == 200
    assert "weak" not in server.output


@pytest.mark.parametrize(
    ("key", "is_weak"),
    [("x", True), ("Tr0ub4dor&3", True), ("password" * 6, True), ("0123456789abcdef" * 2, False)],
)
def test_which_keys_are_weak(key, is_weak):
    assert KeyRing(None, SecretStr(key), None).admin_key_is_weak == is_weak
