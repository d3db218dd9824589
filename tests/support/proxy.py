"""A reverse proxy on loopback that ends TLS, in front of a test's server."""

import ssl
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.certificates import certify


class Proxy(ThreadingHTTPServer):
    """Unless it `names_visitors`, it passes on whatever X-Forwarded-For it is sent."""

    def __init__(self, upstream_port, folder, names_visitors=True, keeps_host=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port, self.url = upstream_port, f"https://127.0.0.1:{self.server_port}"
        self.names_visitors, self.keeps_host = names_visitors, keeps_host
        context, certificate = certify(folder)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self._trust = ssl.create_default_context(cafile=certificate)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def way_from(self, address):
        """A transport for a visitor who has this loopback address."""
        return httpx.HTTPTransport(verify=self._trust, local_address=address)

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, headers = self.server, httpx.Headers(self.headers.items())
        headers["X-Forwarded-Proto"] = "https"
        if proxy.names_visitors:
            claimed = headers.get_list("X-Forwarded-For")
            headers["X-Forwarded-For"] = ", ".join([*claimed, self.client_address[0]])
        if not proxy.keeps_host:
            headers["X-Forwarded-Host"] = headers.pop("Host")
        body = self.rfile.read(int(headers.get("Content-Length", 0)))
        upstream = HTTPConnection("127.0.0.1", proxy.upstream_port)
        upstream.request(self.command, self.path, body, dict(headers))
        answer = upstream.getresponse()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())
        upstream.close()

    do_GET = do_POST = forward
