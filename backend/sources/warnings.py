"""What an experiment's sources give cause to warn of."""

from dataclasses import replace

from scipy.special import bdtrc
from sqlalchemy import Connection, bindparam, select

from backend.errors import NotFound
from backend.service import Service
from backend.sources.senders import is_payment_source
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import events
from backend.storage.webhook_tables import deliveries, sources

_RECENT_ORDERS = 100  # the log keeps this many of each status, so none of them is missing
_FEW_ORDERS, _HIGH_SHARE = 10, 0.25
_BY_CHANCE = 1e-4  # that so many buyers were outside the share of traffic
_NO_ID = "orders_without_id"
_PAYMENTS_DROPPED = {
    "code": "payments_dropped",
    "detail": "A payment source feeds this experiment, and missing rewards are left out. Visitors "
    "who buy nothing do not count, so arms are ranked by order size, not by revenue per visitor. "
    'For that, create an experiment with missing: "zero".',
}

_SOURCES = (
    select(sources.c.id, sources.c.scheme, sources.c.mapping)
    .where(sources.c.experiment_id == bindparam("experiment"))
    .order_by(sources.c.id)
)
_ORDERS = (
    select(deliveries.c.status, deliveries.c.at)
    .where(
        deliveries.c.source_id == bindparam("source"),
        deliveries.c.status != "skipped",
        deliveries.c.at >= bindparam("started_at"),
    )
    .order_by(deliveries.c.id.desc())
    .limit(_RECENT_ORDERS)
)


def source_warnings(
    connection: Connection, experiment: ExperimentRecord, now: float
) -> list[dict[str, str]]:
    own = connection.execute(_SOURCES, {"experiment": experiment.id}).all()
    paying = [row.id for row in own if is_payment_source(row.scheme, row.mapping)]
    found = [_PAYMENTS_DROPPED] if paying and experiment.settings.missing == "drop" else []
    # While no visitor is counted, no order can have an id.
    if experiment.decisions.status == "running" and not experiment.limit_reached(now):
        found += _orders_without_id(connection, experiment, paying)
    return found


def refresh_warnings(connection: Connection, experiment: ExperimentRecord, now: float) -> None:
    """Shows a change at once. The step that this makes due keeps it, and announces it."""
    if (warnings := _changed(connection, experiment, now)) is not None:
        decisions = replace(experiment.decisions, warnings=warnings)
        decide(connection, experiment, decisions, experiment.due_now(now))


def notice_order_without_id(service: Service, experiment_id: int) -> None:
    """Such an order makes no step due, and there may be no other kind."""
    try:
        with service.database.read() as connection:
            if _changed(connection, find(connection, experiment_id), service.clock()) is None:
                return
        with service.database.write() as connection:
            experiment = find(connection, experiment_id, lock=True)
            refresh_warnings(connection, experiment, service.clock())
    except NotFound:
        return  # deleted meanwhile


def _changed(
    connection: Connection, experiment: ExperimentRecord, now: float
) -> list[dict[str, str]] | None:
    """All the warnings to store, if one about sources has come or gone."""
    if experiment.result is not None:
        return None
    stored, ours = experiment.decisions.warnings, (_PAYMENTS_DROPPED["code"], _NO_ID)
    warnings = [one for one in stored if one["code"] not in ours]
    warnings += source_warnings(connection, experiment, now)
    is_same = {one["code"] for one in warnings} == {one["code"] for one in stored}
    return None if is_same else warnings


def _orders_without_id(
    connection: Connection, experiment: ExperimentRecord, source_ids: list[int]
) -> list[dict[str, str]]:
    share = experiment.settings.traffic_share
    for source_id in source_ids:
        orders = connection.execute(
            _ORDERS, {"source": source_id, "started_at": experiment.started_at}
        ).all()
        if not _too_many_lack_ids([order.status for order in orders], share):
            continue
        changed_at = _share_changed_at(connection, experiment, since=orders[-1].at)
        statuses = [order.status for order in orders if order.at > changed_at]
        if _too_many_lack_ids(statuses, share):
            detail = (
                f"{statuses.count('ignored')} of a source's last {len(statuses)} orders had no "
                "suggestion id, and were not counted. That is right for buyers who were never in "
                "the experiment. Otherwise some way to pay loses the id, as Shopify's Buy it now "
                "does unless the id is on the line item."
            )
            return [{"code": _NO_ID, "detail": detail}]
    return []


def _too_many_lack_ids(statuses: list[str], share: float) -> bool:
    orders, without = len(statuses), statuses.count("ignored")
    lost = without - (1 - share) * orders
    is_many = lost >= max(_FEW_ORDERS, _HIGH_SHARE * share * orders)
    return is_many and bool(bdtrc(without - 1, orders, 1 - share) < _BY_CHANCE)


def _share_changed_at(connection: Connection, experiment: ExperimentRecord, since: float) -> float:
    """Or 0. Orders from before then cannot be judged by the present share."""
    changes = select(events.c.at, events.c.data).where(
        events.c.experiment_id == experiment.id, events.c.type == "changed", events.c.at >= since
    )
    rows = connection.execute(changes)
    return max((float(at) for at, data in rows if "traffic_share" in data["after"]), default=0)
