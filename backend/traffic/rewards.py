"""Records rewards. The answer comes after the commit, and the worker is nudged after that."""

import hmac
import time
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import select

from backend.errors import Invalid, NotFound, ServiceError
from backend.results.claim import condition_of
from backend.service import Service
from backend.storage.records import Claim
from backend.storage.suggestion_ids import IdParts, parse_suggestion_id
from backend.storage.tables import experiments
from backend.traffic import browser_rewards, early_events, segments, users
from backend.traffic.counting import count, stands_alone
from backend.traffic.crawlers import is_crawler
from backend.traffic.requests import submit
from backend.traffic.rows import Entry, LockedExperiment, Place
from backend.traffic.schemas import Reward, RewardResult, RewardStatus, Suggestion
from backend.traffic.suggestions import answer_with
from backend.traffic.transaction import Transaction
from backend.traffic.values import checked_value
from backend.traffic.visitors import is_placeholder

WAIT_SECONDS = 5

Outcome = RewardResult | ServiceError
Witness = Callable[[Transaction, Outcome], None]  # stores more, in the transaction of each reward


def record_all(
    service: Service,
    rewards: Sequence[Reward],
    *,
    wait: bool = False,
    witness: Witness | None = None,
    from_browser: bool = False,
) -> list[Outcome]:
    """An outcome for each reward, in order. A refused reward stores nothing, and stops no other."""
    request = _Record(rewards, suggest=not wait, witness=witness, from_browser=from_browser)
    outcomes = submit(service, request)
    statuses = ["rejected" if isinstance(o, ServiceError) else o.status for o in outcomes]
    for status in set(statuses):
        service.metrics.rewards.labels(status).inc(statuses.count(status))
    for experiment_id in request.to_step:
        service.nudge(experiment_id)
    if not wait:
        return outcomes
    _wait_for_steps(service, request.to_step)
    # The rewards are stored, so this pass only reports the update and suggests from its design.
    stored = {i: outcome for i, outcome in enumerate(outcomes) if isinstance(outcome, RewardResult)}
    updated = submit(service, _Record([rewards[i] for i in stored], record=False))
    for (index, first), second in zip(stored.items(), updated, strict=True):
        if isinstance(second, RewardResult):
            outcomes[index] = second.model_copy(update={"status": first.status})
    return outcomes


def record(
    service: Service, reward: Reward, *, wait: bool = False, from_browser: bool = False
) -> RewardResult:
    if from_browser:
        browser_rewards.require_plain(reward, wait=wait)
    (outcome,) = record_all(service, [reward], wait=wait, from_browser=from_browser)
    if isinstance(outcome, ServiceError):
        raise outcome
    return outcome


class _Results(dict[tuple[LockedExperiment, RewardStatus], RewardResult]):
    """The rewards of a batch share their few kinds of answer."""

    def __missing__(self, key: tuple[LockedExperiment, RewardStatus]) -> RewardResult:
        experiment, status = key
        claim = Claim.model_validate(experiment.result) if experiment.result else None
        self[key] = RewardResult(
            status=status,
            experiment_status=experiment.status,
            arms_active=experiment.arms_active,
            winner=claim.arm_ids[0] if claim and claim.arm_ids else None,
            condition=condition_of(claim),
        )
        return self[key]


class _Record:
    def __init__(
        self,
        rewards: Sequence[Reward],
        *,
        record: bool = True,
        suggest: bool = True,
        witness: Witness | None = None,
        from_browser: bool = False,
    ) -> None:
        self._items = [
            (reward, parse_suggestion_id(reward.suggestion_id or "")) for reward in rewards
        ]
        self._record = record
        self._suggest = suggest
        self._witness = witness
        self._from_browser = from_browser
        self.to_step: dict[int, int] = {}  # by experiment: the resolved count that covers these

    def __len__(self) -> int:
        return len(self._items)

    def experiments(self) -> Iterator[int | str]:
        for reward, parts in self._items:
            if parts:
                yield parts.experiment_id
            if reward.experiment:
                yield reward.experiment

    def announce(self, transaction: Transaction) -> None:
        for reward, parts in self._items:
            if experiment := transaction.experiments.get(
                parts.experiment_id if parts else reward.experiment or ""
            ):
                if parts:
                    key = segments.key_of(transaction, experiment, parts)
                    transaction.entries.want(key)
                    if not stands_alone(experiment, reward) or reward.order_id or reward.currency:
                        transaction.events.of.want(key)
                elif reward.user_id:
                    users.want_own(transaction, experiment, reward.user_id)
                if reward.arm_id:
                    for part in transaction.parts(experiment):
                        transaction.positions.want((part.id, reward.arm_id))

    def apply(self, transaction: Transaction) -> Callable[[], list[Outcome]]:
        steps: list[Outcome | Callable[[], RewardResult]] = []
        results = _Results()
        for reward, parts in self._items:
            try:
                steps.append(self._apply_one(transaction, reward, parts, results))
            except ServiceError as error:
                steps.append(error)

        def answer() -> list[Outcome]:
            outcomes = [step() if callable(step) else step for step in steps]
            if self._witness:
                for outcome in outcomes:
                    self._witness(transaction, outcome)
            return outcomes

        return answer

    def _apply_one(
        self, transaction: Transaction, reward: Reward, parts: IdParts | None, results: _Results
    ) -> RewardResult | Callable[[], RewardResult]:
        experiment, entry = locate(transaction, reward, parts)
        if experiment is None:
            return RewardResult(status="ignored")
        if self._from_browser:
            browser_rewards.require_open(experiment)
        if entry is None:
            experiment = segments.segment_for(transaction, experiment, reward.context)
        if reward.suggest_next and entry and entry.user_id and experiment.settings.sticky:
            raise Invalid(
                "a sticky user has one suggestion for the whole experiment", "suggest_next"
            )
        status = self._store(transaction, experiment, entry, reward) if self._record else "ignored"
        if self._from_browser:
            experiment.browser_rewards += status == "accepted"
            return RewardResult(status=status)  # how it stands is not for visitors
        result = results[experiment, status]
        if not (reward.suggest_next and self._suggest):
            return result
        following = _next(transaction, experiment, entry, reward)
        return lambda: result.model_copy(update={"next_suggestion": following()})

    def _store(
        self,
        transaction: Transaction,
        experiment: LockedExperiment,
        entry: Entry | None,
        reward: Reward,
    ) -> RewardStatus:
        if experiment.forgotten_at is not None:
            return "late" if reward.suggestion_id else "ignored"
        # A webhook's refusal puts the result in doubt, so it is kept for rewards that could count.
        by_webhook = self._witness is not None
        if entry is None:
            if not by_webhook:
                checked_value(experiment.settings, reward)
            if reward.follows_an_order:
                early_events.keep(transaction.connection, experiment, reward, transaction.now)
            return "ignored"
        if by_webhook and entry.status == "rewarded" and stands_alone(experiment, reward):
            return "duplicate"
        status = count(transaction, experiment, entry, reward)
        if entry.resolution is not None or status == "accepted":
            covered = max(entry.resolution or 0, self.to_step.get(experiment.id, 0))
            self.to_step[experiment.id] = covered
        return status


def locate(
    transaction: Transaction, reward: Reward, parts: IdParts | None
) -> tuple[LockedExperiment | None, Entry | None]:
    """The suggestion, and its experiment or segment. An uncounted visitor has no suggestion."""
    named = transaction.experiment(reward.experiment) if reward.experiment else None
    if named and named.forgotten_at is not None:
        return named, None
    if named and parts is None and reward.follows_an_order:
        entry = segments.find_order(transaction, named, str(reward.order_id), reward.arm_id)
        if entry is not None:
            return segments.segment_of(transaction, named, entry), entry
    if reward.suggestion_id is not None:
        experiment = transaction.experiments.get(parts.experiment_id) if parts else None
        if parts and experiment and named in (None, experiment):
            if experiment.forgotten_at is not None:
                return experiment, None
            entry = transaction.entries.get(segments.key_of(transaction, experiment, parts))
            if entry and hmac.compare_digest(entry.token, parts.token):
                return segments.segment_of(transaction, experiment, entry), entry
        raise NotFound("no such suggestion", "suggestion_id")
    if named is None or reward.user_id is None or is_placeholder(reward.user_id):
        return named, None
    if not named.settings.sticky:
        raise Invalid("rewards by user need a sticky experiment; send suggestion_id", "user_id")
    own = users.find_own(transaction, named, reward.user_id, reward)
    if isinstance(own, Entry):
        return segments.segment_of(transaction, named, own), own
    if slate := own:
        if reward.follows_an_order and reward.arm_id is None:
            return slate.home, None  # it waits for its order
        return slate.home, _in_slate(transaction, *slate, reward.arm_id)
    # Uncounted visitors are not remembered, so after the first any stranger may have been one.
    counts_all = all(
        transaction.is_issuing(part) and not part.served_uncounted
        for part in (named, *transaction.parts(named))
    )
    if counts_all and not ("suggestion_id" in reward.model_fields_set or reward.follows_an_order):
        raise NotFound("this user has no suggestion in the experiment", "user_id")
    return named, None


def _in_slate(
    transaction: Transaction, experiment: LockedExperiment, places: list[Place], arm_id: str | None
) -> Entry | None:
    """The suggestion of the place that showed this arm. A place that only filled up has none."""
    if arm_id is not None:
        arm = transaction.positions.get((experiment.id, arm_id))
        if arm is None:
            raise Invalid(f"the experiment has no arm {arm_id!r}", "arm_id")
        places = [place for place in places if place.arm == arm]
    elif len(places) > 1:
        raise Invalid("this user was shown a slate; say which of its arms earned this", "arm_id")
    sequence = places[0].sequence if places else None
    return None if sequence is None else transaction.entries[experiment.id, sequence]


def _next(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry | None, reward: Reward
) -> Callable[[], Suggestion]:
    if entry and entry.next_sequence is not None:
        return answer_with(
            transaction, experiment, transaction.entries[experiment.id, entry.next_sequence]
        )
    user_id = entry.user_id if entry else None
    if is_crawler(reward.context) or not users.is_let_in(transaction, experiment, user_id):
        transaction.record_uncounted(experiment)
        return answer_with(transaction, experiment, None)
    following = transaction.issue(experiment, user_id)
    if entry and following:
        transaction.link_next(entry, following)
    return answer_with(transaction, experiment, following)


def _wait_for_steps(service: Service, targets: dict[int, int]) -> None:
    progress = select(experiments.c.id, experiments.c.stepped).where(experiments.c.id.in_(targets))
    deadline, pause = time.monotonic() + WAIT_SECONDS, 0.003
    while targets and time.monotonic() < deadline:
        time.sleep(pause)
        is_early = deadline - time.monotonic() > WAIT_SECONDS - 1
        pause = min(1.3 * pause, 0.1 if is_early else 0.5)  # with no worker, many may be polling
        with service.database.read() as connection:
            if all(row.stepped >= targets[row.id] for row in connection.execute(progress).all()):
                return
