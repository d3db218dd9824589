"""What the pages need to know of withdrawals."""

from collections.abc import Collection

from sqlalchemy import exists, select

from backend.services.context import Service
from backend.services.lookup import find, find_arm
from backend.storage.tables import events, experiments


def get_arm_label(service: Service, reference: str, arm_id: str) -> tuple[str, str]:
    """An arm's name and status."""
    with service.database.read() as connection:
        arm = find_arm(connection, find(connection, reference).id, arm_id, "arm_id")
    return arm.name, arm.status


def with_withdrawals(service: Service, experiment_ids: Collection[str]) -> set[str]:
    """Those of the experiments that have had an arm withdrawn."""
    withdrawal = (events.c.experiment_id == experiments.c.id) & (events.c.type == "withdrawn")
    wanted = select(experiments.c.public_id).where(
        experiments.c.public_id.in_(experiment_ids), exists().where(withdrawal)
    )
    with service.database.read() as connection:
        return set(connection.scalars(wanted))
