"""Every part of the HTTP API, in the order of its docs page."""

from backend.web.api import (
    catalogs,
    experiments,
    health,
    keys,
    ofrep,
    results,
    sources,
    subscriptions,
    traffic,
    users,
)
from backend.web.browser import route as browser

BLUEPRINTS = (
    experiments.blueprint,
    traffic.blueprint,
    users.blueprint,
    ofrep.blueprint,
    results.blueprint,
    catalogs.blueprint,
    sources.blueprint,
    subscriptions.blueprint,
    keys.blueprint,
    browser.blueprint,
    health.blueprint,
)
