"""The one place where the web process is wired together."""

from importlib.metadata import version

from flask import Flask
from flask_openapi.models.info import Info

from backend.service import Service
from backend.settings import Settings
from backend.web import dashboard
from backend.web.api import docs
from backend.web.api.monitoring import register_monitoring
from backend.web.api.problems import Problem, register_problems
from backend.web.api.routes import BLUEPRINTS
from backend.web.api.throttle import Throttle
from backend.web.lean_flask import LeanApp, behind_any_proxy
from backend.worker.delivery import DeliveryLoop
from backend.worker.embedded import EmbeddedWorker
from backend.worker.nudger import Nudger


def create_app(service: Service) -> Flask:
    app = LeanApp(
        __name__,
        info=Info(title="LinBAI", version=version("linbai")),
        security_schemes={"key": {"type": "http", "scheme": "bearer"}},
        validation_error_model=Problem,
        doc_ui=False,
        static_folder=None,
    )
    app.openapi_version = "3.1.0"  # more tools read it than 3.2
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.extensions["linbai"] = service
    app.extensions["threads"] = {}  # by name, whether each is alive
    app.extensions["throttle"] = Throttle(service.keys)
    register_monitoring(app, service.metrics)
    register_problems(app)
    for blueprint in BLUEPRINTS:
        app.register_api(blueprint)
    app.register_blueprint(docs.blueprint)
    dashboard.register(app)
    app.wsgi_app = behind_any_proxy(app.wsgi_app)  # type: ignore[method-assign, assignment]
    return app


def start_web_process(settings: Settings) -> Flask:
    service = Service(settings)
    worker = Nudger(settings.redis_url) if settings.redis_url else EmbeddedWorker(service)
    service.nudge = worker.nudge
    worker.start()
    deliveries = DeliveryLoop(service)
    deliveries.start()
    app = create_app(service)
    app.extensions["threads"] = {
        "nudger" if settings.redis_url else "worker": worker.is_alive,
        "deliveries": deliveries.is_alive,
        "commits": service.commits.is_alive,
    }
    return app
