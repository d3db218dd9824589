"""Every arm that a person may choose to serve."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import select

from backend.results.overview.field import read_field
from backend.results.search import matching
from backend.service import Service
from backend.storage.arms import name_with_id
from backend.storage.experiments import find
from backend.storage.tables import arms


@dataclass(frozen=True)
class Choices:
    names: dict[str, str]  # by id, in the leaderboard's order
    chosen: str | None  # by a person


def get_choices(service: Service, reference: str | int, search: str | None = None) -> Choices:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        field = read_field(connection, experiment)
        own = select(arms.c.position, arms.c.arm_id, arms.c.name).where(
            arms.c.experiment_id == experiment.id
        )
        rows = connection.execute(own.order_by(arms.c.position)).all()
    bearers, found = Counter(row.name for row in rows), set(matching(search or "", rows))
    offered = [rows[arm] for arm in field.ranking() if arm in found and not field.withdrawn[arm]]
    chosen = experiment.decisions.chosen_arm
    return Choices(
        {row.arm_id: name_with_id(row) if bearers[row.name] > 1 else row.name for row in offered},
        None if chosen is None or field.withdrawn[chosen] else rows[chosen].arm_id,
    )
