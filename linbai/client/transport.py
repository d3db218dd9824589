"""HTTP with pooled connections, timeouts, and retries that never do a thing twice."""

import json
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime
from typing import Any
from urllib.parse import quote
from uuid import UUID

import httpx

from linbai.client.errors import ApiError, Unreachable

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
# After these the server has done nothing. After a gateway's 502 or 504, it may have.
_NOT_DONE = (429, 503)
_PASSING = (*_NOT_DONE, 502, 504)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def path(*parts: str) -> str:
    """A path whose parts stay parts, whatever they hold."""
    if any(part in ("", ".", "..") for part in parts):
        raise ValueError("an id or slug cannot be empty, '.' or '..'")
    return "/".join(quote(part, safe="") for part in parts)


class Transport:
    def __init__(self, url: str, key: str, *, timeout: float, retries: int) -> None:
        base = url.rstrip("/").removesuffix("/api/v1")
        try:
            parsed = httpx.URL(base)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("the URL must look like http://127.0.0.1:8000 or https://example.com")
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("the key is empty, or has characters that no key has")
        if retries < 0 or timeout <= 0:
            raise ValueError("retries must be 0 or more, and timeout more than 0")
        self.url = str(parsed.copy_with(userinfo=b""))
        self.timeout = timeout
        self._retries = retries
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {key}", "User-Agent": "linbai-client"},
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        route: str,
        body: Mapping[str, Any] | bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = True,
        idempotency_key: str | None = None,
        timeout: float | None = None,
        budget: float | None = None,
    ) -> Any:
        """The answer's JSON. `timeout` bounds each wait, and `budget` all attempts together."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/octet-stream"
        elif body is not None:
            headers["Content-Type"] = "application/json"
            body = json.dumps(dict(body), default=_as_json).encode()
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = self._http.build_request(
            method, route, content=body, params=params, headers=headers
        )
        response = self._send(request, repeatable, timeout or self.timeout, budget)
        if method == "DELETE" or response.status_code == 204:
            return None
        if (answer := _json_object(response)) is None:
            raise Unreachable(f"{self.url} did not answer with JSON; is it a LinBAI server?")
        return answer

    def download(self, route: str, query: Mapping[str, Any] | None = None) -> Iterator[bytes]:
        request = self._http.build_request("GET", route, params=query)
        with closing(self._send(request, True, self.timeout, None, stream=True)) as response:
            try:
                yield from response.iter_bytes()
            except httpx.RequestError as error:
                raise Unreachable(f"the download from {self.url} was cut short: {error}") from error

    def _send(
        self,
        request: httpx.Request,
        repeatable: bool,
        timeout: float,
        budget: float | None,
        *,
        stream: bool = False,
    ) -> httpx.Response:
        deadline = time.monotonic() + (budget or float("inf"))
        attempt, maybe_done = 0, False
        while True:
            wait = max(min(timeout, deadline - time.monotonic()), 0.001)
            request.extensions["timeout"] = httpx.Timeout(wait).as_dict()
            pause = _FIRST_PAUSE * 2 ** min(attempt, 5) * random.uniform(0.5, 1.5)
            failure: ApiError | Unreachable
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
            except httpx.RequestError as error:
                failure = Unreachable(f"no answer from {self.url}: {str(error) or 'timed out'}")
                failure.__cause__ = error
                passing, not_done = True, isinstance(error, _NOT_SENT)
            else:
                if maybe_done and request.method == "DELETE" and response.status_code == 404:
                    return response
                failure = _refusal(response)
                passing, not_done = failure.status in _PASSING, failure.status in _NOT_DONE
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, float(asked)) if asked.isdecimal() else pause
            maybe_done = maybe_done or not not_done
            in_time = pause <= _LONGEST_PAUSE and time.monotonic() + pause < deadline
            if not (passing and (repeatable or not_done) and attempt < self._retries and in_time):
                raise failure
            time.sleep(pause)
            attempt += 1


def _refusal(response: httpx.Response) -> ApiError:
    detail = response.reason_phrase
    if response.has_redirect_location:
        detail = f"redirected to {response.headers['Location']}; use that server's URL"
    return ApiError(response.status_code, _json_object(response) or {"detail": detail})


def _json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        answer = response.json()
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's arrays and numbers
        return value.tolist()
    if hasattr(value, "__float__"):  # Decimal, in which shops keep amounts
        return float(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
