"""Declares a route once: who may call it, what it reads, what it answers, and its OpenAPI entry."""

import re
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from flask import Response, request
from flask_openapi.blueprint import APIBlueprint
from pydantic import BaseModel, Field, create_model

from backend.schemas.base import Input
from backend.web.api import cors
from backend.web.api.access import KeyQuery, Roles, require, service
from backend.web.api.parsing import MAX_BODY_BYTES, MAX_IDEMPOTENCY_KEY, parse_body, parse_query
from backend.web.api.problems import MEDIA_TYPE

View = TypeVar("View", bound=Callable[..., Any])

PREFIX = "/api/v1"
_PROBLEM = {
    "description": "An RFC 9457 problem",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class _IdempotencyHeader(BaseModel):
    key: str = Field(default="", alias="Idempotency-Key", max_length=MAX_IDEMPOTENCY_KEY)


class Routes(APIBlueprint):
    def __init__(
        self, name: str, prefix: str = PREFIX, failures: dict[str, Any] | None = None
    ) -> None:
        """`failures` are the errors, by status, that are not RFC 9457 problems."""
        self._failures = failures or {}
        super().__init__(name, __name__, url_prefix=prefix, abp_tags=[{"name": name}])

    def add(
        self,
        method: str,
        rule: str,
        roles: Roles,
        *,
        status: int = 200,
        max_bytes: int = MAX_BODY_BYTES,
        idempotent: bool = False,
        raw_body: str | None = None,
        raw_answer: str | None = None,
    ) -> Callable[[View], View]:
        """The view's `body`, `query` and return annotations are its schemas.

        A view that reads its own body, or returns a Response, names the media type in `raw_body`
        or `raw_answer`.
        """

        def register(view: View) -> View:
            hints = get_type_hints(view)
            body, query, returns = hints.get("body"), hints.get("query"), hints["return"]
            key_query = KeyQuery if "public" in roles else None
            if key_query:
                self.add_url_rule(rule, "preflight", _preflight, methods=["OPTIONS"])

            def handle(**arguments: Any) -> Response:
                if roles:
                    require(roles)
                if query:
                    arguments["query"] = parse_query(query)
                elif roles and request.query_string:
                    parse_query(key_query or Input)
                if body:
                    arguments["body"] = parse_body(body, max_bytes)
                elif method == "POST" and not raw_body:
                    parse_body(Input, max_bytes)
                answer = view(**arguments)
                if isinstance(answer, BaseModel):
                    return Response(
                        answer.model_dump_json(), status, content_type="application/json"
                    )
                return Response(status=204) if answer is None else answer

            path: dict[str, Any] = dict.fromkeys(re.findall(r"<(?:\w+:)?(\w+)>", rule), (str, ...))
            schemas = {
                "path": create_model("Path", **path) if path else None,
                "header": _IdempotencyHeader if idempotent else None,
                "query": query or key_query,
                "body": body,
            }
            handle.__name__, handle.__doc__ = view.__name__, view.__doc__
            handle.__annotations__ = {part: model for part, model in schemas.items() if model}
            # flask-openapi writes the spec only. Its parser hides the cause of bad JSON, and
            # rebuilds a JSON schema on every request.
            handle.__dict__["__delay_validate_request__"] = True
            answers: dict[str, Any] = {"204": None}
            if returns is not type(None):
                answers = {str(status): _raw(raw_answer) if raw_answer else returns}
            getattr(self, method.lower())(
                rule,
                operation_id=view.__name__,
                security=[{"key": []}] if roles else None,
                responses=answers | self._failures | {"422": _PROBLEM, "default": _PROBLEM},
                openapi_extensions={"x-roles": list(roles)},
                **({"request_body": _raw(raw_body) | {"required": True}} if raw_body else {}),
            )(handle)
            return view

        return register


def _preflight(**_: str) -> Response:
    return cors.preflight(service())


def _raw(media_type: str) -> dict[str, Any]:
    schema = {} if media_type.endswith("json") else {"type": "string", "format": "binary"}
    return {"content": {media_type: {"schema": schema}}}
