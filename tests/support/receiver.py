"""A receiver of events, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Receiver(ThreadingHTTPServer):
    """Each request takes the next of `answers`, or 204 when there are none.

    An answer is a status, (status, headers), "hang" (until `release`), "trickle" or "drop".
    """

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook?token=1"
        self.answers, self.requests = list(answers), []
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a sender that gave up has closed the connection


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = receiver.answers.pop(0) if receiver.answers else 204
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.requests.append(SimpleNamespace(path=self.path, headers=headers, body=body))
        if answer == "drop":
            return
        if answer == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not receiver.release.wait(0.05):
                self.wfile.write(b"z")
            return
        if answer == "hang":
            receiver.release.wait()
            answer = 204
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
