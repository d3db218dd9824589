"""Segments, factors and priors; the best few arms, slates, and a catalog that changes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _slates_and_stock()
    _segments_factors_and_priors()


def _segments_factors_and_priors() -> None:
    for column in (
        sa.Column("segments", sa.JSON()),
        sa.Column("parent_id", sa.Integer()),
        sa.Column("segment", sa.Text()),
        sa.Column("segment_number", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("factors", sa.JSON()),
        sa.Column("unsegmented", sa.BigInteger(), nullable=False, server_default="0"),
    ):
        op.add_column("experiments", column)
    op.create_index("ix_experiments_parent_id", "experiments", ["parent_id"])
    op.add_column("arms", sa.Column("prior_mean", sa.Double()))
    op.add_column("arms", sa.Column("prior_weight", sa.Double()))


def _slates_and_stock() -> None:
    for table, column in (
        ("experiments", sa.Column("top", sa.Integer(), nullable=False, server_default="1")),
        ("experiments", sa.Column("leaders", sa.JSON())),
        ("experiments", _counter("arms_added")),
        ("experiments", _counter("arms_unavailable")),
        ("experiments", _counter("skipped")),
        ("experiments", _counter("excluded")),
        ("experiments", _counter("slates")),
        ("experiments", _counter("slate_places")),
        ("experiments", sa.Column("slate_size", sa.Integer())),
        ("arms", sa.Column("available", sa.Boolean(), nullable=False, server_default=sa.true())),
        ("arms", _counter("excluded")),
    ):
        op.add_column(table, column)
    op.create_table(
        "skips",
        _owner(),
        sa.Column("phase", sa.Integer(), primary_key=True),
        sa.Column("arm", sa.Integer(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "slates",
        _owner(),
        sa.Column("user_id", sa.Text(), primary_key=True),
        sa.Column("places", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")


def _owner() -> sa.Column[int]:
    reference = sa.ForeignKey("experiments.id", ondelete="CASCADE")
    return sa.Column("experiment_id", sa.Integer(), reference, primary_key=True)
