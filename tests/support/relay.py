"""A proxy on loopback, in front of a test's server, that fails as networks and gateways do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay(ThreadingHTTPServer):
    """Each request takes the next of `faults`, or is passed on when there are none.

    A fault is a status, "lose" (done, but never answered), "hang", "html", "cut" (half of the
    answer), "extend" (an answer with a new field) or None.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults, self.requests, self.connections = [], [], set()
        self.upstream = httpx.Client(base_url=upstream, trust_env=False, timeout=60)
        self.ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.ended.set()
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append((self.command, self.path))
        relay.connections.add(self.client_address)
        fault = relay.faults.pop(0) if relay.faults else None
        self.close_connection = fault in ("lose", "hang", "cut")
        if fault == "hang":
            relay.ended.wait()
        elif fault == "html" or isinstance(fault, int):
            self.answer(200 if fault == "html" else fault, b"<html>Gateway</html>")
        else:
            headers = dict(self.headers)
            answer = relay.upstream.request(self.command, self.path, content=body, headers=headers)
            content = answer.content
            if fault == "extend":
                content = json.dumps(answer.json() | {"added_later": 1}).encode()
            if fault != "lose":
                self.answer(answer.status_code, content, cut=fault == "cut")

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def answer(self, status, content, cut=False):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)

    def log_message(self, *arguments):
        pass
