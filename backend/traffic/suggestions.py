"""Tells a site which arm to show."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.arms import find_arm
from backend.storage.experiments import find
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.storage.segments import shown_name
from backend.storage.suggestion_ids import suggestion_id
from backend.traffic import segments
from backend.traffic.requests import submit
from backend.traffic.rows import Entry, LockedExperiment
from backend.traffic.schemas import Context, ShownArm, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder


def suggest(
    service: Service,
    experiment: str,
    visitors: Sequence[str | None],
    idempotency_key: str | None = None,
    context: Context | None = None,
) -> list[Suggestion]:
    """One suggestion for each visitor: a user id, or None for an anonymous one."""
    return submit(service, _Suggest(experiment, visitors, idempotency_key, context))


def preview(service: Service, reference: str, arm_id: str) -> Suggestion:
    """What a visitor who is shown this arm would get. It changes nothing."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        arm = find_arm(connection, experiment.id, arm_id, "force_arm_id")
    return Suggestion(
        id=None,
        experiment_id=experiment.public_id,
        experiment_status=experiment.decisions.status,
        arm=ShownArm(id=arm.arm_id, name=arm.name, payload=arm.payload),
        counted=False,
        expires_at=None,
    )


@dataclass(frozen=True)
class _Suggest:
    experiment: str
    visitors: Sequence[str | None]
    key: str | None
    context: Context | None

    def __len__(self) -> int:
        return len(self.visitors)

    def experiments(self) -> Iterable[str]:
        return (self.experiment,)

    def announce(self, transaction: Transaction) -> None:
        if experiment := transaction.experiments.get(self.experiment):
            if self.key is not None:
                transaction.receipts.want(experiment.id, self.key)
            for user_id in self.visitors:
                if experiment.settings.sticky and user_id is not None:
                    segments.want_user(transaction, experiment, user_id)

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment = transaction.experiment(self.experiment)
        segment = segments.segment_for(transaction, experiment, self.context)
        if self.key is None:
            entries = self._choose(transaction, experiment, segment)
        else:
            entries = self._choose_once(transaction, experiment, segment, self.key)
        answers = [_answer_in(transaction, experiment, segment, entry) for entry in entries]
        return lambda: [answer() for answer in answers]

    def _choose(
        self, transaction: Transaction, experiment: LockedExperiment, segment: LockedExperiment
    ) -> list[Entry | None]:
        entries = []
        for user_id in self.visitors:
            if user_id is not None and is_placeholder(user_id):
                transaction.record_placeholder(segment)
                entries.append(transaction.issue(segment, None))
                continue
            known = None
            if experiment.settings.sticky and user_id:
                known = segments.find_user(transaction, experiment, user_id)
            entries.append(known or transaction.issue(segment, user_id))
        return entries

    def _choose_once(
        self,
        transaction: Transaction,
        experiment: LockedExperiment,
        segment: LockedExperiment,
        key: str,
    ) -> list[Entry | None]:
        value = segment.settings.segment
        fingerprint = fingerprint_of(self.visitors if value is None else {value: self.visitors})
        if receipt := transaction.receipts.find(experiment.id, key, fingerprint):
            rows = [
                None if number is None else segments.entry_key(transaction, experiment, number)
                for number in json.loads(receipt.sequences or "[]")
            ]
            for row in filter(None, rows):
                transaction.entries.want(row)
            return [transaction.entries[row] if row else None for row in rows]
        entries = self._choose(transaction, experiment, segment)
        if any(entries):
            issued = json.dumps(
                [entry and segments.number_of(transaction, experiment, entry) for entry in entries]
            )
            transaction.receipts.add(
                Receipt(experiment.id, key, experiment.id, fingerprint, issued, transaction.now)
            )
        return entries


def _answer_in(
    transaction: Transaction,
    experiment: LockedExperiment,
    segment: LockedExperiment,
    entry: Entry | None,
) -> Callable[[], Suggestion]:
    """A user who came first from another segment keeps that one's arm, until it closes."""
    home = segments.segment_of(transaction, experiment, entry) if entry else segment
    if home.status == "closed":
        return answer_with(transaction, segment, None)
    return answer_with(transaction, home, entry)


def answer_with(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry | None
) -> Callable[[], Suggestion]:
    """A closed experiment, then a withdrawn arm, overrule the visitor's own suggestion."""
    own = None if experiment.status == "closed" else entry
    transaction.arms.want((experiment.id, own.arm if own else experiment.default_arm))

    def answer() -> Suggestion:
        counted = (
            own if own and transaction.arms[experiment.id, own.arm].status != "withdrawn" else None
        )
        arm = transaction.arms[experiment.id, counted.arm if counted else experiment.default_arm]
        return Suggestion(
            id=suggestion_id(experiment.id, experiment.settings, counted.sequence, counted.token)
            if counted
            else None,
            experiment_id=shown_name(experiment.public_id),
            experiment_status=experiment.status,
            segment=experiment.settings.segment,
            arm=ShownArm(id=arm.arm_id, name=arm.name, payload=arm.payload),
            counted=counted is not None,
            expires_at=as_time(counted.expires_at) if counted else None,
        )

    return answer
