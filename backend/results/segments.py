"""An experiment with segments as a whole: their counts added up, and their results side by side.

No winner is named for the whole, since no evidence is about it.
"""

from collections import defaultdict
from collections.abc import Sequence

from backend.results.schemas import Counts, Ending, Experiment, ExperimentWarning, SegmentResult
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.segments import find_segment

_FEW_REQUESTS = 20


def in_segment(service: Service, reference: str, segment: str | None) -> str | int:
    """A reference that names the segment, wherever one may name an experiment."""
    if segment is None:
        return reference
    with service.database.read() as connection:
        return find_segment(connection, reference, segment)


def has_segments(service: Service, reference: str) -> bool:
    with service.database.read() as connection:
        return find(connection, reference).settings.segments is not None


def whole(parent: Experiment, segments: Sequence[tuple[Experiment, str]]) -> Experiment:
    """Each segment comes with the name of the arm that it serves."""
    parts = [part for part, _ in segments]
    counts = {
        name: sum(getattr(each.counts, name) for each in (parent, *parts))
        for name in Counts.model_fields
    }
    result = parent.result
    if result:
        claims = [f"{part.segment}: {part.result.summary}" for part in parts if part.result]
        result = result.model_copy(update={"summary": " ".join([result.summary, *claims])})
    return parent.model_copy(
        update={
            "leader": None,
            "leader_name": None,
            "leaders": [],
            "held_by": None,
            "ending": _ending(parts),
            "result": result,
            "counts": Counts(**counts),
            "answered": sum(part.answered for part in parts),
            "arms_active": max(part.arms_active for part in parts),
            "error_bound": max(part.error_bound for part in parts),
            "phase": max(part.phase for part in parts),
            "warnings": _warnings(parent, parts) + _unsegmented(parent, counts["issued"]),
            "by_segment": [
                SegmentResult.model_validate(dict(part) | {"default_arm_name": served})
                for part, served in segments
            ],
        }
    )


def _ending(parts: Sequence[Experiment]) -> Ending | None:
    endings = [part.ending for part in parts if part.ending]
    if not endings or any(not (part.ending or part.result) for part in parts):
        return None
    last = max(endings, key=lambda ending: ending.until)
    return last.model_copy(update={"pending": sum(ending.pending for ending in endings)})


def _warnings(parent: Experiment, parts: Sequence[Experiment]) -> list[ExperimentWarning]:
    own = {(warning.code, warning.detail) for warning in parent.warnings}
    holders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for part in parts:
        for warning in part.warnings:
            if (warning.code, warning.detail) not in own:
                holders[warning.code, warning.detail].append(str(part.segment))
    return parent.warnings + [
        ExperimentWarning(code=code, detail=f"{', '.join(values)}: {detail}")
        for (code, detail), values in holders.items()
    ]


def _unsegmented(parent: Experiment, issued: int) -> list[ExperimentWarning]:
    if not parent.segments or parent.result or parent.unsegmented < max(_FEW_REQUESTS, issued):
        return []
    detail = (
        f"{parent.unsegmented:,} requests named no segment, and were not counted. To count, a "
        f"request needs a context whose {parent.segments.key} is exactly one of "
        f"{', '.join(parent.segments.values)}."
    )
    return [ExperimentWarning(code="no_segment", detail=detail)]
