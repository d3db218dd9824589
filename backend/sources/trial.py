"""Tries a mapping on a pasted event. Nothing is stored."""

from backend.errors import Invalid
from backend.service import Service
from backend.sources.delivery_log import Particulars
from backend.sources.management import find_source, merged_mapping
from backend.sources.reading import Reader, read_reward
from backend.sources.schemas import DeliveryResult, MappingTrial, TrialResult
from backend.storage.experiments import find
from backend.storage.suggestion_ids import parse_suggestion_id
from backend.traffic.values import checked_value

_DELIVERY_ID = "the delivery's own id"  # which may be in a header, and so is not pasted


def try_mapping(
    service: Service, reference: str, source_id: str, trial: MappingTrial
) -> TrialResult:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        source = find_source(connection, experiment, source_id)
    reader = Reader(
        scheme=source.scheme,
        mapping=merged_mapping(source.mapping, trial.mapping, experiment),
        count_trials=source.count_trials if trial.count_trials is None else trial.count_trials,
        experiment_id=experiment.id,
        experiment=experiment.public_id,
        slug=experiment.settings.slug,
        combine=experiment.settings.combine,
        reward_type=experiment.settings.reward_type,
        sticky=experiment.settings.sticky,
    )
    try:
        reward = read_reward(service, reader, trial.event, Particulars(event_id=_DELIVERY_ID))
    except Invalid as error:
        return TrialResult(status="rejected", detail=str(error))
    if isinstance(reward, DeliveryResult):
        return TrialResult.model_validate(reward, from_attributes=True)
    read = reward.model_dump(include=set(TrialResult.model_fields))
    if reward.event_id == _DELIVERY_ID:
        del read["event_id"]
    if reward.suggestion_id is not None:
        parts = parse_suggestion_id(reward.suggestion_id)
        if parts is None or parts.experiment_id != experiment.id:
            detail = "That is not a suggestion id of this experiment."
            return TrialResult(status="unmatched", detail=detail, **read)
    try:
        counted = checked_value(experiment.settings, reward)
    except Invalid as error:
        return TrialResult(status="rejected", detail=str(error), **read)
    return TrialResult(status="readable", counted_value=counted, **read)
