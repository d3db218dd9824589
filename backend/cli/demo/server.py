"""A private `linbai serve` for the demo, on a free port."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from backend.access.sessions import sign_in_link
from backend.storage.database import Database

_START_SECONDS = 60


@dataclass(frozen=True)
class DemoServer:
    url: str
    key: str
    sign_in_link: str
    process: subprocess.Popen[bytes]


@contextmanager
def demo_server(database: Path | None) -> Iterator[DemoServer]:
    """It ignores the user's LINBAI_* settings, so that no made-up data reaches a real database."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = f"lb_admin_{secrets.token_hex(24)}"
    environment = {
        name: text for name, text in os.environ.items() if not name.startswith("LINBAI_")
    }
    with tempfile.TemporaryDirectory(prefix="linbai-demo-") as folder:
        database_url = f"sqlite:///{(database or Path(folder) / 'demo.sqlite3').resolve()}"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "backend.cli", "serve", "--port", str(port)],
            env=environment | {"LINBAI_DATABASE_URL": database_url, "LINBAI_ADMIN_KEY": key},
            stdout=subprocess.DEVNULL,
        )
        try:
            _wait_until_listening(process, port)
            url = f"http://127.0.0.1:{port}"
            with closing(Database(database_url)) as opened:
                link = sign_in_link(opened, key, url, time.time())
            yield DemoServer(url, key, link, process)
        finally:
            process.terminate()
            process.wait()


def _wait_until_listening(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=1).close()
        except OSError:
            time.sleep(0.05)
        else:
            return
    raise click.ClickException("The demo's server did not start.")
