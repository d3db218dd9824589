"""Finds the segment of a visitor, a suggestion or an order. With none, it is the experiment."""

import json
from typing import Any

from backend.errors import Invalid
from backend.storage.suggestion_ids import IdParts, numbered, segment_and_sequence
from backend.traffic.rows import Entry, LockedExperiment, Place, Slate
from backend.traffic.schemas import Context
from backend.traffic.transaction import Transaction


def segment_for(
    transaction: Transaction, experiment: LockedExperiment, context: Context | None
) -> LockedExperiment:
    segments = experiment.settings.segments
    if segments is None or (given := (context or {}).get(segments["key"])) is None:
        return experiment
    value = given if isinstance(given, str) else json.dumps(given)
    parts = transaction.parts(experiment)
    return next((part for part in parts if part.settings.segment == value), experiment)


def segment_of(
    transaction: Transaction, experiment: LockedExperiment, entry: Entry
) -> LockedExperiment:
    if entry.experiment_id == experiment.id:
        return experiment
    return next(part for part in transaction.parts(experiment) if part.id == entry.experiment_id)


def number_of(transaction: Transaction, experiment: LockedExperiment, entry: Entry) -> int:
    """As a suggestion's id or a receipt has it."""
    return numbered(segment_of(transaction, experiment, entry).settings, entry.sequence)


def entry_key(
    transaction: Transaction, experiment: LockedExperiment, number: int
) -> tuple[int, int]:
    """The reverse of `number_of`. A made-up number gives a key that no suggestion has."""
    if experiment.settings.segments:
        segment_number, sequence = segment_and_sequence(number)
        for part in transaction.parts(experiment):
            if part.settings.segment_number == segment_number:
                return part.id, sequence
    return experiment.id, number


def key_of(
    transaction: Transaction, experiment: LockedExperiment, parts: IdParts
) -> tuple[int, int]:
    return entry_key(transaction, experiment, parts.number(experiment.settings))


def slate_of(transaction: Transaction, experiment: LockedExperiment, entry: Entry) -> Slate:
    return Slate(segment_of(transaction, experiment, entry), [Place(entry.arm, entry.sequence)])


def as_receipt(slate: Slate) -> list[Any]:
    return [slate.home.id, slate.places]


def from_receipt(
    transaction: Transaction, experiment: LockedExperiment, stored: list[Any]
) -> Slate:
    home = next(part for part in transaction.parts(experiment) if part.id == stored[0])
    return Slate(home, [Place(*place) for place in stored[1]])


def find_order(
    transaction: Transaction, experiment: LockedExperiment, order_id: str, arm_id: str | None
) -> Entry | None:
    """One order may hold several arms of a slate, and then `arm_id` must say which is meant."""
    orders, parts = transaction.events.orders, transaction.parts(experiment)
    for part in parts:
        orders.want((part.id, order_id))
    found = [transaction.entries[part.id, n] for part in parts for n in orders[part.id, order_id]]
    if len(found) > 1:
        arm = transaction.positions.get((found[0].experiment_id, arm_id)) if arm_id else None
        found = [entry for entry in found if entry.arm == arm]
        if len(found) != 1:
            raise Invalid(
                "the order rewarded several suggestions; say which arm this is for", "arm_id"
            )
    return found[0] if found else None
