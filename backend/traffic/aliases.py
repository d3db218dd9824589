"""Says that two user ids are one person, in every experiment."""

from collections.abc import Callable
from dataclasses import dataclass

from backend.errors import Invalid
from backend.service import Service
from backend.storage.aliases import join
from backend.traffic.requests import submit
from backend.traffic.schemas import Aliases, NewAlias
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder


def add_alias(service: Service, new: NewAlias) -> Aliases:
    for field, user_id in new:
        if is_placeholder(user_id):
            raise Invalid(f"{user_id!r} stands for a missing id, and would join strangers", field)
    return submit(service, _Join(new))


@dataclass(frozen=True)
class _Join:
    new: NewAlias

    def __len__(self) -> int:
        return 1

    def experiments(self) -> tuple[()]:
        return ()

    def announce(self, transaction: Transaction) -> None:
        pass

    def apply(self, transaction: Transaction) -> Callable[[], Aliases]:
        user_ids = join(transaction.connection, self.new.user_id, self.new.alias)
        return lambda: Aliases(user_ids=user_ids)
