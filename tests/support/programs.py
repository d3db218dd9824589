"""Outside programs that tests start for themselves, on free loopback ports."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest


def find_program(name):
    """Its path. Where it is missing the test is skipped, except in CI, where it fails."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    path = str(debian[-1]) if debian else shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


_reserved = []


def free_port():
    """It stays bound, so that no other test is given it while its server is down."""
    probe = socket.socket()
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.bind(("127.0.0.1", 0))
    if sys.platform == "linux":  # elsewhere a server could not share the address
        _reserved.append(probe)
    return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, patience=90):
    """The first true value of `condition()`. The patience only keeps a failure from hanging."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value
