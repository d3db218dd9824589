"""Sends the outbox and keeps house, in the background. Any number of processes may do so."""

import logging
import threading
from functools import partial

from backend.access.signing import standard_headers
from backend.errors import Unavailable
from backend.service import Service
from backend.subscriptions import outbox
from backend.subscriptions.sending import Attempt, send
from backend.worker.housekeeping import run_housekeeping

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5


def deliver_next(service: Service, subscription_id: int) -> bool:
    """Claims, sends outside any transaction, then marks. False if there was nothing to claim."""
    claimed = outbox.claim(service, subscription_id)
    if claimed is None:
        return False
    headers = standard_headers(claimed.secrets, claimed.message_id, service.clock(), claimed.body)
    allow_private = service.settings.allow_private_webhooks
    try:
        attempt = send(claimed.url, headers, claimed.body, allow_private=allow_private)
    except Exception:
        logger.exception("An event could not be sent")
        attempt = Attempt(failure="The server failed to send it. Its log has the error.")
    outbox.mark(service, claimed, attempt)
    return True


class DeliveryLoop:
    """A thread for each subscription that has work, so a slow receiver holds up only itself."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        housekeeping = partial(run_housekeeping, service, self._stopping)
        self._threads = [
            threading.Thread(target=self._run, name="deliveries", daemon=True),
            threading.Thread(target=housekeeping, name="housekeeping", daemon=True),
        ]
        self._senders: dict[int, threading.Thread] = {}

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def stop(self) -> None:
        """Waits for the attempts under way, which their deadline bounds."""
        self._stopping.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        for sender in self._senders.values():
            sender.join()

    def _run(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            try:
                self._start_senders()
            except Exception as error:
                _report(error)
                self._stopping.wait(2)

    def _start_senders(self) -> None:
        self._senders = {key: one for key, one in self._senders.items() if one.is_alive()}
        for due in set(outbox.due_subscriptions(self._service)) - self._senders.keys():
            sender = threading.Thread(target=self._drain, args=(due,), name="sender", daemon=True)
            sender.start()
            self._senders[due] = sender

    def _drain(self, subscription_id: int) -> None:
        try:
            while not self._stopping.is_set() and deliver_next(self._service, subscription_id):
                pass
        except Exception as error:
            _report(error)


def _report(error: Exception) -> None:
    if isinstance(error, Unavailable):
        logger.warning("Events are waiting for the database: %s", error.__cause__ or error)
    else:
        logger.error("Sending events failed", exc_info=error)
