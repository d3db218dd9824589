"""The Celery app. Its one task names an experiment that has work, and may be lost or repeated."""

import inspect
from typing import Any
from urllib.parse import quote, urlsplit

from celery import Celery
from redis.connection import SSLConnection, parse_url

from backend.errors import Invalid

QUEUE = "linbai"
ADVANCE = "linbai.advance"
_SOCKET_SECONDS = 2
_PASSED_ON = (
    "socket_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "health_check_interval",
    "retry_on_timeout",
    "client_name",
)


def check_redis_url(url: str) -> None:
    _read(url)


def _read(url: str) -> tuple[str, dict[str, Any], dict[str, Any] | None]:
    """The address, the connection's options and those of TLS. Celery cannot read a query."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("redis", "rediss") or not parts.hostname or parts.port == 0:
            raise ValueError
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        if (number := options.get("db", int(parts.path.strip("/") or 0))) < 0:
            raise ValueError
    except ValueError:
        detail = "must look like redis://:password@host:6379/0?socket_timeout=2"
        raise Invalid(f"{detail}, or rediss:// for TLS", "LINBAI_REDIS_URL") from None
    user, password = (quote(options.get(key, ""), safe="") for key in ("username", "password"))
    address = f"{parts.scheme}://{user}:{password}@{parts.netloc.rpartition('@')[2]}/{number}"
    passed_on = {name: options[name] for name in _PASSED_ON if name in options}
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    if parts.scheme == "rediss":
        return address, passed_on, _checked_tls(tls)
    if tls:
        raise Invalid("has options for TLS, so it must begin with rediss://", "LINBAI_REDIS_URL")
    return address, passed_on, None


def _checked_tls(options: dict[str, Any]) -> dict[str, Any]:
    """Celery's own default checks nothing."""
    if unknown := options.keys() - inspect.signature(SSLConnection).parameters.keys():
        raise Invalid(f"has the unknown option {min(unknown)}", "LINBAI_REDIS_URL")
    demand = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise Invalid("ssl_cert_reqs must be required, optional or none", "LINBAI_REDIS_URL")
    return {"ssl_check_hostname": demand != "none"} | options | {"ssl_cert_reqs": demand}


def celery_app(redis_url: str) -> Celery:
    address, options, tls = _read(redis_url)
    app = Celery("linbai", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these do not give way to another project's CELERY_BROKER_URL.
        broker_read_url=address,
        broker_write_url=address,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
            "ack_emulation": False,  # a dead worker's tasks need no redelivery: sweeps find them
            **options,
        },
        broker_use_ssl=tls,
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return app
