"""Slow clients and slow requests hold up nobody else, and are let go of."""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from backend.results import export
from backend.traffic import rewards
from backend.web.api.parsing import MAX_BODY_BYTES
from backend.web.server import limits
from tests.support.api import LocalApi
from tests.support.programs import eventually
from tests.support.raw_http import KEY, answer, head, is_waiting, post

FORM = "Content-Type: application/x-www-form-urlencoded"
STALLS = {
    "head": b"POST /sign-in HTTP/1.1\r\nHost: loc",
    "body": head("POST /sign-in", FORM, "Content-Length: 1000") + b"key=",
    "chunks": head("POST /api/v1/rewards", "Transfer-Encoding: chunked") + b"ff\r\n{",
    "large": head("POST /api/v1/webhooks/any", "Content-Length: 1000000") + b"{",
}


def assert_serving(api, slug):
    assert api.reward(api.suggest(slug), 5)["status"] == "accepted"
    for path in ("healthz", "readyz"):
        assert api.get(f"{api.url}/{path}").status_code == 200


def assert_problem(response, status):
    assert response.status == status
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert json.load(response)["status"] == status


def test_a_thousand_stalled_requests_change_nothing_for_others(served, monkeypatch):
    monkeypatch.setattr(limits, "HEAD_SECONDS", 600)
    monkeypatch.setattr(limits, "BODY_SECONDS", 600)
    stalled = [served.connect(start) for start in STALLS.values() for _ in range(250)]
    assert_serving(served.api, served.api.create())
    assert served.api.get(f"{served.api.url}/sign-in").status_code == 200
    assert all(map(is_waiting, stalled))


def test_stalled_dripping_and_idle_connections_are_dropped(served, monkeypatch):
    for limit in ("HEAD_SECONDS", "BODY_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(limits, limit, 0.5)
    stalled = [served.connect(start) for start in STALLS.values()]
    mute, idle = served.connect(), served.connect(head("GET /healthz"))
    answer(idle).read()
    for start in (STALLS["head"], STALLS["large"]):
        stalled.append(dripping := served.connect(start))
        eventually(lambda one=dripping: not is_waiting(one) or one.sendall(b"a"), patience=20)
    for client in stalled:
        assert_problem(answer(client), 408)
    assert [client.recv(1) for client in (*stalled, mute, idle)] == [b""] * 8


def test_a_new_connection_takes_the_place_of_the_longest_silent(serve):
    served = serve(max_connections=20)
    idle = [served.connect() for _ in range(30)]
    newcomer = served.connect(head("GET /healthz"))
    assert answer(newcomer).status == 200
    assert [is_waiting(client) for client in idle] == [False] * 11 + [True] * 19


@pytest.mark.parametrize(
    ("line", "headers", "length", "status"),
    [
        ("POST /api/v1/experiments", [], 2**24, 401),
        ("POST /api/v1/rewards/batch", ["Authorization: Bearer wrong"], 2**20, 401),
        ("POST /api/v1/rewards/batch", [KEY], 2**24, 413),
        ("POST /api/v1/experiments", [KEY, "Expect: 100-continue"], 2**40, 413),
        ("POST /sign-in", [FORM], 2**17, 413),
        ("POST /new", [FORM], 2**24, 303),
        ("POST /nowhere", [], 2**24, 404),
    ],
)
def test_a_body_that_will_be_refused_need_not_be_sent(served, line, headers, length, status):
    client = served.connect(head(line, *headers, f"Content-Length: {length}"))
    assert client.recv(12) == b"HTTP/1.1 %d" % status


def test_a_client_that_sends_it_anyway_gets_the_refusal(served):
    for body in (bytes(10 * MAX_BODY_BYTES), (bytes(2**16) for _ in range(300))):
        refusal = served.api.post("/rewards", content=body)
        assert refusal.status_code == 413
        assert f"{MAX_BODY_BYTES:,}" in refusal.json()["detail"]


def test_a_refused_body_may_take_as_long_as_any_other(served, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 1)
    client = served.connect(head("POST /api/v1/experiments", f"Content-Length: {40 * 2**13}"))
    for _ in range(40):
        client.sendall(bytes(2**13))
        time.sleep(0.05)
    assert answer(client).status == 401


def test_stalled_bodies_give_way_to_one_that_arrives(serve, monkeypatch):
    monkeypatch.setattr(limits, "TRAFFIC_BODIES_BYTES", 2**20)
    monkeypatch.setattr(limits, "BODY_SECONDS", 600)
    served = serve()
    stalled = [served.connect(STALLS["large"] + bytes(300_000)) for _ in range(8)]
    eventually(lambda: sum(map(is_waiting, stalled)) <= 3)
    path = f"/experiments/{served.api.create()}/suggestions"
    assert served.api.post(path, content=b"{}" + b" " * 900_000).status_code == 200
    for client in stalled:
        assert_problem(answer(client), 503)


def test_large_headers_share_a_bounded_memory(serve, monkeypatch):
    monkeypatch.setattr(limits, "HEADS_BYTES", 200_000)
    served, cookie = serve(), "Cookie: " + "a" * 60_000
    regular = served.connect(head("GET /healthz", cookie))
    assert answer(regular).read()
    in_body = head("POST /sign-in", cookie, "Content-Length: 9")
    stalled = [served.connect(start) for start in (in_body, in_body[:-2]) * 5]
    eventually(lambda: sum(map(is_waiting, stalled)) == 3)
    regular.sendall(head("GET /healthz", cookie))
    assert answer(regular).status == 200


@pytest.fixture
def exports(served, monkeypatch):
    """Asks for an endless export. `open` holds those whose pages have not been let go of."""

    def pages():
        ask.open.add(own := object())
        try:
            while not ask.fails:
                yield "a,b\r\n" * 10_000
            raise RuntimeError("The experiment was deleted during its export.")
        finally:
            ask.open.remove(own)

    def ask(version=b"1.1"):
        request = head(f"GET /api/v1/experiments/{ask.slug}/export.csv", KEY)
        return answer(served.connect(request.replace(b"1.1", version)))

    ask.open, ask.fails, ask.slug = set(), False, served.api.create()
    monkeypatch.setattr(export, "export_csv", lambda *_: ("endless", pages()))
    return ask


def assert_cut(response):
    with pytest.raises((ConnectionResetError, http.client.IncompleteRead)):
        response.read()


def test_unread_exports_hold_up_nobody_and_are_cut(served, exports, monkeypatch):
    unread = [exports() for _ in range(80)]
    assert_serving(served.api, exports.slug)
    assert len(exports().read(2**20)) == 2**20
    assert len(exports.open) == 81
    monkeypatch.setattr(limits, "SEND_SECONDS", 0.1)
    eventually(lambda: not exports.open)
    for response in unread:
        assert_cut(response)


def test_unread_answers_share_a_bounded_memory(monkeypatch, request):
    monkeypatch.setattr(limits, "UNSENT_BYTES", 2**20)
    exports = request.getfixturevalue("exports")
    unread = [exports() for _ in range(40)]
    eventually(lambda: len(exports.open) <= 2**20 / 2**16, patience=30)
    assert exports.open
    assert_cut(unread[0])


@pytest.mark.parametrize("version", [b"1.1", b"1.0"])
def test_an_export_that_fails_never_looks_whole(exports, version):
    response = exports(version)
    exports.fails = True
    assert_cut(response)


def test_waiting_rewards_past_their_budget_are_stored_without_the_wait(served, monkeypatch):
    stepped = threading.Event()
    monkeypatch.setattr(rewards, "_wait_for_steps", lambda *_: stepped.wait(60))
    slug = served.api.create()
    clients = [
        served.connect(post("/rewards?wait=true", {"suggestion_id": one["id"], "value": 5}))
        for one in served.api.suggest_many(slug, 80)
    ]
    eventually(lambda: sum(map(is_waiting, clients)) == 32)
    assert served.api.experiment(slug)["counts"]["rewarded"] == 80
    assert_serving(served.api, slug)
    stepped.set()
    assert {json.load(answer(client))["status"] for client in clients} == {"accepted"}


def test_slow_management_leaves_traffic_its_threads_and_connections(serve, database_url):
    release, held = threading.Event(), []
    with closing(LocalApi(database_url)) as local, ThreadPoolExecutor(40) as pool:

        def app(environ, start_response):
            if environ["QUERY_STRING"] == "slow":
                held.append(environ)
                with local.service.database.read():
                    release.wait(60)
            return local.app(environ, start_response)

        served = serve(local, app=app)
        api, slug = served.api, served.api.create()
        kinds = [("GET", "/experiments"), ("DELETE", "/keys/any"), ("GET", "/any/export.csv")]
        slow = [pool.submit(api.request, verb, f"{path}?slow") for verb, path in kinds * 13]
        eventually(lambda: len(held) == 4 + 6 + 1)
        assert_serving(api, slug)
        assert not any(one.done() for one in slow)
        release.set()


def test_a_request_that_finds_no_thread_in_time_is_refused(served, monkeypatch):
    release, entered = threading.Event(), threading.Event()
    monkeypatch.setattr(served.server.lanes.exports, "_patience", 0.05)
    monkeypatch.setattr(export, "export_csv", lambda *_: (entered.set() or release.wait(60), []))
    request = head(f"GET /api/v1/experiments/{served.api.create()}/export.csv", KEY)
    first = served.connect(request)
    assert entered.wait(60)
    refusal = answer(served.connect(request))
    assert_problem(refusal, 503)
    assert refusal.headers["Retry-After"]
    release.set()
    assert answer(first).status == 200
