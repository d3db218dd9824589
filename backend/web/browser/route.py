"""Serves the JavaScript client to pages of any origin."""

import gzip
from importlib.resources import files

from flask import Response, request

from backend.web.api.blueprint import Routes

blueprint = Routes("browser", prefix="")

_SOURCE = (files("backend.web.browser") / "linbai.js").read_bytes()
_COMPRESSED = gzip.compress(_SOURCE, mtime=0)
_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    # The address has no version, so an upgrade takes an hour to spread, and no visitor waits on it.
    "Cache-Control": "public, max-age=3600, stale-while-revalidate=604800",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}


@blueprint.add("GET", "/linbai.js", (), raw_answer="text/javascript")
def browser_client() -> Response:
    """The JavaScript client, as a module for browsers and Node"""
    response = Response(_SOURCE, headers=_HEADERS, mimetype="text/javascript")
    if request.accept_encodings["gzip"]:
        response.data, response.content_encoding = _COMPRESSED, "gzip"
    response.add_etag()
    response.make_conditional(request)
    return response
