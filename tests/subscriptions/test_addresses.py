"""The address rule, as a pure function: these tests connect to nothing."""

import pytest

from backend.errors import Invalid
from backend.subscriptions.addresses import refusal, require_url

PUBLIC = ["93.184.215.14", "2606:2800:21f::1", "::ffff:93.184.215.14", "64:ff9b::93.184.215.14"]
PRIVATE = [
    "127.0.0.1",
    "127.9.9.9",
    "10.0.0.1",
    "172.16.0.1",
    "192.168.1.1",
    "100.64.0.1",
    "192.0.0.8",
    "198.18.0.1",
    "0.1.2.3",
    "255.255.255.255",
    "::1",
    "fd12::1",
    "fec0::1",
    "::10.0.0.1",
    "::ffff:127.0.0.1",
    "64:ff9b::10.0.0.1",
    "64:ff9b:1::1",
    "2002:7f00:1::",
    "2001:0:4136:e378:8000:63bf:3fff:fdd2",
]
NEVER = [
    "169.254.169.254",
    "::ffff:169.254.169.254",
    "64:ff9b::a9fe:a9fe",
    "2002:a9fe:a9fe::",
    "100.100.100.200",
    "168.63.129.16",
    "fd00:ec2::254",
    "fe80::1%eth0",
    "224.0.0.1",
    "ff02::1",
    "0.0.0.0",
    "::",
]


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_address_is_allowed(address):
    assert refusal(address, allow_private=False) is None


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_needs_the_operators_leave(address):
    assert "LINBAI_ALLOW_PRIVATE_WEBHOOKS" in refusal(address, allow_private=False)
    assert refusal(address, allow_private=True) is None


@pytest.mark.parametrize("address", NEVER)
@pytest.mark.parametrize("allow_private", [False, True])
def test_some_addresses_are_never_allowed(address, allow_private):
    assert "never allowed" in refusal(address, allow_private=allow_private)


@pytest.mark.parametrize(
    "url", ["https://shop.example/a?b=c", "HTTP://größe.example:8080", "http://[2606:2800:21f::1]/"]
)
def test_an_ordinary_url_passes(url):
    assert require_url(url, allow_private=False) is None


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("shop.example/hook", "must be like"),
        ("ftp://shop.example", "must be like"),
        ("https://", "must be like"),
        ("https://shop example/", "must be like"),
        ("https://shop.example/\x00", "not a URL"),
        ("https://shop..example/", "not a URL"),
        ("https://xn--a.example/", "not a URL"),
        ("https://[::1/", "not a URL"),
        ("https://shop.example:99999/", "port"),
        ("https://me:word@shop.example/", "password"),
        ("http://localhost:5050/", "private"),
        ("http://shop.LOCALHOST./", "private"),
        ("http://[::1]/", "private"),
        ("http://10.1.2.3/", "private"),
    ],
)
def test_a_url_that_could_not_work_is_refused_with_the_cause(url, words):
    with pytest.raises(Invalid, match=words) as refused:
        require_url(url, allow_private=False)
    assert refused.value.field == "url"
