"""One attempt, against receivers that the test starts on loopback."""

import socket

import pytest

from backend.subscriptions.sending import Attempt, send
from tests.support.certificates import certify


def post(url, allow_private=True, **options):
    return send(url, {"webhook-id": "1"}, '"価格"', allow_private=allow_private, **options)


@pytest.fixture
def lookups(monkeypatch):
    """Names are looked up here and not in DNS. Each is loopback, where the test's receiver is."""
    asked = []

    def look_up(name, *_, **__):
        asked.append(name)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return asked


def test_a_name_is_looked_up_once_and_its_checked_address_is_the_one_used(start_receiver, lookups):
    receiver = start_receiver()
    url = receiver.url.replace("127.0.0.1", "shop.test")
    assert "private address" in post(url, allow_private=False).failure
    assert receiver.requests == []

    assert post(url) == Attempt(204)
    assert lookups == ["shop.test"] * 2
    (request,) = receiver.requests
    assert (request.path, request.body.decode()) == ("/hook?token=1", '"価格"')
    assert request.headers["host"] == f"shop.test:{receiver.server_port}"
    assert request.headers["content-type"] == "application/json"


def test_neither_a_redirect_nor_a_proxy_is_followed(start_receiver, monkeypatch):
    elsewhere = start_receiver()
    receiver = start_receiver((307, {"Location": elsewhere.url}))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{elsewhere.server_port}")
    monkeypatch.setenv("no_proxy", "")
    attempt = post(receiver.url)
    assert attempt.status == 307
    assert "Redirects are not followed" in attempt.failure
    assert elsewhere.requests == []


@pytest.mark.parametrize("answer", ["hang", "trickle"])
def test_the_deadline_covers_the_whole_answer(start_receiver, answer):
    attempt = post(start_receiver(answer).url, deadline=0.5)
    assert attempt == Attempt(failure="No answer within 0.5 seconds.")


def test_a_failed_connection_is_explained(start_receiver, monkeypatch):
    assert post(start_receiver("drop").url).failure == "The receiver gave no HTTP answer."
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert "Connection refused" in post(url).failure

    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert post("http://shop.test").failure == "The host name was not found."


def test_a_certificate_is_checked_against_the_name(start_receiver, lookups, tmp_path, monkeypatch):
    tls, certificate = certify(tmp_path, "DNS:shop.test")
    receiver = start_receiver(tls=tls)
    port = receiver.server_port

    assert "certificate was refused" in post(f"https://shop.test:{port}").failure
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert "certificate was refused" in post(f"https://other.test:{port}").failure
    assert receiver.requests == []
    assert post(f"https://shop.test:{port}") == Attempt(204)
