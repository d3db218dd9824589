"""Rewards that add up, currencies, and metrics with guardrails."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_EXPERIMENT_COUNTERS = (
    "watched_phases",
    "accruing",
    "revisions",
    "late_events",
    "placeholder_users",
)


def upgrade() -> None:
    for column in (
        sa.Column("combine", sa.Text(), nullable=False, server_default="first"),
        sa.Column("currency", sa.Text()),
        sa.Column("rates", sa.JSON()),
        sa.Column("metrics", sa.JSON()),
        sa.Column("suspects", sa.JSON()),
        sa.Column("currencies", sa.Text()),
    ):
        op.add_column("experiments", column)
    for name in _EXPERIMENT_COUNTERS:
        op.add_column("experiments", _counter(name))
    op.add_column("arms", _counter("accruing"))
    op.add_column("arms", sa.Column("accrued", sa.Double(), nullable=False, server_default="0"))
    op.add_column("checkpoints", sa.Column("metric_state", sa.LargeBinary()))
    op.add_column("checkpoints", sa.Column("metric_report", sa.LargeBinary()))
    _create(
        "reward_events",
        ("sequence", "number"),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("measure", sa.Integer(), nullable=False),
        sa.Column("event_id", sa.Text()),
        sa.Column("order_id", sa.Text()),
        sa.Column("refund", sa.Text()),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("currency", sa.Text()),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("occurred_at", sa.Double()),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("late", sa.Boolean(), nullable=False),
    )
    _create(
        "early_events",
        ("order_id", "key"),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("reward", sa.JSON(), nullable=False),
    )
    key = ("phase", "measure", "arm", "bin")
    _create(
        "running_tallies",
        key,
        *(sa.Column(name, sa.Integer(), nullable=False) for name in key),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("squares", sa.Double(), nullable=False),
    )
    for table, name in (("reward_events", "order_id"), ("early_events", "received_at")):
        op.create_index(f"ix_{table}_experiment_id_{name}", table, ["experiment_id", name])


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")


def _create(table: str, key: tuple[str, ...], *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], f"fk_{table}_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", *key, name=f"pk_{table}"),
        sqlite_with_rowid=table == "early_events",
    )
