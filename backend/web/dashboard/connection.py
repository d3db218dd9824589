"""The ways to connect a site, of which the Connect page shows one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from flask import request

from backend.results.schemas import Experiment
from backend.web.api.access import service
from backend.web.dashboard import browser_snippets, snippets
from backend.web.dashboard.access import server_url


class Way(NamedTuple):
    label: str
    snippets: Callable[[Experiment, str], list[snippets.Snippet]]
    trial: str  # what to remove from the snippets to go live
    in_browser: bool = False


_WAYS = {
    "server": Way("curl and Python", snippets.curl_and_python, "force_arm_id"),
    "script": Way("Script tag", browser_snippets.script_tag, "data-linbai-force", True),
    "node": Way("Node", snippets.node, "forceArmId"),
    "openfeature": Way("OpenFeature", snippets.open_feature, "force_arm_id"),
    "shopify": Way("Shopify theme", browser_snippets.shopify_theme, "data-linbai-force", True),
}


def connection_of(experiment: Experiment) -> dict[str, Any]:
    way = _WAYS.get(request.args.get("way", ""), _WAYS["server"])
    return {
        "ways": _WAYS,
        "way": way,
        "snippets": way.snippets(experiment, server_url()),
        "origins": sorted(service().keys.public_origins()) if way.in_browser else [],
        "key_placeholder": browser_snippets.KEY_PLACEHOLDER,
    }
