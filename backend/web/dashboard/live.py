"""Pages that refresh themselves, at a bounded cost to the server.

The script asks for a page's live part again and again. Everyone who watches one page shares one
rendering of it, and a costly page is refreshed less often.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from cachetools import TLRUCache
from flask import Flask, Response, current_app, request

from backend.web.dashboard.access import current_viewer
from backend.web.dashboard.rendering import render, render_page

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 10.0
_CPU_SHARE = 0.02  # of one core, for each page that is being watched
_KEPT_PAGES = 64


class _Rendering(NamedTuple):
    html: str
    seconds: float


_lock = threading.Lock()


def live_page(template: str, part: str, load: Callable[[], dict[str, Any]]) -> Response:
    """`template` includes `part`, which must hold nothing of one session, such as a CSRF token."""
    if "X-Live" not in request.headers:
        started = time.thread_time()
        context = load()
        return render_page(template, refresh_seconds=_seconds_after(started), **context)
    # The whole URL, since a page can show the host and scheme that its viewer's headers claim.
    key = (request.url_root, request.full_path, current_viewer())
    recent: TLRUCache[object, _Rendering] = current_app.extensions["live_pages"]
    with _lock:
        rendering = recent.get(key)
        if rendering is None:
            started = time.thread_time()
            html = render(part, **load())
            rendering = recent[key] = _Rendering(html, _seconds_after(started))
    headers = {"X-Live": f"{rendering.seconds:.1f}"}
    return Response(rendering.html, headers=headers, mimetype="text/html")


def set_up(app: Flask) -> None:
    app.extensions["live_pages"] = TLRUCache(_KEPT_PAGES, _expiry, app.extensions["linbai"].clock)


def _expiry(_key: object, rendering: _Rendering, now: float) -> float:
    return now + 0.9 * rendering.seconds  # a lone watcher's next request finds it gone


def _seconds_after(started: float) -> float:
    spent = time.thread_time() - started
    return min(max(spent / _CPU_SHARE, _SHORTEST_SECONDS), _LONGEST_SECONDS)
