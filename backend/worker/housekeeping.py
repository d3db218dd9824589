"""Lets go of data whose time has come, in the background. Any number of processes may run it."""

import logging
import threading
import time
from itertools import count

from backend.errors import Unavailable
from backend.experiments.deletion import is_deleting
from backend.experiments.retention import forget_due
from backend.service import Service
from backend.storage import space

logger = logging.getLogger(__name__)

ROUND_SECONDS = 5
_WORK_SECONDS = 0.5  # between looks at whether the process is stopping
_ROUNDS_PER_LOG = 12  # a long read may have kept an erasure from emptying SQLite's log


def keep_house(service: Service, until: float) -> bool:
    """False if work is left when `time.monotonic()` passes `until`."""
    if not forget_due(service, until):
        return False
    # Shrinking beside a deletion would move the very pages that it is about to free.
    return is_deleting(service) or space.give_back(service.database, until)


def run_housekeeping(service: Service, stopping: threading.Event) -> None:
    for number in count(1):
        if stopping.wait(ROUND_SECONDS):
            return
        try:
            while not (stopping.is_set() or keep_house(service, time.monotonic() + _WORK_SECONDS)):
                pass
            if number % _ROUNDS_PER_LOG == 0:
                space.empty_log(service.database)
        except Unavailable as error:
            logger.warning("Housekeeping is waiting for the database: %s", error.__cause__ or error)
        except Exception:
            logger.exception("Housekeeping failed")
