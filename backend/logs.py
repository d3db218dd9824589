"""Logs as JSON lines on standard error, with no secrets and no user ids."""

import json
import logging
import traceback
from datetime import UTC, datetime

from backend.settings import Settings

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "data"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _first_line(record.getMessage()),
        } | {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = f"{type(error).__name__}: {_first_line(str(error))}"
            entry["stack"] = [
                f"{frame.filename}:{frame.lineno} in {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(entry, default=str)


def _first_line(text: str) -> str:
    """Database and validation errors quote the offending values on their later lines."""
    return text.partition("\n")[0]


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at warning: below it they log URLs, which can hold a receiver's secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("backend").setLevel(Settings().log_level.upper())
