"""A source's or a subscription's secret, and the one before it, which works a while longer."""

from datetime import datetime
from typing import Any

from backend.schemas.base import as_time
from backend.storage.bulk import AnyRow


def rotated(row: AnyRow, secret: str, overlap_seconds: float, now: float) -> dict[str, Any]:
    """The new values of the row's secret columns."""
    if not overlap_seconds:
        return {"secret": secret, "old_secret": None, "old_secret_expires_at": None}
    if secret == row.secret:
        return {"secret": secret}  # a repeated request must not push out the real old secret
    return {
        "secret": secret,
        "old_secret": row.secret,
        "old_secret_expires_at": now + overlap_seconds,
    }


def overlap_end(row: AnyRow, now: float) -> datetime | None:
    ends_at = row.old_secret_expires_at
    return as_time(ends_at) if ends_at is not None and now < ends_at else None


def valid_secrets(row: AnyRow, now: float) -> list[str]:
    return [row.secret, row.old_secret] if overlap_end(row, now) else [row.secret]
