"""An experiment's sources: URLs that take rewards from a sender that signs them.

`base_url` is where the request being answered came in. LINBAI_PUBLIC_URL overrules it.
"""

from sqlalchemy import Connection, delete, func, insert, select, update

from backend.access.rotation import Secrets
from backend.access.signing import new_secret
from backend.access.submissions import UNREPEATED, Submission, outdated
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
from backend.sources.senders import SCHEMES
from backend.sources.warnings import refresh_warnings
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find, is_reference
from backend.storage.paging import read_page
from backend.storage.records import ExperimentRecord
from backend.storage.webhook_tables import sources
from backend.traffic.values import measure_of

MAX_SOURCES = 100


def create_source(
    service: Service, reference: str, new: NewSource, base_url: str, form: Submission = UNREPEATED
) -> SourceWithSecret:
    scheme, secret = SCHEMES[new.scheme], new.secret or new_secret(form)
    scheme.require_secret(secret)
    _require_trials(new.scheme, new.count_trials)
    source_id = f"src_{form.random('id', 16).hex()}"
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        experiment = find(connection, reference, lock=True)
        if is_repeat:
            row = connection.execute(
                select(sources).where(sources.c.public_id == source_id)
            ).first()
            if row is None or (row.secret != secret and not scheme.chooses_secret):
                raise outdated("its source has been changed or deleted")
            return _with_secret(service, experiment, row, base_url)
        count = select(func.count()).where(sources.c.experiment_id == experiment.id)
        if connection.execute(count).scalar_one() >= MAX_SOURCES:
            raise Conflict(f"An experiment has at most {MAX_SOURCES} sources.")
        values = {
            "public_id": source_id,
            "experiment_id": experiment.id,
            "created_at": service.clock(),
            "scheme": new.scheme,
            "mapping": merged_mapping(_defaults(new.scheme, experiment), new.mapping, experiment),
            "count_trials": new.count_trials,
            "needs_secret": scheme.chooses_secret and new.secret is None,
            "secret": secret,
        }
        row = connection.execute(insert(sources).values(values).returning(sources)).one()
        refresh_warnings(connection, experiment, service.clock())
    return _with_secret(service, experiment, row, base_url)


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
        count_trials = row.count_trials if change.count_trials is None else change.count_trials
        _require_trials(row.scheme, count_trials)
        before = _defaults(row.scheme, experiment) if change.reset_mapping else row.mapping
        mapping = merged_mapping(before, change.mapping, experiment)
        row = _update(connection, row, mapping=mapping, count_trials=count_trials)
        refresh_warnings(connection, experiment, service.clock())
    return _render(service, experiment, row, base_url)


def rotate_source(
    service: Service,
    reference: str,
    source_id: str,
    rotation: SourceRotation,
    base_url: str,
    form: Submission = UNREPEATED,
) -> SourceWithSecret:
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        scheme, secret = SCHEMES[row.scheme], rotation.secret or new_secret(form)
        scheme.require_secret(secret)
        if not is_repeat:
            # No sender holds the secret that stood in until the real one came.
            secrets = Secrets.of(row, service.clock()).rotated(
                secret, rotation, hold=True, keep_current=not row.needs_secret
            )
            needs_secret = scheme.chooses_secret and rotation.secret is None
            row = _store_secrets(connection, row, secrets, needs_secret)
        elif row.secret != secret:
            raise outdated("the secret has changed")
    return _with_secret(service, experiment, row, base_url)


def undo_rotation(
    service: Service, reference: str, source_id: str, base_url: str, form: Submission = UNREPEATED
) -> Source:
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        if not is_repeat:
            secrets = Secrets.of(row, service.clock())
            secrets = secrets.undone(hold=True, keep_current=not row.needs_secret)
            row = _store_secrets(connection, row, secrets, needs_secret=False)
    return _render(service, experiment, row, base_url)


def delete_source(service: Service, reference: str, source_id: str) -> None:
    with service.database.write() as connection:
        experiment = find(connection, reference, lock=True)
        row = find_source(connection, experiment, source_id)
        connection.execute(delete(sources).where(sources.c.id == row.id))
        refresh_warnings(connection, experiment, service.clock())


def find_source(connection: Connection, experiment: ExperimentRecord, source_id: str) -> AnyRow:
    this = (sources.c.experiment_id == experiment.id, sources.c.public_id == source_id)
    if is_reference(source_id) and (
        row := connection.execute(select(sources).where(*this)).first()
    ):
        return row
    raise NotFound(f"The experiment has no source with the id {source_id[:100]!r}.")


def merged_mapping(
    mapping: Expressions, change: FieldMapping | None, experiment: ExperimentRecord
) -> Expressions:
    if change is None:
        return mapping
    if change.user_id not in (None, mapping["user_id"]) and not experiment.settings.sticky:
        raise Invalid("rewards by user need a sticky experiment", "mapping.user_id")
    merged = mapping | change.model_dump(exclude_unset=True)
    require_usable(merged)
    if (named := change.metric or "").startswith("'") and named.endswith("'"):
        measure_of(experiment.settings, named.strip("'"))
    return merged


def _defaults(scheme: str, experiment: ExperimentRecord) -> Expressions:
    return SCHEMES[scheme].default_mapping(experiment.settings)


def _require_trials(scheme: str, count_trials: bool) -> None:
    if not count_trials and scheme != "stripe":
        raise Invalid("only Stripe's events show a trial; use the mapping's `when`", "count_trials")


def _store_secrets(
    connection: Connection, row: AnyRow, secrets: Secrets, needs_secret: bool
) -> AnyRow:
    forgotten = {} if secrets.current == row.secret else {"signature_failures": None}
    return _update(connection, row, needs_secret=needs_secret, **secrets.columns(), **forgotten)


def _update(connection: Connection, row: AnyRow, **values: object) -> AnyRow:
    this = update(sources).where(sources.c.id == row.id)
    return connection.execute(this.values(values).returning(sources)).one()


def _render(service: Service, experiment: ExperimentRecord, row: AnyRow, base_url: str) -> Source:
    root = str(service.settings.public_url or base_url).rstrip("/")
    secrets = Secrets.of(row, service.clock())
    return Source(
        id=row.public_id,
        experiment_id=experiment.public_id,
        scheme=row.scheme,
        url=f"{root}/api/v1/webhooks/{row.public_id}",
        mapping=SCHEMES[row.scheme].in_effect(row.mapping),
        needs_secret=row.needs_secret,
        created_at=as_time(row.created_at),
        count_trials=row.count_trials,
        new_secret_unused=secrets.are_held,
        signature_failures=row.signature_failures,
        **dict(secrets.describe()),
    )


def _with_secret(
    service: Service, experiment: ExperimentRecord, row: AnyRow, base_url: str
) -> SourceWithSecret:
    return SourceWithSecret(**dict(_render(service, experiment, row, base_url)), secret=row.secret)
