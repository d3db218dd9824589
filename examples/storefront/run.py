"""Starts LinBAI, sets it up for the shop in site/, and serves that shop as static files."""

import json
import shutil
import signal
import tempfile
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import click

from backend.cli.demo.server import demo_server
from linbai.client import Client

HERE = Path(__file__).parent
EXPERIMENTS = json.loads((HERE / "experiments.json").read_text(encoding="utf-8"))


class QuietFiles(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")  # each start has another key
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def publish(folder: Path, url: str, key: str) -> None:
    """What you would do by hand, once: write the server's address and the key into the pages."""
    shutil.copytree(HERE / "site", folder, dirs_exist_ok=True)
    for page in folder.glob("*.html"):
        text = page.read_text(encoding="utf-8").replace("https://linbai.example", url)
        page.write_text(text.replace("lb_public_YOUR_KEY", key), encoding="utf-8")


@click.command(help=__doc__)
@click.option("--port", default=5060, help="The shop's port.")
def main(port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that LinBAI is stopped too
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        try:
            files = ThreadingHTTPServer(("127.0.0.1", port), partial(QuietFiles, directory=folder))
        except OSError as error:
            raise click.ClickException(f"Port {port}: {error.strerror}. Try --port.") from None
        shop, alias = (f"http://{host}:{files.server_port}" for host in ("127.0.0.1", "localhost"))
        with files, demo_server(None) as server, Client(server.url, server.key) as linbai:
            for experiment in EXPERIMENTS:
                linbai.create_experiment(**experiment)
            key = linbai.create_key("Storefront", "public", origins=[shop, alias])["key"]
            publish(Path(folder), server.url, key)
            click.echo(f"Dashboard: {server.sign_in_link}\nAdmin key: {server.key}")
            click.echo(f"A preview: {shop}/?{urlencode({'linbai': 'headline:seconds'})}")
            click.echo(f"The shop:  {shop}/ (until Ctrl-C)")
            files.serve_forever()


if __name__ == "__main__":
    main()
