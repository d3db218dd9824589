"""Templates to pages. Everything is escaped, and nothing is marked safe."""

import hashlib
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from flask import Response, request
from jinja2 import Environment, PackageLoader, StrictUndefined

from backend.schemas.base import as_time
from backend.web.api.access import service
from backend.web.dashboard import formats
from backend.web.dashboard.access import current_viewer


@cache
def _asset(name: str) -> str:
    content = (files("backend.web.dashboard") / "static" / name).read_bytes()
    return f"/static/{name}?v={hashlib.sha256(content).hexdigest()[:10]}"


def _link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


_templates = Environment(
    loader=PackageLoader("backend.web.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(asset=_asset, link=_link)
_templates.filters.update(
    ago=formats.ago,
    compact=formats.compact,
    confidence=formats.confidence,
    count=formats.count,
    duration=formats.duration,
    number=formats.number,
    plural=formats.plural,
    share=formats.share,
)


def now() -> datetime:
    return as_time(service().clock())


def render(template: str, **context: Any) -> str:
    common = {"viewer": current_viewer(), "now": now(), "path": request.path}
    return _templates.get_template(template).render(common | context)


def render_page(template: str, status: int = 200, /, **context: Any) -> Response:
    return Response(render(template, **context), status, mimetype="text/html")
