"""Finds the reward in an event, by its source's mapping."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, or_, select, text

from backend.schemas.base import explain
from backend.service import Service
from backend.sources import mapping
from backend.sources.delivery_log import Particulars
from backend.sources.mapping import Expressions
from backend.sources.schemas import DeliveryResult
from backend.sources.senders import SCHEMES
from backend.storage.suggestion_ids import parse_suggestion_id
from backend.storage.tables import IS_STICKY, experiments, slates, suggestions
from backend.traffic.schemas import Reward

NO_ID = "The event has no suggestion id, and names no user who was counted."
_WITH_SEGMENTS = select(experiments.c.id).where(
    or_(
        experiments.c.id == bindparam("experiment"),
        experiments.c.parent_id == bindparam("experiment"),
    )
)
_USERS = (
    select(suggestions.c.user_id)
    .where(
        suggestions.c.experiment_id.in_(_WITH_SEGMENTS),
        suggestions.c.user_id.in_(bindparam("users", expanding=True)),
        text(IS_STICKY),
    )
    .union_all(
        select(slates.c.user_id).where(
            slates.c.experiment_id.in_(_WITH_SEGMENTS),
            slates.c.user_id.in_(bindparam("users", expanding=True)),
        )
    )
)
_ADDRESS = ("experiment", "arm_id", "suggestion_id", "user_id", "order_id", "metric", "event_id")
_REFUNDS_NEED_SUM = 'This is a refund. Those count only on amounts whose reward has combine: "sum".'
_MAX_ALIASES = 10


@dataclass(frozen=True)
class Reader:
    """What reading needs of a source and its experiment."""

    scheme: str
    mapping: Expressions
    count_trials: bool
    experiment_id: int
    experiment: str
    slug: str
    combine: str
    reward_type: str
    sticky: bool


def read_reward(
    service: Service, source: Reader, event: dict[str, Any], noted: Particulars
) -> Reward | DeliveryResult:
    """The event's reward, or why it has none."""
    if reason := SCHEMES[source.scheme].reason_to_skip(event, source.count_trials):
        return DeliveryResult(status="skipped", detail=reason)
    scheme = SCHEMES[source.scheme]
    expressions, refunds = scheme.in_effect(source.mapping), scheme.refunds
    is_refund = False
    if not mapping.is_wanted(expressions, event):
        is_refund = not expressions.get("metric") and mapping.is_refund(refunds, event)
        if not is_refund:
            detail = f"Only events that meet this condition are rewards: {expressions['when']}"
            return DeliveryResult(status="skipped", detail=detail)
        if source.combine != "sum" or source.reward_type == "binary":
            return DeliveryResult(status="skipped", detail=_REFUNDS_NEED_SUM)
        expressions = refunds | {"experiment": expressions["experiment"]}
        if not source.sticky:
            expressions["user_id"] = None
    noted.is_reward = expressions["when"] is not None or mapping.has_value(expressions, event)
    fields = mapping.read_fields(expressions, event)
    if noted.event_id and source.combine != "first":
        fields.setdefault("event_id", noted.event_id)
    if str(fields.get("experiment", source.slug)) not in (source.slug, source.experiment):
        return DeliveryResult(status="skipped", detail="The event names another experiment.")
    if "suggestion_id" in fields:
        fields.pop("user_id", None)
        # A field such as client_reference_id may hold anything, an email address included.
        if parse_suggestion_id(str(fields["suggestion_id"])):
            noted.suggestion_id = fields["suggestion_id"]
    # An order with no suggestion is no part of the experiment. A refund or a metric may follow one.
    elif "user_id" not in fields and not _follows_an_order(fields, is_refund):
        if not fields.get("suggest_next"):
            return DeliveryResult(status="ignored", detail=NO_ID)
        fields["suggestion_id"] = None
    if not noted.is_reward:
        # With no condition, the value is all that tells a reward from a page view.
        detail = f"The event has no value at {source.mapping['value']}, so it is not a reward."
        return DeliveryResult(status="skipped", detail=detail)
    if isinstance(fields.get("user_id"), list):
        fields["user_id"] = _first_known(service, source.experiment_id, fields["user_id"])
    # Naming the experiment keeps the source from rewarding any other.
    fields["experiment"] = source.experiment
    try:
        address = {name: fields[name] for name in _ADDRESS if name in fields}
        noted.address = Reward.model_validate(address | {"value": 0})
        if is_refund:
            fields |= mapping.read_refund(expressions, event)
        else:
            fields["value"] = mapping.read_value(expressions, event)
        reward = Reward.model_validate(fields)
    except ValidationError as error:
        raise explain(error)[0] from None
    noted.value = reward.value
    return reward


def _follows_an_order(fields: dict[str, Any], is_refund: bool) -> bool:
    return "order_id" in fields and (is_refund or "metric" in fields)


def _first_known(service: Service, experiment_id: int, aliases: list[object]) -> object:
    """Of one visitor's ids, the first that has a suggestion, or else the first."""
    if len(aliases) == 1:
        return aliases[0]
    usable = [
        str(alias)
        for alias in aliases[:_MAX_ALIASES]
        if type(alias) in (str, int) and "\x00" not in str(alias)
    ]
    with service.database.read() as connection:
        known = set(connection.scalars(_USERS, {"experiment": experiment_id, "users": usable}))
    return next((alias for alias in usable if alias in known), aliases[0])
