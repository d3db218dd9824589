"""Every experiment at once, as feature flags."""

from sqlalchemy import select

from backend.service import Service
from backend.storage.experiments import DELETING
from backend.storage.tables import experiments
from backend.traffic.requests import look_at_all
from backend.traffic.schemas import Asking, Suggestion
from backend.traffic.suggestions import Suggest
from backend.traffic.visits import Caller

_ALL = (
    select(experiments.c.slug)
    .where(experiments.c.parent_id.is_(None), experiments.c.status != DELETING)
    .order_by(experiments.c.id)
)
# A draft's name and arms are not yet for every visitor to list.
_PUBLIC = _ALL.where(experiments.c.public.is_not(None), experiments.c.status != "draft")


def peek_at_all(
    service: Service, user_id: str | None, asking: Asking, caller: Caller
) -> dict[str, Suggestion]:
    """By slug, what the user is shown in each experiment that the caller may use."""
    with service.database.read() as connection:
        slugs = connection.scalars(_PUBLIC if caller.is_public else _ALL).all()
        requests = [Suggest(slug, [user_id], asking, caller) for slug in slugs]
        answers = look_at_all(service, connection, requests)
    return {slug: shown for slug, (shown,) in zip(slugs, answers, strict=True)}
