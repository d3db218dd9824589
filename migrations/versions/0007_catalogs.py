"""Segments, factors and priors."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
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
