"""HTTP over plain sockets, for clients that misbehave."""

import http.client
import json
import socket

from tests.support.api import ADMIN_KEY

KEY = f"Authorization: Bearer {ADMIN_KEY}"


def head(line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def post(path, body, *headers):
    data = json.dumps(body).encode()
    return head(f"POST /api/v1{path}", KEY, f"Content-Length: {len(data)}", *headers) + data


def connect(port, data=b""):
    """Its small buffer makes the server feel at once that it does not read."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    client.sendall(data)
    return client


def answer(client):
    """The status and headers of the next answer. `read()` gives its body."""
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def is_waiting(client):
    """Open, with nothing to read."""
    client.settimeout(0)
    try:
        client.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return True
    except ConnectionError:
        return False
    finally:
        client.settimeout(60)
    return False
