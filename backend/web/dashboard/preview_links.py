"""Links that show one arm on the site itself."""

from urllib.parse import quote, unquote_plus, urlsplit

from backend.errors import Invalid

_PARAMETER = "linbai"


def checked_page(address: str) -> str:
    """Nothing but http and https may become a link: `javascript:` would run in the dashboard."""
    try:
        parts = urlsplit(address)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or any(character.isspace() for character in parts.netloc):
        raise Invalid("Enter a whole address, such as https://shop.example/sale.", "site")
    return address


def preview_link(page: str, slug: str, arm_id: str) -> str:
    """The page's own query stays as it is, but for an earlier preview of this experiment."""
    parts, own = urlsplit(page), f"{_PARAMETER}={slug}:"
    kept = [one for one in parts.query.split("&") if one and not unquote_plus(one).startswith(own)]
    return parts._replace(query="&".join([*kept, own + quote(arm_id, safe="")])).geturl()
