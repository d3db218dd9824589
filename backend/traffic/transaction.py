"""One transaction's traffic: lock the experiments, work in memory, write once.

Every change to a suggestion goes through here, so the counts, the tallies and the suggestions
always agree.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter

from sqlalchemy import Connection, bindparam, or_, select

from backend.storage import bulk
from backend.storage.aliases import Person, read_people
from backend.storage.batched_reads import Loader
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, is_reference, unknown_experiment
from backend.storage.idempotency import Receipts
from backend.storage.records import ExperimentSettings, columns_of
from backend.storage.skips import add_skips
from backend.storage.suggestion_ids import new_tokens
from backend.storage.tables import IS_STICKY, aliases, arms, experiments, phases, suggestions
from backend.traffic import rejections
from backend.traffic.event_rows import EventRows
from backend.traffic.rows import ENTRY_COLUMNS, EXPERIMENT_COLUMNS, Arm, Entry, LockedExperiment
from backend.traffic.schemas import ShownArm
from backend.traffic.serving_order import take_slot
from backend.traffic.slate_rows import SlateRows
from backend.traffic.tallies import add_observations

_EXPERIMENT_CHANGES = EXPERIMENT_COLUMNS[EXPERIMENT_COLUMNS.index("issued") :]
_ENTRY_CHANGES = ENTRY_COLUMNS[ENTRY_COLUMNS.index("status") :]
_SETTINGS = len(columns_of(ExperimentSettings))
_ENTRY_KEY = ("experiment_id", "sequence")
_ARM_KEY = ("experiment_id", "position")
_ENTRY_START = ENTRY_COLUMNS[: ENTRY_COLUMNS.index("value")]  # the rest begin as null
_new_row = attrgetter(*_ENTRY_START)
_changed_row = attrgetter(*_ENTRY_CHANGES, *_ENTRY_KEY)
_touched_row = attrgetter(*_EXPERIMENT_CHANGES, "id")
_ARM_COUNTS = ("served", "rewarded", "expired", "total", "accruing", "accrued")

_COLUMNS = [experiments.c[name] for name in columns_of(ExperimentSettings) + EXPERIMENT_COLUMNS]
_ANY_ALIAS = select(aliases.c.user_id).exists()
# One lock order, by id, for every writer: without it, batches deadlock.
_READ = (
    select(*_COLUMNS, _ANY_ALIAS)
    .where(
        or_(
            experiments.c.id.in_(bindparam("ids")),
            experiments.c.public_id.in_(bindparam("names")),
            experiments.c.slug.in_(bindparam("names")),
        ),
        experiments.c.status != DELETING,
    )
    .order_by(experiments.c.id)
)
_READ_SEGMENTS = (
    select(*_COLUMNS)
    .where(experiments.c.parent_id.in_(bindparam("parents")))
    .order_by(experiments.c.id)
)
_LOCK = _READ.with_for_update(key_share=True)
_LOCK_SEGMENTS = _READ_SEGMENTS.with_for_update(key_share=True)


def _locked(row: AnyRow) -> LockedExperiment:
    return LockedExperiment(ExperimentSettings(*row[:_SETTINGS]), *row[_SETTINGS : len(_COLUMNS)])


class Transaction:
    def __init__(
        self,
        connection: Connection,
        clock: Callable[[], float],
        references: Collection[int | str],
        *,
        lock: bool = True,
    ) -> None:
        self.connection = connection
        wanted = {
            "ids": [name for name in references if isinstance(name, int)],
            "names": [name for name in references if isinstance(name, str) and is_reference(name)],
        }
        self.experiments: dict[int | str, LockedExperiment] = {}
        self.has_aliases = False
        for row in connection.execute(_LOCK if lock else _READ, wanted):
            experiment, self.has_aliases = _locked(row), row[-1]
            for reference in (experiment.id, experiment.public_id, experiment.settings.slug):
                self.experiments[reference] = experiment
        self._segments: dict[int, list[LockedExperiment]] = {
            each.id: [] for each in self.experiments.values() if each.settings.segments
        }
        if self._segments:
            query = _LOCK_SEGMENTS if lock else _READ_SEGMENTS
            for row in connection.execute(query, {"parents": list(self._segments)}):
                self._segments[row.parent_id].append(_locked(row))
        self.now = clock()  # read under the lock, so that a reward and its expiry have one order

        self.entries = Loader(self._load_entries)  # by (experiment, sequence)
        self.users = Loader(self._load_users)  # by (experiment, sticky user)
        self.people = Loader(self._load_people)  # by (experiment, user with an alias)
        self.arms = Loader(self._load_arms)  # by (experiment, position)
        self.positions = Loader(self._load_positions)  # by (experiment, arm id)
        self.receipts = Receipts(connection)
        self.events = EventRows(connection)
        self.slates = SlateRows(connection)

        self._tokens = new_tokens()
        self._touched: set[LockedExperiment] = set()
        self._new: dict[Entry, None] = {}
        self._changed: dict[Entry, None] = {}
        self._observed: defaultdict[LockedExperiment, list[tuple[Entry, float]]] = defaultdict(list)
        self._resolved: Counter[tuple[int, int]] = Counter()
        self._skips: Counter[tuple[int, int, int]] = Counter()
        self._excluded: Counter[tuple[int, int]] = Counter()
        self._named: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        self._arm_counts: defaultdict[tuple[int, int], dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(_ARM_COUNTS, 0)
        )

    def experiment(self, reference: int | str) -> LockedExperiment:
        if reference not in self.experiments:
            raise unknown_experiment(reference)
        return self.experiments[reference]

    def parts(self, experiment: LockedExperiment) -> list[LockedExperiment]:
        """The rows that hold its traffic: its segments in order, or else itself."""
        return self._segments.get(experiment.id) or [experiment]

    def want_user(self, experiment: LockedExperiment, user_id: str) -> None:
        for part in self.parts(experiment):
            self.users.want((part.id, user_id))
            if part.has_slates:
                self.slates.of.want((part.id, user_id))

    def is_issuing(self, experiment: LockedExperiment) -> bool:
        return experiment.status == "running" and not experiment.settings.limit_reached(
            experiment.issued - experiment.skipped, self.now
        )

    def issue(self, experiment: LockedExperiment, user_id: str | None) -> Entry | None:
        """A new suggestion, or None where the visitor is to be served uncounted."""
        if (arm := self.next_arm(experiment)) is None:
            return None
        return self.enter(experiment, arm, user_id, sticky=experiment.settings.sticky)

    def next_arm(self, experiment: LockedExperiment) -> int | None:
        """The next slot's arm, which the caller must `enter` or `skip`; None if there is none."""
        arm = None
        if self.is_issuing(experiment):
            if experiment.settings.segments:
                experiment.unsegmented += 1
                self._touched.add(experiment)
            else:
                arm = take_slot(self.connection, experiment, self.now)
        if arm is None:
            self.record_uncounted(experiment)
        return arm

    def skip(self, experiment: LockedExperiment, arm: int, *, excluded: bool) -> None:
        """Drops the slot. To hand it on would make an arm's count depend on who came."""
        experiment.issued += 1
        experiment.skipped += 1
        if excluded:
            experiment.excluded += 1
            self._excluded[experiment.id, arm] += 1
        if experiment.issued == experiment.phase_stop:
            experiment.due_by(self.now)  # the phase may be complete
        self._touched.add(experiment)
        self._resolved[experiment.id, experiment.phase] += 1
        self._skips[experiment.id, experiment.phase, arm] += 1

    def enter(
        self, experiment: LockedExperiment, arm: int, user_id: str | None, *, sticky: bool
    ) -> Entry:
        entry = Entry(
            experiment_id=experiment.id,
            sequence=experiment.issued,
            token=next(self._tokens),
            phase=experiment.phase,
            arm=arm,
            user_id=user_id,
            sticky=sticky and user_id is not None,
            issued_at=self.now,
            expires_at=self.now + experiment.settings.window_seconds,
        )
        experiment.issued += 1
        experiment.last_issued_at = self.now
        experiment.due_by(entry.expires_at)
        self._touched.add(experiment)
        self._new[entry] = None
        self._arm_counts[experiment.id, arm]["served"] += 1
        self.entries.remember((experiment.id, entry.sequence), entry)
        if sticky and user_id is not None:
            self.users.remember((experiment.id, user_id), entry)
        return entry

    def accept(self, experiment: LockedExperiment, entry: Entry, value: float) -> None:
        experiment.rewarded += 1
        entry.value, entry.rewarded_at = value, self.now
        self._resolve(experiment, entry, "rewarded", value)

    def expire(self, experiment: LockedExperiment, entry: Entry) -> None:
        """Ends its window. A total so far becomes its reward."""
        if (total := entry.value) is None:
            experiment.expired += 1
            self._resolve(experiment, entry, "expired", experiment.settings.unrewarded)
        else:
            self._accrue(experiment, entry, total, None)
            experiment.rewarded += 1
            self._resolve(experiment, entry, "rewarded", total)

    def revise(
        self,
        experiment: LockedExperiment,
        entry: Entry,
        measure: int,
        old: float | None,
        new: float | None,
    ) -> None:
        """Changes a value that can change again: a metric's, or the reward's total so far."""
        if measure:
            self.events.revise(
                entry, measure, experiment.settings.measure(measure).reward, old, new
            )
        else:
            self._accrue(experiment, entry, old, new)
            entry.value, entry.rewarded_at = new, self.now
            self._changed[entry] = None
        experiment.revisions += 1
        experiment.due_by(self.now)
        self._touched.add(experiment)

    def record_late_part(self, experiment: LockedExperiment, entry: Entry, value: float) -> None:
        if entry.status == "expired":
            self.record_late(experiment, entry, value)
        else:
            experiment.late_events += 1
            experiment.due_by(self.now)
            self._touched.add(experiment)

    def record_placeholder(self, experiment: LockedExperiment) -> None:
        if not experiment.placeholder_users:
            experiment.due_by(self.now)  # a step announces the warning
        experiment.placeholder_users += 1
        self._touched.add(experiment)

    def record_late(self, experiment: LockedExperiment, entry: Entry, value: float) -> None:
        """Keeps the value for the export. The tally keeps what the expiry gave it."""
        experiment.late += 1
        experiment.due_by(self.now)
        entry.status, entry.value, entry.rewarded_at = "late", value, self.now
        self._touched.add(experiment)
        self._changed[entry] = None

    def record_uncounted(self, experiment: LockedExperiment) -> None:
        if not experiment.served_uncounted:
            experiment.served_uncounted = True
            self._touched.add(experiment)

    def record_unmatched(self, experiment: LockedExperiment) -> None:
        experiment.unmatched += 1
        self._touched.add(experiment)

    def record_named_arm(self, experiment: LockedExperiment, entry: Entry, *, same: bool) -> None:
        """A reward said which arm was shown."""
        self._named[experiment.id, entry.arm][0 if same else 1] += 1
        if not same:
            experiment.mismatched += 1
            experiment.due_by(self.now)
            self._touched.add(experiment)

    def record_rejection(self, experiment: LockedExperiment, key: str, detail: str) -> None:
        rejections.add(self.connection, experiment, key, detail)
        experiment.due_by(self.now)
        self._touched.add(experiment)

    def link_next(self, entry: Entry, following: Entry) -> None:
        entry.next_sequence = following.sequence
        self._changed[entry] = None

    def flush(self) -> None:
        connection = self.connection
        bulk.insert(connection, suggestions, _ENTRY_START, list(map(_new_row, self._new)))
        changed = list(map(_changed_row, self._changed))
        bulk.assign(connection, suggestions, _ENTRY_CHANGES, _ENTRY_KEY, changed)
        add_observations(connection, self._observed)
        for experiment, observed in self._observed.items():
            if experiment.rejection is not None:
                accepted = [
                    str(entry.sequence) for entry, _ in observed if entry.status == "rewarded"
                ]
                rejections.clear(connection, experiment, accepted, self.now)
        resolved = [(count, *key) for key, count in self._resolved.items()]
        bulk.increase(connection, phases, ("resolved",), ("experiment_id", "number"), resolved)
        counts = [(*sums.values(), *key) for key, sums in self._arm_counts.items()]
        bulk.increase(connection, arms, _ARM_COUNTS, _ARM_KEY, counts)
        named = [(*sums, *key) for key, sums in self._named.items()]
        bulk.increase(connection, arms, ("confirmed", "mismatched"), _ARM_KEY, named)
        touched = list(map(_touched_row, self._touched))
        bulk.assign(connection, experiments, _EXPERIMENT_CHANGES, ("id",), touched)
        self.receipts.flush()
        self.events.flush()
        self.slates.flush()
        if self._skips:
            add_skips(connection, self._skips)
            excluded = [(count, *key) for key, count in self._excluded.items()]
            bulk.increase(connection, arms, ("excluded",), _ARM_KEY, excluded)

    def _accrue(
        self, experiment: LockedExperiment, entry: Entry, old: float | None, new: float | None
    ) -> None:
        self.events.revise(entry, 0, experiment.settings.reward, old, new)
        more, sums = (
            (new is not None) - (old is not None),
            self._arm_counts[experiment.id, entry.arm],
        )
        experiment.accruing += more
        sums["accruing"] += more
        sums["accrued"] += (new or 0) - (old or 0)

    def _resolve(
        self, experiment: LockedExperiment, entry: Entry, status: str, value: float | None
    ) -> None:
        entry.status, entry.resolution = status, experiment.rewarded + experiment.expired
        experiment.due_by(self.now)
        self._touched.add(experiment)
        self._changed[entry] = None
        self._resolved[experiment.id, entry.phase] += 1
        self._arm_counts[experiment.id, entry.arm][status] += 1
        if value is not None:
            self._arm_counts[experiment.id, entry.arm]["total"] += value
            self._observed[experiment].append((entry, value))

    def _load_entries(
        self, keys: Collection[tuple[int, int]]
    ) -> Iterator[tuple[tuple[int, int], Entry]]:
        for row in bulk.fetch(self.connection, suggestions, ENTRY_COLUMNS, _ENTRY_KEY, keys):
            entry = Entry(*row)
            yield (entry.experiment_id, entry.sequence), entry

    def _load_users(
        self, keys: Collection[tuple[int, str]]
    ) -> Iterator[tuple[tuple[int, str], Entry]]:
        by = ("experiment_id", "user_id")
        for row in bulk.fetch(self.connection, suggestions, ENTRY_COLUMNS, by, keys, IS_STICKY):
            entry = self.entries.remember((row.experiment_id, row.sequence), Entry(*row))
            yield (row.experiment_id, row.user_id), entry

    def _load_people(
        self, keys: Collection[tuple[int, str]]
    ) -> Iterator[tuple[tuple[int, str], Person]]:
        people = read_people(self.connection, {user_id for _, user_id in keys})
        for experiment_id, user_id in keys:
            if person := people.get(user_id):
                for other in person.user_ids:
                    self.want_user(self.experiments[experiment_id], other)
                yield (experiment_id, user_id), person

    def _load_arms(
        self, keys: Collection[tuple[int, int]]
    ) -> Iterator[tuple[tuple[int, int], Arm]]:
        columns = (*_ARM_KEY, "arm_id", "name", "payload", "status", "available")
        rows = bulk.fetch(self.connection, arms, columns, _ARM_KEY, keys)
        for experiment_id, position, arm_id, name, payload, status, available in rows:
            shown = ShownArm(id=arm_id, name=name, payload=payload)
            yield (experiment_id, position), Arm(shown, available and status != "withdrawn")

    def _load_positions(
        self, keys: Collection[tuple[int, str]]
    ) -> Iterator[tuple[tuple[int, str], int]]:
        by = ("experiment_id", "arm_id")
        for row in bulk.fetch(self.connection, arms, (*by, "position"), by, keys):
            yield (row.experiment_id, row.arm_id), row.position
