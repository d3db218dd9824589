"""What each feature or level of a factor is worth."""

from sqlalchemy import Connection

from backend.errors import Conflict
from backend.results.overview import features
from backend.results.overview.field import read_field
from backend.results.schemas import Effect, Effects, Interval
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord
from backend.storage.segments import parts_of
from linbai.arrays import FloatArray


def get_effects(service: Service, reference: str | int) -> Effects:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        matrix = service.methods.get(connection, experiment).matrix
        if matrix is not None and matrix.shape[1] > features.MOST_COLUMNS:
            raise Conflict(
                f"The arms have {matrix.shape[1]:,} encoded features, and effects are given for at "
                f"most {features.MOST_COLUMNS}. /state has their weights."
            )
        parts = [_read(connection, part, matrix) for part in parts_of(connection, experiment)]
    if not experiment.settings.segments:
        return parts[0]
    return Effects(
        items=[],
        entangled=0,
        observations=sum(part.observations for part in parts),
        provisional=any(part.provisional for part in parts),
        segment=None,
        segments=parts,
    )


def _read(
    connection: Connection, experiment: ExperimentRecord, matrix: FloatArray | None
) -> Effects:
    progress, items, entangled = experiment.progress, [], 0
    if matrix is not None and progress.answered:
        field = read_field(connection, experiment)
        columns = features.read_columns(connection, field)
        found, entangled, _ = features.read_effects(
            connection, field, matrix, columns, every_level=True
        )
        by_column = {effect.column: effect for effect in found}
        items = [_describe(by_column[column]) for column in columns if column in by_column]
    return Effects(
        items=items,
        entangled=entangled,
        observations=experiment.settings.observations(
            progress.answered, progress.issued - progress.answered
        ),
        provisional=progress.issued > progress.resolved,
        segment=experiment.settings.segment,
        segments=[],
    )


def _describe(effect: features.Effect) -> Effect:
    column, size, margin = effect.column, effect.size, effect.margin
    level = 1 - features.ERROR_RATE
    return Effect(
        feature=column.feature,
        level=column.level,
        step=effect.step if column.kind in ("number", "vector") else None,
        estimate=size,
        interval=Interval(low=size - margin, high=size + margin, level=level) if margin else None,
    )
