import errno
import gc
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import click
from threadpoolctl import threadpool_limits

from backend.access.sessions import sign_in_link
from backend.app import start_web_process
from backend.cli.local import exit_at_once, local_service
from backend.logs import configure_logging
from backend.service import Service
from backend.settings import Settings
from backend.web.server import process
from backend.worker.broker import check_redis_url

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
    with _explaining_why_not(host, port):
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()  # before the first key is shown
    shown_host = f"[{host}]" if ":" in host else host
    url = f"http://{shown_host}:{port}"
    with local_service() as service:
        own_url = f"http://localhost:{port}" if ip_address(address[0]).is_unspecified else url
        _say_how_to_sign_in(service, str(service.settings.public_url or own_url).rstrip("/"))
    configure_logging()
    threadpool_limits(1)  # on small matrices BLAS threads only fight the server's
    app = start_web_process(Settings())
    # A request drops the GIL at each query, and beside a solver waits this long to get it back.
    sys.setswitchinterval(0.001)
    gc.freeze()  # else every full collection walks all that was imported, and stalls requests
    gc.set_threshold(50_000)  # a batch's objects then die before any collection has walked them

    def listen() -> socket.socket:
        both = family == socket.AF_INET6 and ip_address(address[0]).is_unspecified
        click.echo(f"Serving on {url}")
        with _explaining_why_not(host, port):
            return socket.create_server(address, family=family, dualstack_ipv6=both)

    service = app.extensions["linbai"]
    process.run(app, service, listen)
    service.database.close()
    exit_at_once(0)  # Python's own exit can crash a thread that is in a solver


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


@contextmanager
def _explaining_why_not(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror
        if error.errno == errno.EADDRINUSE:
            cause = "it is already in use. Stop the other server, or choose another --port."
        raise click.ClickException(f"Cannot listen on {host}:{port}: {cause}") from error
