"""Goals, minimum durations, the control's share, and the arm to ship now."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for column in (
        sa.Column("goal", sa.Text(), nullable=False, server_default="prove"),
        sa.Column("min_duration_seconds", sa.Double()),
        sa.Column("control_share", sa.Double()),
        sa.Column("serve_after", sa.Text(), nullable=False, server_default="control"),
        sa.Column("chosen_arm", sa.Integer()),
        sa.Column("advice", sa.JSON()),
        sa.Column("held_by", sa.Text()),
    ):
        op.add_column("experiments", column)
    op.add_column(
        "checkpoints", sa.Column("basis", sa.JSON(), nullable=False, server_default="[0, 0, 0]")
    )
    # The next step gives each experiment that has rewards its recommendation.
    rewarded = "rewarded > 0 AND status <> 'deleting'"
    op.execute(
        "UPDATE checkpoints SET stale = true"
        f" WHERE experiment_id IN (SELECT id FROM experiments WHERE {rewarded})"
    )
    due = (
        f"UPDATE experiments SET due_at = :now WHERE {rewarded} AND coalesce(due_at, :now) >= :now"
    )
    op.execute(sa.text(due).bindparams(now=time.time()))
