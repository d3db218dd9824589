"""Tables for rewards that come in parts: orders, refunds and metrics.

A `measure` is 0 for the reward, and n for the experiment's n-th metric.
"""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from backend.storage.tables import experiment_id, metadata

reward_events = Table(
    "reward_events",
    metadata,
    experiment_id(primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("number", Integer, primary_key=True),  # in order of arrival
    Column("measure", Integer, nullable=False),
    Column("event_id", Text),
    Column("order_id", Text),
    Column("refund", Text),
    Column("amount", Double, nullable=False),  # as it was sent
    Column("currency", Text),
    Column("value", Double, nullable=False),  # in the experiment's currency
    Column("occurred_at", Double),
    Column("received_at", Double, nullable=False),
    Column("late", Boolean, nullable=False),
    Index(None, "experiment_id", "order_id"),
    sqlite_with_rowid=False,
)

# Events that came before the order that they name.
early_events = Table(
    "early_events",
    metadata,
    experiment_id(primary_key=True),
    Column("order_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("received_at", Double, nullable=False),
    Column("reward", JSON, nullable=False),
    Index(None, "experiment_id", "received_at"),
)

# Sums of values that may yet change: each metric's, and the reward's totals so far.
running_tallies = Table(
    "running_tallies",
    metadata,
    experiment_id(primary_key=True),
    Column("phase", Integer, primary_key=True),
    Column("measure", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),
    Column("bin", Integer, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("total", Double, nullable=False),  # of the values less the least possible
    Column("squares", Double, nullable=False),
    sqlite_with_rowid=False,
)
