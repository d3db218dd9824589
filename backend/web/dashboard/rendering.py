"""Templates to pages. Everything is escaped, and nothing is marked safe."""

import hashlib
import secrets
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from flask import Response, render_template, request, url_for
from flask_wtf.csrf import generate_csrf
from jinja2 import Environment, StrictUndefined

from backend.results import numbers
from backend.schemas.base import as_time
from backend.web.api.access import service
from backend.web.dashboard import formats
from backend.web.dashboard.access import current_viewer

_FILTERS = ("ago", "compact", "count", "duration", "guarded", "plural", "share")
_NUMBER_FILTERS = ("amount", "chance", "confidence", "number", "rounded_up", "signed")


def set_up(jinja: Environment) -> None:
    jinja.undefined, jinja.trim_blocks, jinja.lstrip_blocks = StrictUndefined, True, True
    jinja.globals.update(asset=_asset, this_page=_this_page, csrf_token=generate_csrf)
    jinja.globals.update(form_id=secrets.token_hex)
    jinja.filters.update({name: getattr(formats, name) for name in _FILTERS})
    jinja.filters.update({name: getattr(numbers, name) for name in _NUMBER_FILTERS})


@cache
def _asset(name: str) -> str:
    digest = hashlib.sha256((files("backend.web.dashboard") / "static" / name).read_bytes())
    return url_for("dashboard.static", filename=name, v=digest.hexdigest()[:10])


def _this_page(**query: Any) -> str:
    query.setdefault("segment", request.args.get("segment"))
    return url_for(str(request.endpoint), **(request.view_args or {}), **query)


def now() -> datetime:
    return as_time(service().clock())


def render(template: str, **context: Any) -> str:
    return render_template(template, viewer=current_viewer(), now=now(), **context)


def render_page(template: str, status: int = 200, /, **context: Any) -> Response:
    return Response(render(template, **context), status, mimetype="text/html")
