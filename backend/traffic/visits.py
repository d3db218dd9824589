"""What a request for suggestions and one for a slate have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backend.errors import Forbidden
from backend.storage.arms import find_arm
from backend.traffic import segments, users
from backend.traffic.crawlers import is_crawler
from backend.traffic.places import hidden_arms
from backend.traffic.rows import LockedExperiment
from backend.traffic.schemas import Asking
from backend.traffic.transaction import Transaction
from backend.traffic.visitors import is_placeholder


class Caller(NamedTuple):
    idempotency_key: str | None = None
    is_public: bool = False
    user_agent: str = ""  # of a public key's caller


class Venue(NamedTuple):
    """Where a request's visitors are served."""

    experiment: LockedExperiment
    segment: LockedExperiment
    hidden: set[int]


class Arrival(NamedTuple):
    user_id: str | None
    own: users.Own
    enters: bool


@dataclass(slots=True)
class Visit:
    experiment: str
    visitors: Sequence[str | None]  # a user id, or None for an anonymous visitor
    asking: Asking
    caller: Caller
    is_crawler: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_crawler = is_crawler(self.asking.context, self.caller.user_agent)

    @property
    def only_looks(self) -> bool:
        return self.asking.peek or self.asking.force_arm_id is not None

    @property
    def key(self) -> str | None:
        return None if self.only_looks else self.caller.idempotency_key

    def experiments(self) -> Iterable[str]:
        return (self.experiment,)

    def announce(self, transaction: Transaction) -> None:
        if experiment := transaction.experiments.get(self.experiment):
            if key := self.key:
                transaction.receipts.want(experiment.id, key)
            if experiment.settings.sticky:
                for user_id in filter(None, self.visitors):
                    users.want_own(transaction, experiment, user_id)
            for arm_id in self.asking.exclude_arm_ids:
                transaction.positions.want((experiment.id, arm_id))

    def venue(self, transaction: Transaction) -> Venue:
        experiment = transaction.experiment(self.experiment)
        if self.caller.is_public and experiment.settings.public is None:
            raise Forbidden(
                "This experiment is closed to public keys. Set its `public` to open it."
            )
        segment = segments.segment_for(transaction, experiment, self.asking.context)
        return Venue(
            experiment, segment, hidden_arms(transaction, experiment, self.asking.exclude_arm_ids)
        )

    def forced_arm(self, transaction: Transaction, venue: Venue) -> int | None:
        if (arm_id := self.asking.force_arm_id) is None:
            return None
        arm = find_arm(transaction.connection, venue.experiment.id, arm_id, "force_arm_id")
        if self.caller.is_public and arm.status == "withdrawn":
            raise Forbidden("is withdrawn, so only a site key can preview it", "force_arm_id")
        return int(arm.position)

    def arrive(self, transaction: Transaction, venue: Venue, user_id: str | None) -> Arrival:
        """A user who has an arm keeps it, though the share of traffic has been lowered."""
        experiment, segment, _ = venue
        if not self.is_crawler:
            if user_id is not None and is_placeholder(user_id):
                transaction.record_placeholder(segment)
                user_id = None
            sticks = experiment.settings.sticky and user_id
            if sticks and (own := users.find_own(transaction, experiment, sticks)):
                return Arrival(user_id, own, enters=False)
            if not self.asking.peek and users.is_let_in(transaction, experiment, user_id):
                return Arrival(user_id, None, enters=True)
        transaction.record_uncounted(segment)
        return Arrival(user_id, None, enters=False)
