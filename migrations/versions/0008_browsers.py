"""Public keys, drafts and a share of traffic, aliases, masked suggestion ids, and retention."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for column in (
        sa.Column("started_at", sa.Double(), nullable=False, server_default="0"),
        sa.Column("public", sa.Text()),
        sa.Column("traffic_share", sa.Double(), nullable=False, server_default="1"),
        sa.Column("retention_days", sa.Double()),
        sa.Column("secret", sa.Text(), nullable=False, server_default=""),
        sa.Column("browser_rewards", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("mismatched", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("forgotten_at", sa.Double()),
    ):
        op.add_column("experiments", column)
    op.execute("UPDATE experiments SET started_at = created_at")
    op.add_column("features", sa.Column("draft", sa.JSON()))
    for name in ("confirmed", "mismatched"):
        op.add_column("arms", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("keys", sa.Column("origins", sa.JSON()))
    op.create_table(
        "aliases",
        sa.Column("user_id", sa.Text(), primary_key=True),
        sa.Column("person", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_aliases_person", "aliases", ["person"])
    _give_secrets()


def _give_secrets() -> None:
    connection = op.get_bind()
    give = sa.text("UPDATE experiments SET secret = :secret WHERE id = :id OR parent_id = :id")
    parents = sa.text("SELECT id FROM experiments WHERE parent_id IS NULL")
    for parent in connection.scalars(parents).all():
        connection.execute(give, {"id": parent, "secret": secrets.token_hex(16)})
