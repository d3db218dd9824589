"""Where events may be sent. Nothing here opens a connection or looks up a name."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from backend.errors import Invalid

_NAT64 = ip_network("64:ff9b::/96")
_PUBLIC_IPV6 = ip_network("2000::/3")
# Some patch releases of Python call parts of these global.
_SPECIAL = (ip_network("192.0.0.0/24"), ip_network("2001::/23"))
# Clouds' metadata services outside the link-local ranges: Alibaba, Azure, Oracle, AWS, Google.
_METADATA = frozenset(
    map(
        ip_address,
        ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254"),
    )
)


def refusal(address: str, *, allow_private: bool) -> str | None:
    """Why this IP address may not be connected to, or None if it may."""
    ip = _destination(ip_address(address.partition("%")[0]))
    if ip in _METADATA or ip.is_link_local or ip.is_multicast or ip.is_unspecified:
        return "a link-local, metadata, multicast or unspecified address, which is never allowed"
    if allow_private or _is_public(ip):
        return None
    return "a private address, which needs LINBAI_ALLOW_PRIVATE_WEBHOOKS=true on the server"


def require_url(text: str, *, allow_private: bool) -> None:
    """An early word for the user. A name's addresses are checked at every attempt."""
    try:
        url = httpx.URL(text)
        host, lookup = url.host, url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, ValueError):
        raise Invalid("is not a URL", "url") from None
    if url.scheme not in ("http", "https") or not lookup or any(map(str.isspace, text)):
        raise Invalid("must be like https://example.com/hooks/linbai", "url")
    if url.port is not None and not 0 < url.port < 2**16:
        raise Invalid("must have a port from 1 to 65535", "url")
    if url.userinfo:
        raise Invalid("must not hold a user name or a password; events are signed instead", "url")
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        host = "127.0.0.1"
    try:
        reason = refusal(host, allow_private=allow_private)
    except ValueError:
        return  # a name
    if reason:
        raise Invalid(f"names {reason}", "url")


def _destination(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address may only wrap the IPv4 address where its packets end up."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if any(ip in network for network in _SPECIAL):
        return False
    return ip.is_global and (ip.version == 4 or ip in _PUBLIC_IPV6)
