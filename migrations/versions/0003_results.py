"""The method's version, the claim stored at the close, and rewards that were refused."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_EXPERIMENTS = sa.table(
    "experiments",
    sa.column("id"),
    sa.column("warnings", sa.JSON),
    sa.column("result", sa.JSON),
    sa.column("rejection"),
)
# What came after the close does not touch the claim.
_AT_THE_CLOSE = sa.text(
    "SELECT count(*) FILTER (WHERE status = 'rewarded' AND rewarded_at <= :at),"
    " count(*) FILTER (WHERE status = 'late' AND rewarded_at <= :at),"
    " count(*) FILTER (WHERE status IN ('expired', 'late') AND expires_at < :at),"
    " count(*) FILTER (WHERE status = 'rewarded' AND value <> 0 AND rewarded_at <= :at)"
    " FROM suggestions WHERE experiment_id = :id"
)
_REFUSED = sa.text(
    "SELECT d.* FROM deliveries d JOIN sources s ON s.id = d.source_id"
    " WHERE s.experiment_id = :id AND d.status = 'rejected'"
    " AND (d.value IS NOT NULL OR substr(d.detail, 1, 5) = 'value') ORDER BY d.id"
)
_WAS_AT_STAKE = (
    "SELECT 1 FROM suggestions WHERE experiment_id = :id AND sequence = :n"
    " AND status <> 'rewarded' AND expires_at >= :at"
)


def upgrade() -> None:
    op.add_column(
        "experiments", sa.Column("method_version", sa.Integer(), nullable=False, server_default="1")
    )
    op.add_column("experiments", sa.Column("result", sa.JSON()))
    op.add_column("experiments", sa.Column("rejection", sa.Text()))
    rejections = op.create_table(
        "rejections",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], "fk_rejections_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_rejections"),
        sa.UniqueConstraint("experiment_id", "key", name="uq_rejections_experiment_id_key"),
    )
    stored = sa.text("SELECT * FROM experiments").columns(warnings=sa.JSON)
    for row in op.get_bind().execute(stored).all():
        refused = _refused(row)
        rows = [{"experiment_id": row.id, "key": k, "detail": d} for k, d in refused.items()]
        op.bulk_insert(rejections, rows)
        values: dict[str, Any] = {
            "warnings": [one for one in row.warnings if one["code"] != "rewards_rejected"],
            "rejection": next(reversed(refused.values()), None),
        }
        if row.closed_reason is not None:
            values["result"] = _claim(row, bool(refused))
        op.execute(_EXPERIMENTS.update().where(_EXPERIMENTS.c.id == row.id).values(values))
    for column in ("winner", "closed_reason", "closed_at"):
        op.drop_column("experiments", column)


def _refused(row: Any) -> dict[str, str]:
    """Why each reward was refused that could have counted, and has not been accepted since."""
    logged, found = op.get_bind().execute(_REFUSED, {"id": row.id}).all(), {}
    if not logged and any(one["code"] == "rewards_rejected" for one in row.warnings):
        return {"event None": "its source's log is gone"}
    for one in logged:
        if row.closed_at is not None and one.at > row.closed_at:
            continue
        if one.suggestion_id is None:
            found[f"event {one.event_id}"] = one.detail
            continue
        sequence = int(one.suggestion_id.split("_")[2], 16)
        if _scalar(_WAS_AT_STAKE, id=row.id, n=sequence, at=one.at):
            found[str(sequence)] = one.detail
    return found


def _claim(row: Any, has_rejections: bool) -> dict[str, Any]:
    at = {"id": row.id, "at": row.closed_at}
    rewarded, late, expired, nonzero = op.get_bind().execute(_AT_THE_CLOSE, at).one()
    codes, linear = {one["code"] for one in row.warnings}, row.model_in_use == "linear"
    withdrawal = (
        "SELECT 1 FROM events WHERE experiment_id = :id AND type = 'withdrawn' AND at <= :at"
    )
    assumptions = {
        "linear": linear,
        "sigma": row.sigma is not None,
        "missing_dropped": row.missing == "drop" and expired,
        "clipped": row.clip,
        "arms_withdrawn": _scalar(withdrawal, **at),
    }
    caveats = {
        "poor_fit": linear and "poor_fit" in codes,
        "noise_above_sigma": "noise_above_sigma" in codes,
        "late_rewards": rewarded and late >= max(10, 0.1 * (rewarded + late)),
        "few_rewards": row.winner is not None and 0 < rewarded < min(10, expired) and nonzero,
        "rewards_rejected": has_rejections,
    }
    certified = row.winner is not None and nonzero > 0
    winner = "FROM arms WHERE experiment_id = :id AND position = :n"
    return {
        "reason": row.closed_reason if certified or row.winner is None else "no_rewards",
        "closed_at": row.closed_at,
        "arm_ids": [_scalar(f"SELECT arm_id {winner}", id=row.id, n=row.winner)]
        if certified
        else [],
        "arm_names": [_scalar(f"SELECT name {winner}", id=row.id, n=row.winner)]
        if certified
        else [],
        "model": row.model_in_use,
        "error_bound": row.error_bound,
        "assumptions": [code for code, holds in assumptions.items() if holds],
        "caveats": [code for code, holds in caveats.items() if holds],
    }


def _scalar(query: str, **values: Any) -> Any:
    return op.get_bind().scalar(sa.text(query), values)
