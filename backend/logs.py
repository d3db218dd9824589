"""Logs as JSON lines on standard error, with no secrets and no user ids."""

import logging
import traceback
from typing import Any

from pythonjsonlogger import core, json

from backend.settings import Settings


class JsonFormatter(json.JsonFormatter):
    def __init__(self) -> None:
        # Celery's `data` holds a task's arguments.
        super().__init__(timestamp="time", reserved_attrs=[*core.RESERVED_ATTRS, "data"])

    def add_fields(self, entry: dict[str, Any], record: logging.LogRecord, _: object) -> None:
        entry.update(level=record.levelname.lower(), logger=record.name)
        super().add_fields(entry, record, {"message": _first_line(record.getMessage())})
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = f"{type(error).__name__}: {_first_line(str(error))}"
            frames = traceback.extract_tb(error.__traceback__)
            entry["stack"] = [f"{at.filename}:{at.lineno} in {at.name}" for at in frames]


def _first_line(text: str) -> str:
    """Database and validation errors quote the offending values on their later lines."""
    return text.partition("\n")[0]


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at warning: below it they log URLs, which can hold a receiver's secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("backend").setLevel(Settings().log_level.upper())
