"""The routes that a site calls for every visitor."""

from pydantic import ValidationError

from backend.errors import ServiceError
from backend.traffic import rewards, slates, suggestions
from backend.traffic.schemas import (
    Reward,
    RewardBatch,
    RewardBatchResult,
    RewardItemResult,
    RewardResult,
    SlateRequest,
    Suggestion,
    SuggestionBatch,
    SuggestionBatchRequest,
    SuggestionRequest,
    WaitQuery,
)
from backend.web.api.access import SITE, service
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import idempotency_key
from backend.web.api.problems import BadFields

blueprint = Routes("traffic")


@blueprint.add("POST", "/experiments/<experiment>/suggestions", SITE, idempotent=True)
def suggest(experiment: str, body: SuggestionRequest) -> Suggestion:
    """Ask which arm to show"""
    if body.force_arm_id is not None:
        return suggestions.preview(service(), experiment, body.force_arm_id)
    key = idempotency_key()
    return suggestions.suggest(
        service(), experiment, [body.user_id], key, body.context, body.exclude_arm_ids
    )[0]


@blueprint.add("POST", "/experiments/<experiment>/suggestions/batch", SITE, idempotent=True)
def suggest_batch(experiment: str, body: SuggestionBatchRequest) -> SuggestionBatch:
    """Ask which arms to show to many visitors"""
    answers = suggestions.suggest(
        service(),
        experiment,
        body.visitors(),
        idempotency_key(),
        body.context,
        body.exclude_arm_ids,
    )
    return SuggestionBatch(suggestions=answers)


@blueprint.add("POST", "/experiments/<experiment>/slates", SITE, idempotent=True)
def suggest_slate(experiment: str, body: SlateRequest) -> SuggestionBatch:
    """Ask which row of arms to show to one visitor"""
    answers = slates.suggest_slate(service(), experiment, body, idempotency_key())
    return SuggestionBatch(suggestions=answers)


@blueprint.add("POST", "/rewards", SITE, status=202)
def reward(body: Reward, query: WaitQuery) -> RewardResult:
    """Record a reward"""
    return rewards.record(service(), body, wait=query.wait)


@blueprint.add("POST", "/rewards/batch", SITE, status=202)
def reward_batch(body: RewardBatch, query: WaitQuery) -> RewardBatchResult:
    """Record many rewards, with a result for each"""
    items = [_checked(item) for item in body.rewards]
    valid = [item for item in items if isinstance(item, Reward)]
    outcomes = iter(rewards.record_all(service(), valid, wait=query.wait))
    return RewardBatchResult(
        results=[_result(next(outcomes) if isinstance(item, Reward) else item) for item in items]
    )


def _checked(item: object) -> Reward | ServiceError:
    try:
        return Reward.model_validate(item)
    except ValidationError as error:
        return BadFields(error)


def _result(outcome: rewards.Outcome) -> RewardItemResult:
    if isinstance(outcome, ServiceError):
        return RewardItemResult(status="rejected", detail=str(outcome))
    return RewardItemResult(status=outcome.status, next_suggestion=outcome.next_suggestion)
