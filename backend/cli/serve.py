import errno
import gc
import multiprocessing
import os
import socket
import sys
import threading
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

import click
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server
from threadpoolctl import threadpool_limits

from backend.access.sessions import sign_in_link
from backend.app import start_web_process
from backend.cli.local import local_service
from backend.logs import configure_logging
from backend.service import Service
from backend.settings import Settings
from backend.worker.broker import check_redis_url

THREADS = 64  # most of them wait for a shared commit
SHUTDOWN_SECONDS = 20
WEAK_KEY = (
    "Warning: LINBAI_ADMIN_KEY is weak. It can be guessed, and it is refused while someone is "
    "guessing. Use 32 or more random characters: openssl rand -hex 24"
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
def serve(host: str, port: int) -> None:
    """Serve the API and the dashboard.

    With no LINBAI_REDIS_URL the worker runs in this process. An empty or older SQLite file is
    migrated first.
    """
    if redis_url := Settings().redis_url:
        check_redis_url(redis_url)
    address = _free_address(host, port)
    shown_host = f"[{host}]" if ":" in host else host
    url = f"http://{shown_host}:{port}"
    with local_service() as service:
        own_url = f"http://localhost:{port}" if ip_address(address).is_unspecified else url
        _say_how_to_sign_in(service, str(service.settings.public_url or own_url).rstrip("/"))
    click.echo(f"Serving on {url}")
    Server(
        "linbai",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        blocking_threads=THREADS,
        workers_kill_timeout=SHUTDOWN_SECONDS,
        log_level=LogLevels.error,
    ).serve(target_loader=_load_app, wrap_loader=False)


def _say_how_to_sign_in(service: Service, url: str) -> None:
    if key := service.keys.create_first_admin():
        click.echo(f"Your admin key, shown only this once: {key}")
    elif configured := service.settings.admin_key:
        click.echo("Your admin key is the value of LINBAI_ADMIN_KEY.")
        if service.keys.admin_key_is_weak:
            click.echo(WEAK_KEY, err=True)
        if sys.stdout.isatty():  # whoever reads a log must not get in
            key = configured.get_secret_value()
    else:
        click.echo("For another admin key, run: linbai keys create --role admin")
    if key:
        link = sign_in_link(service.database, key, url, service.clock())
        click.echo(f"This link signs in to the dashboard once, within an hour: {link}")


def _free_address(host: str, port: int) -> str:
    """Granian sets SO_REUSEPORT, so a second server would silently take half of the requests."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        cause = error.strerror
        if error.errno == errno.EADDRINUSE:
            cause = "it is already in use. Stop the other server, or choose another --port."
        raise click.ClickException(f"Cannot listen on {host}:{port}: {cause}") from error
    return str(address[0])


def _load_app() -> Callable[..., Any]:
    """Runs in the process that Granian starts."""
    configure_logging()
    threadpool_limits(1)  # on small matrices BLAS threads only fight the server's
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    app = start_web_process(Settings())
    # A request drops the GIL at each query, and beside a solver waits this long to get it back.
    sys.setswitchinterval(0.001)
    gc.freeze()  # else every full collection walks all that was imported, and stalls requests
    return app


def _exit_with_parent() -> None:
    """After `kill -9` of the command, no orphan may keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
