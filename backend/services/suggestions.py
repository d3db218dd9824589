"""Tells a site which arm to show."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from backend.schemas.base import as_time
from backend.schemas.traffic import ShownArm, Suggestion
from backend.services.books import Book, Entry, suggestion_id
from backend.services.context import Service
from backend.services.idempotency import Receipt, fingerprint_of
from backend.services.ledger import Ledger


def suggest(
    service: Service,
    experiment: str,
    visitors: Sequence[str | None],
    idempotency_key: str | None = None,
) -> list[Suggestion]:
    """One suggestion for each visitor: a user id, or None for an anonymous one."""
    return service.commits.submit(_Suggest(experiment, visitors, idempotency_key))


@dataclass(frozen=True)
class _Suggest:
    experiment: str
    visitors: Sequence[str | None]
    key: str | None

    def __len__(self) -> int:
        return len(self.visitors)

    def experiments(self) -> Iterable[str]:
        return (self.experiment,)

    def announce(self, ledger: Ledger) -> None:
        if book := ledger.books.get(self.experiment):
            if self.key is not None:
                ledger.receipts.want(book.id, self.key)
            for user_id in self.visitors:
                if book.sticky and user_id is not None:
                    ledger.users.want((book.id, user_id))

    def apply(self, ledger: Ledger) -> Callable[[], list[Suggestion]]:
        book = ledger.book(self.experiment)
        if self.key is None:
            entries = self._choose(ledger, book)
        else:
            entries = self._choose_once(ledger, book, self.key)
        answers = [answer_with(ledger, book, entry) for entry in entries]
        return lambda: [answer() for answer in answers]

    def _choose(self, ledger: Ledger, book: Book) -> list[Entry | None]:
        return [
            (ledger.users.get((book.id, user_id)) if book.sticky and user_id else None)
            or ledger.issue(book, user_id)
            for user_id in self.visitors
        ]

    def _choose_once(self, ledger: Ledger, book: Book, key: str) -> list[Entry | None]:
        fingerprint = fingerprint_of(self.visitors)
        if receipt := ledger.receipts.find(book.id, key, fingerprint):
            sequences = json.loads(receipt.sequences or "[]")
            for sequence in sequences:
                if sequence is not None:
                    ledger.entries.want((book.id, sequence))
            return [None if n is None else ledger.entries[book.id, n] for n in sequences]
        entries = self._choose(ledger, book)
        if any(entries):
            issued = json.dumps([entry and entry.sequence for entry in entries])
            ledger.receipts.add(Receipt(book.id, key, book.id, fingerprint, issued, ledger.now))
        return entries


def answer_with(ledger: Ledger, book: Book, entry: Entry | None) -> Callable[[], Suggestion]:
    """A closed experiment, then a withdrawn arm, overrule the visitor's own suggestion."""
    own = None if book.status == "closed" else entry
    ledger.arms.want((book.id, own.arm if own else book.default_arm))

    def answer() -> Suggestion:
        counted = own if own and ledger.arms[book.id, own.arm].status != "withdrawn" else None
        arm = ledger.arms[book.id, counted.arm if counted else book.default_arm]
        return Suggestion(
            id=suggestion_id(book.id, counted.sequence, counted.token) if counted else None,
            experiment_id=book.public_id,
            experiment_status=book.status,
            arm=ShownArm(id=arm.arm_id, name=arm.name, payload=arm.payload),
            counted=counted is not None,
            expires_at=as_time(counted.expires_at) if counted else None,
        )

    return answer
