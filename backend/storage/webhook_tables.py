"""The tables of webhooks, in and out. Secrets are stored as given, because an HMAC needs them."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text, true

from backend.storage.tables import RowId, experiment_id, metadata


def _secrets() -> list[Column[Any]]:
    return [
        Column("secret", Text, nullable=False),
        Column("old_secrets", JSON, nullable=False, server_default="[]"),
    ]


sources = Table(
    "sources",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("public_id", Text, nullable=False, unique=True),
    experiment_id(index=True),
    Column("created_at", Double, nullable=False),
    Column("scheme", Text, nullable=False),
    Column("mapping", JSON, nullable=False),  # whole, so that a new default changes no source
    Column("needs_secret", Boolean, nullable=False),
    Column("count_trials", Boolean, nullable=False, server_default=true()),
    Column("signature_failures", JSON(none_as_null=True)),
    *_secrets(),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("source_id", Integer, ForeignKey("sources.id", ondelete="CASCADE"), nullable=False),
    Column("at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("detail", Text),
    Column("event_id", Text),
    Column("event_type", Text),
    Column("suggestion_id", Text),
    Column("value", Double),
    Column("counted_value", Double),
    Index(None, "source_id", "status", "id"),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("public_id", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("url", Text, nullable=False),
    Column("events", JSON, nullable=False),
    Column("format", Text, nullable=False, server_default="standard"),
    Column("disabled_at", Double),
    Column("claimed_until", Double, nullable=False, server_default="0"),  # by whoever is sending
    *_secrets(),
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("public_id", Text, nullable=False),  # the webhook-id of every attempt
    Column(
        "subscription_id",
        Integer,
        ForeignKey("subscriptions.id", ondelete="CASCADE"),
        nullable=False,
        index=True,
    ),
    # Null for a test, and once the experiment is deleted.
    Column("experiment_id", Integer, ForeignKey("experiments.id", ondelete="CASCADE"), index=True),
    Column("created_at", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("due_at", Double, index=True),  # null unless pending
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("attempted_at", Double),
    Column("response_status", Integer),
    Column("detail", Text),
    Column("history", JSON, nullable=False, server_default="[]"),  # the attempts, oldest first
    sqlite_autoincrement=True,
)
