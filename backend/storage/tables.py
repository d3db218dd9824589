"""The schema. Times are seconds since the Unix epoch; an arm is its position in the experiment."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
    true,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")

# Literal conditions: a planner uses a partial index only when the query repeats its condition.
IS_PENDING = "status = 'pending'"
IS_STICKY = "sticky"


def experiment_id(*, primary_key: bool = False, index: bool = False) -> Column[int]:
    return Column(
        "experiment_id",
        Integer,
        ForeignKey("experiments.id", ondelete="CASCADE"),
        primary_key=primary_key,
        index=index,
        nullable=False,
    )


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("public_id", Text, nullable=False, unique=True),
    Column("slug", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double, nullable=False, server_default="0"),  # later, for a draft
    # Settings.
    Column("reward_type", Text, nullable=False),
    Column("reward_min", Double),
    Column("reward_max", Double),
    Column("sigma", Double),
    Column("clip", Boolean, nullable=False),
    Column("missing", Text, nullable=False),
    Column("window_seconds", Double, nullable=False),
    Column("delta", Double, nullable=False),
    Column("epsilon", Double, nullable=False),
    Column("algorithm", Text, nullable=False),
    Column("method_version", Integer, nullable=False, server_default="1"),
    Column("model", Text, nullable=False),
    Column("alpha", Double),
    Column("sticky", Boolean, nullable=False),
    Column("control", Integer),
    Column("seed", BigInteger, nullable=False),
    Column("max_suggestions", BigInteger),
    Column("ends_at", Double),
    Column("goal", Text, nullable=False, server_default="prove"),
    Column("min_duration_seconds", Double),
    Column("control_share", Double),
    Column("serve_after", Text, nullable=False, server_default="control"),
    Column("combine", Text, nullable=False, server_default="first"),
    Column("currency", Text),
    Column("rates", JSON(none_as_null=True)),
    Column("metrics", JSON(none_as_null=True)),
    Column("top", Integer, nullable=False, server_default="1"),
    Column("public", Text),
    Column("traffic_share", Double, nullable=False, server_default="1"),
    Column("retention_days", Double),
    # It masks suggestion ids and salts `traffic_share`. Segments have their parent's.
    Column("secret", Text, nullable=False, server_default=""),
    Column("arms_total", Integer, nullable=False),
    _counter("arms_added"),  # since creation
    Column("dimension", Integer, nullable=False),
    Column("factors", JSON(none_as_null=True)),
    # Each segment is a row of its own, under a parent that issues nothing: see `segments.py`.
    Column("segments", JSON(none_as_null=True)),  # the parent's key and values
    Column("parent_id", Integer, index=True),
    Column("segment", Text),
    Column("segment_number", Integer, nullable=False, server_default="0"),  # from 1
    # Decisions. Whatever changes one of these raises `version`; traffic does not.
    _counter("version"),
    Column("status", Text, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("leader", Integer),
    Column("leaders", JSON(none_as_null=True)),  # where `top` is above 1
    Column("default_arm", Integer, nullable=False),  # what an uncounted suggestion shows
    Column("chosen_arm", Integer),  # a person's choice of that arm
    Column("advice", JSON(none_as_null=True)),
    Column("held_by", Text),
    _counter("watched_phases"),  # those whose metrics have settled
    Column("suspects", JSON(none_as_null=True)),  # arms that seem to break a guardrail
    Column("model_in_use", Text, nullable=False),
    Column("arms_active", Integer, nullable=False),
    _counter("arms_withdrawn"),
    _counter("arms_unavailable"),
    Column("error_bound", Double, nullable=False),
    _counter("settled_phases"),
    Column("warnings", JSON, nullable=False),
    Column("forecast", JSON(none_as_null=True)),
    # Traffic. The newest phase covers the sequence numbers phase_start <= n < phase_stop.
    _counter("issued"),  # slots, those skipped included
    _counter("skipped"),
    _counter("excluded"),  # slots skipped because the visitor may not see their arm
    _counter("slates"),
    _counter("slate_places"),  # the suggestions that were counted in slates
    Column("slate_size", Integer),  # the count that all slates had, or 0 if they differed
    _counter("rewarded"),
    _counter("expired"),
    _counter("late"),
    _counter("unmatched"),
    _counter("mismatched"),  # those of them that named another arm than was suggested
    _counter("browser_rewards"),  # accepted from a public key
    _counter("accruing"),  # pending suggestions that have a total so far
    _counter("revisions"),  # events that changed such a total, or a metric
    _counter("late_events"),  # late rewards that `late` does not count
    _counter("placeholder_users"),
    _counter("unsegmented"),  # visitors whose context named no segment
    Column("currencies", Text),  # those seen, with spaces between, where none is set
    Column("rejection", Text),  # the detail of the newest row in `rejections`
    Column("last_issued_at", Double),
    Column("served_uncounted", Boolean, nullable=False),
    _counter("phase"),
    _counter("phase_start"),
    _counter("phase_stop"),
    Column("phase_digest", Text),  # of the newest phase's plan, so that processes can cache it
    # The worker's progress.
    _counter("stepped"),  # rewarded + expired, as of the last stored step
    Column("due_at", Double, index=True),
    _counter("failures"),
    Column("retry_at", Double),
    Column("forgotten_at", Double),  # when `retention_days` began to remove its suggestions
    # Suggestion ids hold the row's id, so a deleted experiment's must not be used again.
    sqlite_autoincrement=True,
)

arms = Table(
    "arms",
    metadata,
    experiment_id(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("arm_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("payload", JSON(none_as_null=True)),
    Column("prior_mean", Double),
    Column("prior_weight", Double),
    Column("status", Text, nullable=False),
    Column("available", Boolean, nullable=False, server_default=true()),
    _counter("served"),
    _counter("excluded"),
    _counter("rewarded"),
    _counter("expired"),
    Column("total", Double, nullable=False, server_default="0"),
    _counter("accruing"),
    Column("accrued", Double, nullable=False, server_default="0"),  # the totals of those
    _counter("confirmed"),  # rewards for its suggestions that named it
    _counter("mismatched"),  # and those that named another arm
    UniqueConstraint("experiment_id", "arm_id"),
)

features = Table(
    "features",
    metadata,
    experiment_id(primary_key=True),
    Column("columns", JSON, nullable=False),
    Column("matrix", LargeBinary),
    Column("given", JSON, nullable=False),  # each arm's features as they were registered
    Column("draft", JSON(none_as_null=True)),  # a draft as it was sent, until its start
)

checkpoints = Table(
    "checkpoints",
    metadata,
    experiment_id(primary_key=True),
    Column("stale", Boolean, nullable=False),  # the design and report predate a change
    Column("basis", JSON, nullable=False, server_default="[0, 0, 0]"),  # issued, rewarded, expired
    Column("design", JSON, nullable=False),
    Column("notices", JSON, nullable=False),
    Column("report", LargeBinary, nullable=False),
    Column("state", LargeBinary, nullable=False),
    Column("metric_state", LargeBinary),
    Column("metric_report", LargeBinary),
)

moments = Table(
    "moments",
    metadata,
    experiment_id(primary_key=True),
    Column("observations", BigInteger, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("arrays", LargeBinary, nullable=False),  # A and b
)

phases = Table(
    "phases",
    metadata,
    experiment_id(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("stop", BigInteger, nullable=False),
    _counter("resolved"),  # rewarded, expired or skipped: the phase is complete at stop - start
    Column("opened_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("settled_at", Double),
    Column("arms_active", Integer),
    Column("leader", Integer),
    Column("model_in_use", Text),
    Column("eliminated", JSON(none_as_null=True)),
    Column("restored", JSON(none_as_null=True)),
    Column("plan", JSON, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    experiment_id(primary_key=True),
    Column("phase", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),
    Column("bin", Integer, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("total", Double, nullable=False),
    Column("scatter", Double, nullable=False),  # sum of squares about the row's own mean
    sqlite_with_rowid=False,
)

suggestions = Table(
    "suggestions",
    metadata,
    experiment_id(primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("token", Text, nullable=False),
    Column("phase", Integer, nullable=False),
    Column("arm", Integer, nullable=False),
    Column("user_id", Text),
    Column("sticky", Boolean, nullable=False),
    Column("issued_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("status", Text, nullable=False),  # pending, rewarded, expired, or late (also expired)
    Column("value", Double),
    Column("rewarded_at", Double),
    Column("resolution", BigInteger),  # the experiment's rewarded + expired, this one included
    Column("next_sequence", BigInteger),  # what suggest_next gave, for a retry
    Index(
        "ix_suggestions_pending",
        "experiment_id",
        "expires_at",
        sqlite_where=text(IS_PENDING),
        postgresql_where=text(IS_PENDING),
    ),
    Index(
        "ix_suggestions_sticky",
        "experiment_id",
        "user_id",
        unique=True,
        sqlite_where=text(IS_STICKY),
        postgresql_where=text(IS_STICKY),
    ),
    sqlite_with_rowid=False,
)

# Slots that were passed over, and so have no row in `suggestions`.
skips = Table(
    "skips",
    metadata,
    experiment_id(primary_key=True),
    Column("phase", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),
    Column("count", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# What a sticky user keeps, where that is not one counted suggestion.
slates = Table(
    "slates",
    metadata,
    experiment_id(primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("places", Text, nullable=False),  # JSON: [arm, sequence or null] for each position
    sqlite_with_rowid=False,
)

# Webhook rewards that were refused, and have not been accepted since.
rejections = Table(
    "rejections",
    metadata,
    Column("id", RowId, primary_key=True),
    experiment_id(),
    Column("key", Text, nullable=False),  # the suggestion's sequence, or else "event " and its id
    Column("detail", Text, nullable=False),
    UniqueConstraint("experiment_id", "key"),
)

events = Table(
    "events",
    metadata,
    Column("id", RowId, primary_key=True),
    experiment_id(index=True),
    Column("at", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("data", JSON, nullable=False),
)

idempotency = Table(
    "idempotency",
    metadata,
    Column("scope", Integer, primary_key=True),  # an experiment's id, or 0 for creation
    Column("key", Text, primary_key=True),
    experiment_id(index=True),
    Column("fingerprint", Text, nullable=False),
    Column("sequences", Text),  # a JSON list; null stands for an uncounted suggestion
    Column("created_at", Double, nullable=False, index=True),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("public_id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    Column("origins", JSON(none_as_null=True)),  # of a public key
)

# The ids of one person share `person`, which is one of them.
aliases = Table(
    "aliases",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("person", Text, nullable=False, index=True),
    sqlite_with_rowid=False,
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # of the cookie, or of a sign-in link's token
    Column("kind", Text, nullable=False),  # cookie or link
    Column("key_digest", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# Dashboard forms that have been acted on.
submissions = Table(
    "submissions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("at", Double, nullable=False),
)
