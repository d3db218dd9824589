"""Knows a crawler by its user agent, from the list that `crawler-user-agents` keeps."""

import re
from functools import cache, lru_cache

from crawleruseragents import CRAWLER_USER_AGENTS_DATA  # type: ignore[import-untyped]

from backend.traffic.schemas import Context

_MAX_LENGTH = 400
_PEOPLE = ("MetaIAB Facebook",)  # listed, but it is the browser inside Facebook's app


def is_crawler(context: Context | None, own_agent: str = "") -> bool:
    """By the agent that a server passes in `context`, or by a public key's caller's own.

    The caller may be an app's HTTP library or a site's test browser, and those are visitors.
    """
    passed = context and (context.get("user_agent") or context.get("userAgent"))
    if isinstance(passed, str) and _listed_as(passed[:_MAX_LENGTH]):
        return True
    return bool(own_agent) and "crawler" in _listed_as(own_agent[:_MAX_LENGTH])


@lru_cache(4096)
def _listed_as(agent: str) -> frozenset[str]:
    return frozenset(kind for pattern, kind in _patterns() if pattern.search(agent))


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """One by one: each is then found by its literal start, ten times as fast as all in one."""
    tools = {"http-library", "browser-automation"}
    return [
        (re.compile(listed["pattern"]), "tool" if tools >= set(listed["tags"]) else "crawler")
        for listed in CRAWLER_USER_AGENTS_DATA
        if listed["pattern"] not in _PEOPLE
    ]
