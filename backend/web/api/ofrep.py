"""OpenFeature's remote evaluation protocol. A flag is an experiment, and its value an arm's id."""

from typing import Literal

from flask import Response, request
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from backend.errors import ServiceError
from backend.schemas.base import Id
from backend.traffic import flags, suggestions
from backend.traffic.schemas import Asking, Suggestion
from backend.web.api.access import VISITOR, service
from backend.web.api.blueprint import Routes
from backend.web.api.problems import problem
from backend.web.api.traffic import caller


class EvaluationFailure(BaseModel):
    key: str | None = None
    code: str = Field(serialization_alias="errorCode")
    details: str = Field(serialization_alias="errorDetails")


blueprint = Routes("openfeature", "/ofrep/v1", {"400": EvaluationFailure, "404": EvaluationFailure})

_CODES = {400: "PARSE_ERROR", 404: "FLAG_NOT_FOUND", 422: "INVALID_CONTEXT"}


class EvaluationContext(BaseModel):
    """Its other attributes are a suggestion's `context`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    targeting_key: Id | None = Field(default=None, alias="targetingKey", description="The user")
    force_arm_id: Id | None = Field(
        default=None, description="A preview; not for all flags at once"
    )


class EvaluationRequest(BaseModel):
    context: EvaluationContext = Field(default_factory=EvaluationContext)


class Evaluation(BaseModel):
    key: str
    value: str
    variant: str
    reason: Literal["SPLIT", "DEFAULT", "STATIC"] = Field(
        description="Counted; not counted; closed"
    )
    metadata: dict[str, str | bool] = Field(description="With `suggestion_id`, if it is counted")


class Evaluations(BaseModel):
    flags: list[Evaluation]


class NoTargetingKey(ServiceError):
    pass


@blueprint.add("POST", "/evaluate/flags/<experiment>", VISITOR)
def evaluate_flag(experiment: str, body: EvaluationRequest) -> Evaluation:
    """Ask which arm to show, as OpenFeature does"""
    user_id, forced = body.context.targeting_key, body.context.force_arm_id
    if user_id is None and forced is None:
        # Flags are evaluated many times for one page, and each time would be a new visitor.
        raise NoTargetingKey("is needed, as the user's id", "context.targetingKey")
    asking = Asking.model_construct(context=body.context.model_extra, force_arm_id=forced)
    (suggestion,) = suggestions.suggest(service(), experiment, [user_id], asking, caller())
    return _evaluation(experiment, suggestion)


@blueprint.add("POST", "/evaluate/flags", VISITOR)
def evaluate_flags(body: EvaluationRequest) -> Evaluations:
    """Peek at a user's arm in every experiment. It enters nobody"""
    asking = Asking.model_construct(context=body.context.model_extra, peek=True)
    shown = flags.peek_at_all(service(), body.context.targeting_key, asking, caller())
    return Evaluations(flags=[_evaluation(slug, one) for slug, one in shown.items()])


@blueprint.errorhandler(ServiceError)
def _failure(error: ServiceError) -> Response:
    """The protocol has its own words for what providers act on: 400 and 404."""
    if error.status not in _CODES:
        return problem(error.status, str(error))
    code = "INVALID_CONTEXT" if error.field else _CODES[error.status]
    if isinstance(error, NoTargetingKey):
        code = "TARGETING_KEY_MISSING"
    key = (request.view_args or {}).get("experiment")
    failure = EvaluationFailure(key=key, code=code, details=str(error))
    body = failure.model_dump_json(by_alias=True, exclude_none=True)
    return Response(body, 404 if code == "FLAG_NOT_FOUND" else 400, mimetype="application/json")


def _evaluation(key: str, suggestion: Suggestion) -> Evaluation:
    metadata: dict[str, str | bool] = {
        "counted": suggestion.counted,
        "arm_name": suggestion.arm.name,
    }
    if suggestion.id:
        metadata["suggestion_id"] = suggestion.id
    is_closed = suggestion.experiment_status == "closed"
    return Evaluation(
        key=key,
        value=suggestion.arm.id,
        variant=suggestion.arm.id,
        reason="SPLIT" if suggestion.counted else "STATIC" if is_closed else "DEFAULT",
        metadata=metadata,
    )
