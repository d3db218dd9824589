"""The sites from which a public key may be used."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, AnyHttpUrl, StringConstraints, ValidationError

_FORM = "must be a scheme and a host with no path, such as https://shop.example"


def _as_browsers_send_it(text: str) -> str:
    """In lower case and punycode, with no default port and no slash."""
    try:
        url = AnyHttpUrl(text)
    except ValidationError:
        raise ValueError(_FORM) from None
    host = url.host or ""
    if url.path != "/" or url.query or url.fragment or url.username or url.password:
        raise ValueError(_FORM)
    if "*" in host.removeprefix("*.") or (host.startswith("*.") and "." not in host[2:].strip(".")):
        raise ValueError("may have a * only before a domain, as in https://*.shop.example")
    return str(url).removesuffix("/")


Origin = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=300),
    AfterValidator(_as_browsers_send_it),
]


def is_allowed(origin: str, origins: Iterable[str]) -> bool:
    for allowed in origins:
        start, wild, end = allowed.partition("*")
        if origin == allowed or (wild and origin.startswith(start) and origin.endswith(end)):
            return True
    return False
