"""Flask, less the work that a small JSON call does not need, which is a quarter of it."""

import io
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import flask
from flask_openapi.openapi import OpenAPI
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import MapAdapter

WHOLE_BODY = "linbai.whole_body"  # in the environ, if the input holds the body and nothing else


class Request(flask.Request):
    @cached_property
    def stream(self) -> IO[bytes]:
        """A body that is already in memory is not copied."""
        body: io.BytesIO | None = self.environ.get(WHOLE_BODY)
        limit = self.max_content_length
        if body and limit and (self.content_length or 0) <= limit:
            return body
        return super().stream

    @property
    def blueprints(self) -> list[str]:
        return _blueprints_of(self.url_rule.endpoint) if self.url_rule else []


@lru_cache(1024)
def _blueprints_of(endpoint: str) -> list[str]:
    """The innermost first."""
    outer = endpoint.rpartition(".")[0]
    return [outer, *_blueprints_of(outer)] if outer else []


class Response(flask.Response):
    def get_wsgi_response(self, environ: WSGIEnvironment) -> tuple[Any, str, list[tuple[str, str]]]:
        is_plain = self.status_code in (200, 202) and environ["REQUEST_METHOD"] == "POST"
        if is_plain and isinstance(self.response, list) and not self._on_close:
            return self.iter_encoded(), self.status, self.headers.to_wsgi_list()
        return super().get_wsgi_response(environ)


class LeanApp(OpenAPI):
    request_class = Request
    response_class = Response
    _last_adapter: tuple[object, MapAdapter | None] = (None, None)

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func  # no view is async

    def create_url_adapter(self, request: flask.Request | None) -> MapAdapter | None:
        """Flask checks and encodes the host for every request. Here the last result is kept."""
        if request is None:
            return super().create_url_adapter(request)
        environ, (last_site, last) = request.environ, self._last_adapter
        site = environ.get("HTTP_HOST"), request.scheme, request.root_path
        if site != last_site or not site[0] or last is None or "HTTP_UPGRADE" in environ:
            adapter = super().create_url_adapter(request)
            self._last_adapter = site, None if "HTTP_UPGRADE" in environ else adapter
            return adapter
        adapter = object.__new__(MapAdapter)
        vars(adapter).update(
            vars(last),
            path_info=request.path,
            default_method=request.method,
            query_args=request.query_string.decode(errors="replace"),
        )
        return adapter


def behind_any_proxy(app: WSGIApplication) -> WSGIApplication:
    """Anyone may send these headers, so they must shape only the answer to their own request."""
    fixed = ProxyFix(app, x_for=1, x_proto=1, x_host=1)
    forwarded = ("HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_PROTO", "HTTP_X_FORWARDED_HOST")

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ.keys().isdisjoint(forwarded):
            return fixed(environ, start_response)
        environ["werkzeug.proxy_fix.orig"] = {
            "REMOTE_ADDR": environ.get("REMOTE_ADDR"),
            "HTTP_HOST": environ.get("HTTP_HOST"),
        }
        return app(environ, start_response)

    return call
