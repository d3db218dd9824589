"""An experiment's sources: URLs that take rewards from a sender that signs them.

`base_url` is where the request being answered came in. LINBAI_PUBLIC_URL overrules it.
"""

import secrets
from dataclasses import replace

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from backend.access.rotation import overlap_end, rotated
from backend.access.signing import new_secret
from backend.errors import Conflict, Invalid, NotFound
from backend.schemas.base import Page, PageQuery, as_time
from backend.service import Service
from backend.sources.mapping import Expressions, require_usable
from backend.sources.schemas import (
    FieldMapping,
    NewSource,
    Source,
    SourceChange,
    SourceRotation,
    SourceWithSecret,
)
from backend.sources.senders import SCHEMES, is_payment_source
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide, find, is_reference
from backend.storage.paging import read_page
from backend.storage.records import ExperimentRecord
from backend.storage.webhook_tables import sources

MAX_SOURCES = 100
_MAPPINGS = select(sources.c.scheme, sources.c.mapping).where(
    sources.c.experiment_id == bindparam("experiment")
)
_PAYMENTS_DROPPED = {
    "code": "payments_dropped",
    "detail": "A payment source feeds this experiment, and missing rewards are left out. Visitors "
    "who buy nothing do not count, so arms are ranked by order size, not by revenue per visitor. "
    'For that, create an experiment with missing: "zero".',
}


def create_source(
    service: Service, reference: str, new: NewSource, base_url: str
) -> SourceWithSecret:
    scheme, secret = SCHEMES[new.scheme], new.secret or new_secret()
    scheme.require_secret(secret)
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        count = select(func.count()).where(sources.c.experiment_id == experiment.id)
        if connection.execute(count).scalar_one() >= MAX_SOURCES:
            raise Conflict(f"An experiment has at most {MAX_SOURCES} sources.")
        defaults = scheme.default_mapping(
            binary=experiment.settings.reward_type == "binary", sticky=experiment.settings.sticky
        )
        values = {
            "public_id": f"src_{secrets.token_hex(16)}",
            "experiment_id": experiment.id,
            "created_at": service.clock(),
            "scheme": new.scheme,
            "mapping": _merged(defaults, new.mapping or FieldMapping(), experiment),
            "needs_secret": scheme.chooses_secret and new.secret is None,
            "secret": secret,
        }
        row = connection.execute(insert(sources).values(values).returning(sources)).one()
        _refresh_warning(service, connection, experiment)
    return SourceWithSecret(**dict(_render(service, experiment, row, base_url)), secret=secret)


def list_sources(service: Service, reference: str, query: PageQuery, base_url: str) -> Page[Source]:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        own = select(sources).where(sources.c.experiment_id == experiment.id)
        rows, cursor = read_page(connection, own, sources.c.id, query)
    items = [_render(service, experiment, row, base_url) for row in rows]
    return Page(items=items, next_cursor=cursor)


def get_source(service: Service, reference: str, source_id: str, base_url: str) -> Source:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        row = find_source(connection, experiment, source_id)
    return _render(service, experiment, row, base_url)


def change_source(
    service: Service, reference: str, source_id: str, change: SourceChange, base_url: str
) -> Source:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        row = _update(connection, row, mapping=_merged(row.mapping, change.mapping, experiment))
        _refresh_warning(service, connection, experiment)
    return _render(service, experiment, row, base_url)


def rotate_source(
    service: Service, reference: str, source_id: str, rotation: SourceRotation, base_url: str
) -> SourceWithSecret:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        scheme, secret = SCHEMES[row.scheme], rotation.secret or new_secret()
        scheme.require_secret(secret)
        # No sender holds the secret that stood in until the real one came.
        overlap = 0 if row.needs_secret else rotation.overlap_seconds
        row = _update(
            connection,
            row,
            needs_secret=scheme.chooses_secret and rotation.secret is None,
            **rotated(row, secret, overlap, service.clock()),
        )
    return SourceWithSecret(**dict(_render(service, experiment, row, base_url)), secret=secret)


def delete_source(service: Service, reference: str, source_id: str) -> None:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        connection.execute(delete(sources).where(sources.c.id == row.id))
        _refresh_warning(service, connection, experiment)


def find_source(connection: Connection, experiment: ExperimentRecord, source_id: str) -> AnyRow:
    this = (sources.c.experiment_id == experiment.id, sources.c.public_id == source_id)
    if is_reference(source_id) and (
        row := connection.execute(select(sources).where(*this)).first()
    ):
        return row
    raise NotFound(f"The experiment has no source with the id {source_id[:100]!r}.")


def payment_warnings(connection: Connection, experiment_id: int) -> list[dict[str, str]]:
    """For an experiment that drops missing rewards."""
    own = connection.execute(_MAPPINGS, {"experiment": experiment_id}).all()
    paid = any(is_payment_source(*row) for row in own)
    return [_PAYMENTS_DROPPED] if paid else []


def _refresh_warning(
    service: Service, connection: Connection, experiment: ExperimentRecord
) -> None:
    """Shows the warning at once. The step that this makes due keeps it, and announces it."""
    if experiment.settings.missing == "drop" and experiment.result is None:
        decisions = experiment.decisions
        others = [one for one in decisions.warnings if one["code"] != _PAYMENTS_DROPPED["code"]]
        warnings = others + payment_warnings(connection, experiment.id)
        decide(
            connection,
            experiment,
            replace(decisions, warnings=warnings),
            experiment.due_now(service.clock()),
        )


def _merged(
    mapping: Expressions, change: FieldMapping, experiment: ExperimentRecord
) -> Expressions:
    if change.user_id and not experiment.settings.sticky:
        raise Invalid("rewards by user need a sticky experiment", "mapping.user_id")
    merged = mapping | change.model_dump(exclude_unset=True)
    require_usable(merged)
    return merged


def _update(connection: Connection, row: AnyRow, **values: object) -> AnyRow:
    this = update(sources).where(sources.c.id == row.id)
    return connection.execute(this.values(values).returning(sources)).one()


def _render(service: Service, experiment: ExperimentRecord, row: AnyRow, base_url: str) -> Source:
    root = str(service.settings.public_url or base_url).rstrip("/")
    return Source(
        id=row.public_id,
        experiment_id=experiment.public_id,
        scheme=row.scheme,
        url=f"{root}/api/v1/webhooks/{row.public_id}",
        mapping=row.mapping,
        needs_secret=row.needs_secret,
        created_at=as_time(row.created_at),
        old_secret_expires_at=overlap_end(row, service.clock()),
    )
