"""Several old secrets, failed signatures, each attempt at an event, and forms that were sent."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_OUTBOX = sa.table("outbox", sa.column("id"), sa.column("history", sa.JSON))
# A failed event can now be sent again, but never a close that a later one took back.
_SUPERSEDE = (
    "UPDATE outbox SET status = 'superseded' WHERE status = 'failed' AND type = 'experiment.closed'"
    " AND EXISTS (SELECT 1 FROM outbox later WHERE later.experiment_id = outbox.experiment_id"
    " AND later.subscription_id = outbox.subscription_id AND later.type = outbox.type"
    " AND later.id > outbox.id)"
)


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_submissions"),
    )
    for table in ("sources", "subscriptions"):
        _list_old_secrets(table)
    for table, column in (
        ("sources", sa.Column("signature_failures", sa.JSON())),
        (
            "sources",
            sa.Column("count_trials", sa.Boolean(), nullable=False, server_default=sa.true()),
        ),
        ("deliveries", sa.Column("counted_value", sa.Double())),
        (
            "subscriptions",
            sa.Column("format", sa.Text(), nullable=False, server_default="standard"),
        ),
        ("subscriptions", sa.Column("disabled_at", sa.Double())),
    ):
        op.add_column(table, column)
    with op.batch_alter_table("outbox", table_kwargs={"sqlite_autoincrement": True}) as outbox:
        outbox.alter_column("experiment_id", existing_type=sa.Integer(), nullable=True)
        outbox.add_column(sa.Column("history", sa.JSON(), nullable=False, server_default="[]"))
    op.execute(_SUPERSEDE)
    for row in op.get_bind().execute(sa.text("SELECT * FROM outbox WHERE attempts > 0")).all():
        last = {
            "number": row.attempts,
            "at": row.attempted_at,
            "response_status": row.response_status,
            "detail": row.detail,
        }
        op.execute(_OUTBOX.update().where(_OUTBOX.c.id == row.id).values(history=[last]))


def _list_old_secrets(name: str) -> None:
    op.add_column(name, sa.Column("old_secrets", sa.JSON(), nullable=False, server_default="[]"))
    table = sa.table(name, sa.column("id"), sa.column("old_secrets", sa.JSON))
    rotated = sa.text(f"SELECT * FROM {name} WHERE old_secret IS NOT NULL")
    for row in op.get_bind().execute(rotated).all():
        old = {"secret": row.old_secret, "expires_at": row.old_secret_expires_at, "held": False}
        op.get_bind().execute(table.update().where(table.c.id == row.id).values(old_secrets=[old]))
    op.drop_column(name, "old_secret")
    op.drop_column(name, "old_secret_expires_at")
