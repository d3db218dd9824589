"""The Celery app. Its one task names an experiment that has work, and may be lost or repeated."""

import ssl
from urllib.parse import urlsplit

from celery import Celery

from backend.errors import Invalid

QUEUE = "linbai"
ADVANCE = "linbai.advance"
_SOCKET_SECONDS = 2


def check_redis_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
        usable = usable and int(parts.path.strip("/") or 0) >= 0
    except ValueError:
        usable = False
    if not usable:
        detail = "must look like redis://:password@host:6379/0, or rediss:// for TLS"
        raise Invalid(detail, "LINBAI_REDIS_URL")


def celery_app(redis_url: str) -> Celery:
    check_redis_url(redis_url)
    app = Celery("linbai", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these do not give way to another project's CELERY_BROKER_URL.
        broker_read_url=redis_url,
        broker_write_url=redis_url,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
            "ack_emulation": False,  # a dead worker's tasks need no redelivery: sweeps find them
        },
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    if urlsplit(redis_url).scheme == "rediss":
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Celery's default is none
    return app
