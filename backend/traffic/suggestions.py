"""Tells a site which arm to show."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.arms import find_arm
from backend.storage.experiments import find
from backend.storage.idempotency import Receipt, fingerprint_of
from backend.storage.suggestion_ids import suggestion_id
from backend.traffic.requests import submit
from backend.traffic.rows import Entry, LockedExperiment
from backend.traffic.schemas import ShownArm, Suggestion
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder


def suggest(
    service: Service,
    experiment: str,
    visitors: Sequence[str | None],
    idempotency_key: str | None = None,
) -> list[Suggestion]:
    """One suggestion for each visitor: a user id, or None for an anonymous one."""
    return submit(service, _Suggest(experiment, visitors, idempotency_key))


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
                    transaction.users.want((experiment.id, user_id))

    def apply(self, transaction: Transaction) -> Callable[[], list[Suggestion]]:
        experiment = transaction.experiment(self.experiment)
        if self.key is None:
            entries = self._choose(transaction, experiment)
        else:
            entries = self._choose_once(transaction, experiment, self.key)
        answers = [answer_with(transaction, experiment, entry) for entry in entries]
        return lambda: [answer() for answer in answers]

    def _choose(self, transaction: Transaction, experiment: LockedExperiment) -> list[Entry | None]:
        entries = []
        for user_id in self.visitors:
            if user_id is not None and is_placeholder(user_id):
                transaction.record_placeholder(experiment)
                entries.append(transaction.issue(experiment, None))
                continue
            known = None
            if experiment.settings.sticky and user_id:
                known = transaction.users.get((experiment.id, user_id))
            entries.append(known or transaction.issue(experiment, user_id))
        return entries

    def _choose_once(
        self, transaction: Transaction, experiment: LockedExperiment, key: str
    ) -> list[Entry | None]:
        fingerprint = fingerprint_of(self.visitors)
        if receipt := transaction.receipts.find(experiment.id, key, fingerprint):
            sequences = json.loads(receipt.sequences or "[]")
            for sequence in sequences:
                if sequence is not None:
                    transaction.entries.want((experiment.id, sequence))
            return [None if n is None else transaction.entries[experiment.id, n] for n in sequences]
        entries = self._choose(transaction, experiment)
        if any(entries):
            issued = json.dumps([entry and entry.sequence for entry in entries])
            transaction.receipts.add(
                Receipt(experiment.id, key, experiment.id, fingerprint, issued, transaction.now)
            )
        return entries


def answer_with(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry | None
) -> Callable[[], Suggestion]:
    """A closed experiment, then a withdrawn arm, overrule the visitor's own suggestion."""
    own = None if experiment.status == "closed" else entry
    if entry and not own:
        transaction.record_uncounted(experiment)
    transaction.arms.want((experiment.id, own.arm if own else experiment.default_arm))

    def answer() -> Suggestion:
        counted = (
            own if own and transaction.arms[experiment.id, own.arm].status != "withdrawn" else None
        )
        arm = transaction.arms[experiment.id, counted.arm if counted else experiment.default_arm]
        return Suggestion(
            id=suggestion_id(experiment.id, counted.sequence, counted.token) if counted else None,
            experiment_id=experiment.public_id,
            experiment_status=experiment.status,
            arm=ShownArm(id=arm.arm_id, name=arm.name, payload=arm.payload),
            counted=counted is not None,
            expires_at=as_time(counted.expires_at) if counted else None,
        )

    return answer
