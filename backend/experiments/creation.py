"""Creates an experiment. The first design is solved here, outside any transaction."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from backend.errors import Conflict, Invalid
from backend.experiments.first_rows import insert_rows
from backend.experiments.preparation import Prepared, as_draft, prepare
from backend.experiments.schemas import NewExperiment
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage import tables
from backend.storage.experiments import ID_PREFIX
from backend.storage.idempotency import CREATION, Receipt, Receipts, fingerprint_of

_ATTEMPTS = 3


def create_experiment(
    service: Service, new: NewExperiment, idempotency_key: str | None = None
) -> Experiment:
    fingerprint = fingerprint_of(new.model_dump(mode="json")) if idempotency_key else ""

    def earlier(receipts: Receipts) -> int | None:
        receipt = receipts.find(CREATION, idempotency_key, fingerprint) if idempotency_key else None
        return receipt.experiment_id if receipt else None

    with service.database.read() as connection:
        experiment_id = earlier(Receipts(connection))
    if experiment_id is not None:
        return get_experiment(service, experiment_id)

    prepared = prepare(new, service.clock())
    for _ in range(_ATTEMPTS):
        try:
            with service.database.write() as connection:
                receipts, now = Receipts(connection), service.clock()
                if (experiment_id := earlier(receipts)) is None:
                    experiment_id = _insert(connection, new, prepared, now)
                    if key := idempotency_key:
                        receipts.add(Receipt(CREATION, key, experiment_id, fingerprint, None, now))
                        receipts.flush()
            return get_experiment(service, experiment_id)
        except IntegrityError:
            continue  # a concurrent request took the slug or the key; the next attempt sees which
    raise Conflict("is being taken by other requests; choose another", "slug")


@contextmanager
def keeping_slug(slug: str | None) -> Iterator[None]:
    """Around a write that renames: another request may take the slug after it was found free."""
    try:
        yield
    except IntegrityError as error:
        raise Conflict(f"another experiment already has {slug!r}", "slug") from error


def require_free_slug(connection: Connection, slug: str) -> None:
    if slug.startswith(ID_PREFIX):
        raise Invalid(f"must not start with {ID_PREFIX!r}, which marks an id", "slug")
    if _is_taken(connection, slug):
        raise Conflict(f"another experiment already has {slug!r}", "slug")


def _insert(connection: Connection, new: NewExperiment, prepared: Prepared, now: float) -> int:
    settings = prepared.settings
    if new.slug is not None:
        require_free_slug(connection, new.slug)
    elif _is_taken(connection, settings.slug):
        settings = replace(settings, slug=f"{settings.slug}-{secrets.token_hex(3)}")
    draft = as_draft(new, settings) if new.draft else None
    return insert_rows(connection, new, prepared._replace(settings=settings, draft=draft), now)


def _is_taken(connection: Connection, slug: str) -> bool:
    holder = select(tables.experiments.c.id).where(tables.experiments.c.slug == slug)
    return connection.scalar(holder) is not None
