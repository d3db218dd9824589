"""The routes that a site calls for every visitor."""

from typing import get_args

from flask import request
from pydantic import ValidationError

from backend.errors import ServiceError
from backend.traffic import aliases, rewards, slates, suggestions
from backend.traffic.schemas import (
    Aliases,
    NewAlias,
    Reward,
    RewardBatch,
    RewardBatchResult,
    RewardItemResult,
    RewardResult,
    RewardStatus,
    SlateRequest,
    Suggestion,
    SuggestionBatch,
    SuggestionBatchRequest,
    SuggestionRequest,
    WaitQuery,
)
from backend.traffic.visits import Caller
from backend.web.api.access import SITE, VISITOR, KeyQuery, by_public_key, service
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import idempotency_key
from backend.web.api.problems import BadFields

blueprint = Routes("traffic")

_PLAIN_RESULTS = {status: RewardItemResult(status=status) for status in get_args(RewardStatus)}


class RewardQuery(WaitQuery, KeyQuery):
    pass


def caller() -> Caller:
    if by_public_key():
        return Caller(idempotency_key(), True, request.environ.get("HTTP_USER_AGENT", ""))
    return Caller(idempotency_key())


@blueprint.add("POST", "/experiments/<experiment>/suggestions", VISITOR, idempotent=True)
def suggest(experiment: str, body: SuggestionRequest) -> Suggestion:
    """Ask which arm to show"""
    return suggestions.suggest(service(), experiment, [body.user_id], body, caller())[0]


@blueprint.add("POST", "/experiments/<experiment>/suggestions/batch", SITE, idempotent=True)
def suggest_batch(experiment: str, body: SuggestionBatchRequest) -> SuggestionBatch:
    """Ask which arms to show to many visitors"""
    answers = suggestions.suggest(service(), experiment, body.visitors(), body, caller())
    return SuggestionBatch(suggestions=answers)


@blueprint.add("POST", "/experiments/<experiment>/slates", VISITOR, idempotent=True)
def suggest_slate(experiment: str, body: SlateRequest) -> SuggestionBatch:
    """Ask which row of arms to show to one visitor"""
    return SuggestionBatch(suggestions=slates.suggest_slate(service(), experiment, body, caller()))


@blueprint.add("POST", "/aliases", SITE)
def add_alias(body: NewAlias) -> Aliases:
    """Say that two user ids are one person, in every experiment"""
    return aliases.add_alias(service(), body)


@blueprint.add("POST", "/rewards", VISITOR, status=202)
def reward(body: Reward, query: RewardQuery) -> RewardResult:
    """Record a reward"""
    return rewards.record(service(), body, wait=query.wait, from_browser=by_public_key())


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
    if outcome.next_suggestion is None:
        return _PLAIN_RESULTS[outcome.status]
    return RewardItemResult(status=outcome.status, next_suggestion=outcome.next_suggestion)
