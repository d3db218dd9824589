"""Reads an experiment and computes its update: the part of a step that writes nothing."""

from dataclasses import replace
from typing import NamedTuple

from backend.learning.snapshot import take_snapshot
from backend.learning.update import Update, compute_update
from backend.storage.database import Database
from backend.storage.experiments import find
from backend.storage.methods import MethodCache


class Question(NamedTuple):
    experiment_id: int
    now: float
    hurried: bool
    watched_revisions: int | None  # `revisions` when its metrics were read, if it has any


def study(database: Database, methods: MethodCache, question: Question) -> Update:
    with database.read() as connection:
        experiment = find(connection, question.experiment_id)
        if question.watched_revisions is not None:
            # Events since the metrics were read must keep the experiment due.
            seen = replace(experiment.progress, revisions=question.watched_revisions)
            experiment = replace(experiment, progress=seen)
        snapshot = take_snapshot(
            methods, connection, experiment, question.now, hurried=question.hurried
        )
    return compute_update(snapshot)
