"""A site of static pages, on another origin than LinBAI's."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.node import SLOW_TIMERS


class Shop(ThreadingHTTPServer):
    """Serves `pages` by path, and keeps what is `posted`. `key` is a public key for it."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.pages, self.posted = f"http://127.0.0.1:{self.server_port}", {}, []
        new = {"name": "Shop", "role": "public", "origins": [self.url]}
        self.key = server.api.ok("POST", "/keys", new)["key"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, head, body, path="/"):
        start = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
        self.pages[path] = f"{start}{head}<body>{body}</body>"
        return self.url + path

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self._answer(self.server.pages.get(path, ""), "javascript" if ".js" in path else "html")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.posted.append((self.path, body))
        self._answer("", "html")

    def _answer(self, text, kind):
        self.send_response(200)
        self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def slow_down(page):
    """Stretches the page's timeouts and animations, so that a busy machine meets them."""
    page.add_init_script(SLOW_TIMERS)
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 1 / 60})
