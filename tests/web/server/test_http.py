"""What a client may say in HTTP, and what the app then sees."""

import json
import re
import socket

import pytest
from werkzeug import Request, Response

from backend.web.server import limits
from tests.support.raw_http import answer, head, post


@Request.application
def echo(request):
    seen = {"path": request.path, "query": request.args, "peer": request.remote_addr}
    seen |= {"body": request.get_data(as_text=True), "headers": dict(request.headers)}
    return Response(json.dumps(seen))


@pytest.fixture
def echoing(serve):
    return serve(app=echo)


def read_to_the_end(client):
    return b"".join(iter(lambda: client.recv(2**16), b""))


def test_the_app_sees_what_was_sent_even_a_byte_at_a_time(echoing):
    headers = ("Cookie: a=1", "Cookie: b=2", "X_Forwarded_For: 1", "Transfer-Encoding: chunked")
    client = echoing.connect()
    for byte in head("POST /caf%C3%A9?q=%26", *headers) + b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n":
        client.sendall(bytes([byte]))
    assert json.load(answer(client)) == {
        "path": "/café",
        "query": {"q": "&"},
        "peer": "127.0.0.1",
        "body": "abc",
        "headers": {"Host": "localhost", "Cookie": "a=1; b=2", "Content-Length": "3"},
    }


def test_an_address_may_be_sent_as_it_was_typed(echoing):
    client = echoing.connect()
    for _ in range(2):
        client.sendall(head("POST /café?id=Größe%26", "Content-Length: 4") + "é\n".encode())
        client.sendall(b"!")
        seen = json.load(answer(client))
        assert (seen["path"], seen["query"], seen["body"]) == ("/café", {"id": "Größe&"}, "é\n!")


def test_an_answer_has_one_date(served):
    assert len(served.api.get(f"{served.api.url}/linbai.js").headers.get_list("Date")) == 1


def test_an_offer_of_http_2_is_declined_and_the_body_kept(echoing):
    offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
    client = echoing.connect()
    for number in range(2):
        client.sendall(post("/any", number, *offer))
        assert json.load(answer(client))["body"] == str(number)


def test_a_client_that_asks_is_told_to_continue(echoing):
    client = echoing.connect(head("POST /", "Content-Length: 2", "Expect: 100-continue"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"ab")
    assert json.load(answer(client))["body"] == "ab"


def test_http_1_0_knows_no_continue(echoing):
    request = head("POST /", "Content-Length: 2", "Expect: 100-continue")
    client = echoing.connect(request.replace(b"1.1", b"1.0"))
    echoing.api.get("/any")  # by now the head has been read
    client.sendall(b"ab")
    assert read_to_the_end(client).startswith(b"HTTP/1.1 200")


def test_pipelined_requests_are_answered_in_order(echoing):
    requests = [post("/rewards", 1), head("HEAD /2"), head("GET /3", "Connection: close")]
    said = read_to_the_end(echoing.connect(b"".join([*requests, head("GET /4")])))
    assert said.count(b"200 OK") == 3
    assert re.findall(rb'"path": "(.*?)"', said) == [b"/api/v1/rewards", b"/3"]


def test_a_client_that_has_closed_its_side_is_answered(echoing):
    client = echoing.connect(post("/any", 7))
    client.shutdown(socket.SHUT_WR)
    assert b'"body": "7"' in read_to_the_end(client)


def test_a_pipeline_has_a_limit(echoing):
    said = read_to_the_end(echoing.connect(head("GET /") * 100))
    assert re.findall(rb"HTTP/1.1 (\d+)", said) == [b"200"] * limits.PIPELINED + [b"503"]


CHUNKED = "Transfer-Encoding: chunked"
BAD = {
    "not HTTP": (b"\x16\x03\x01 hello\r\n\r\n", 400),
    "two lengths": (head("POST /", "Content-Length: 1", CHUNKED), 400),
    "bad chunk": (head("POST /", CHUNKED) + b"zz\r\n", 400),
    "tunnel": (head("CONNECT localhost:1"), 400),
    "long header": (head("GET /", "Cookie: " + "a" * 70_000), 431),
    "endless target": (b"GET /" + b"a" * 10**6, 431),
    "many headers": (head("GET /", *["A: b"] * 101), 431),
    "endless trailer": (head("POST /", CHUNKED) + b"0\r\nA: " + b"b" * 10**6, 431),
}


def test_a_bad_request_gets_a_problem_and_ends_its_connection(echoing):
    for name, (request, status) in BAD.items():
        refusal = answer(client := echoing.connect(request))
        assert (refusal.status, json.load(refusal)["status"]) == (status, status), name
        assert client.recv(1) == b""


def test_a_long_answer_arrives_whole_and_the_connection_goes_on(served):
    slug = served.api.create()
    for _ in range(3):
        served.api.suggest_many(slug, 1000)
    for path in ("/docs/assets/js/swagger-ui-bundle.js", f"/api/v1/experiments/{slug}/export.csv"):
        body = served.api.get(served.api.url + path).content
        assert len(body) > limits.PIECE_BYTES
        assert body == served.local.get(served.local.url + path).content
