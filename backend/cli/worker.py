import os
import signal
import time
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from backend.cli.local import exit_at_once, local_service
from backend.errors import Invalid
from backend.logs import configure_logging
from backend.settings import Settings
from backend.worker.celery_worker import CeleryWorker
from backend.worker.delivery import DeliveryLoop

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@click.command()
@click.option(
    "--heartbeat-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file to touch while the worker reaches the database, for a health check.",
)
def worker(heartbeat_file: Path | None) -> None:
    """Run a Celery worker, which updates experiments. Any number may run.

    It needs LINBAI_REDIS_URL, and goes on working from the database while Redis is down. SIGTERM
    lets the steps under way finish; a second signal ends it at once.
    """
    redis_url = Settings().redis_url
    if redis_url is None:
        detail = "is not set. Without Redis no worker is needed: `linbai serve` runs its own."
        raise Invalid(detail, "LINBAI_REDIS_URL")
    if heartbeat_file and not os.access(heartbeat_file.parent, os.W_OK):
        raise Invalid(f"cannot write in {heartbeat_file.parent}", "--heartbeat-file")
    configure_logging()
    threadpool_limits(1)  # workers scale by processes, and BLAS threads would fight over cores
    with local_service() as service:
        running = CeleryWorker(
            service, redis_url, heartbeat_file.touch if heartbeat_file else lambda: None
        )
        received: list[int] = []
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, frame: received.append(number))
        running.start()
        deliveries = DeliveryLoop(service)
        deliveries.start()
        click.echo("The worker is running.")
        while not received:
            if not (running.is_alive() and deliveries.is_alive()):
                click.echo("Error: A thread of the worker has died. Start it again.", err=True)
                exit_at_once(1)
            time.sleep(0.2)
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        click.echo("Finishing the steps under way.")
        running.stop()
        deliveries.stop()
    exit_at_once(0)  # Celery's exit handlers hand nudges back to Redis, which may be hung
