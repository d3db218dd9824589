"""One attempt to post an event: no redirects, no proxy, and one deadline for the whole of it."""

import asyncio
import os
import socket
import ssl
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx

from backend.subscriptions.addresses import refusal

DEADLINE_SECONDS = 20  # Standard Webhooks advises 15 to 30
_CONNECT_SECONDS = 3  # for an address that has another after it


@dataclass(frozen=True)
class Attempt:
    status: int | None = None
    failure: str | None = None
    retry_after: float = 0


def send(
    url: str,
    headers: dict[str, str],
    body: str,
    *,
    allow_private: bool,
    deadline: float = DEADLINE_SECONDS,
) -> Attempt:
    # A socket's timeout starts again with every byte, so the deadline needs an event loop.
    # asyncio.run() would then wait for a name lookup that hangs.
    loop = asyncio.new_event_loop()
    try:
        posting = _post(httpx.URL(url), headers, body, allow_private)
        return loop.run_until_complete(asyncio.wait_for(posting, deadline))
    except TimeoutError:
        return Attempt(failure=f"No answer within {deadline:g} seconds.")
    except socket.gaierror:
        return Attempt(failure="The host name was not found.")
    except (httpx.TransportError, OSError) as error:
        return Attempt(failure=_explain(error))
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


async def _post(url: httpx.URL, headers: dict[str, str], body: str, allow_private: bool) -> Attempt:
    name = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    reasons = {
        str(one[4][0]): refusal(str(one[4][0]), allow_private=allow_private) for one in found
    }
    allowed = [address for address, reason in reasons.items() if reason is None]
    if not allowed:
        return Attempt(failure=f"Not sent: the host has {next(iter(reasons.values()))}.")

    def request_to(address: str, connect_seconds: float | None) -> httpx.Request:
        # The request names the checked address, so no second lookup can answer differently.
        return httpx.Request(
            "POST",
            url.copy_with(host=address),
            headers={
                "Host": url.netloc.decode(),
                "Content-Type": "application/json",
                "User-Agent": "LinBAI",
                **headers,
            },
            content=body.encode(),
            extensions={"sni_hostname": name, "timeout": {"connect": connect_seconds}},
        )

    async with httpx.AsyncHTTPTransport() as transport:
        for address in allowed[:-1]:
            try:
                return await _exchange(transport, request_to(address, _CONNECT_SECONDS))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await _exchange(transport, request_to(allowed[-1], None))


async def _exchange(transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> Attempt:
    response = await transport.handle_async_request(request)
    await response.aclose()  # unread: its size and its content are the receiver's to choose
    status = response.status_code
    if response.is_success:
        return Attempt(status)
    advice = " Redirects are not followed." if response.is_redirect else ""
    retry_after = _seconds_to_wait(response.headers.get("Retry-After", ""))
    return Attempt(status, f"The receiver answered {status}.{advice}", retry_after)


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds seconds or a date."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        date = parsedate_tz(retry_after)
        return max(mktime_tz(date) - time.time(), 0) if date else 0
    except (ValueError, OverflowError):
        return 0


def _explain(error: BaseException) -> str:
    """From the system's own words, never from what the receiver sent."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"The certificate was refused: {cause.verify_message.rstrip('.')}."
        if isinstance(cause, ssl.SSLError):
            return "The TLS connection failed."
        if isinstance(cause, OSError) and cause.errno:
            return f"The connection failed: {os.strerror(cause.errno)}."
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ProtocolError):
        return "The receiver gave no HTTP answer."
    return "The connection failed."
