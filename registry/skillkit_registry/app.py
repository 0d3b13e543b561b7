"""The registry as an ASGI app."""

from fastapi import FastAPI
from starlette.types import ASGIApp

from skillkit_registry import web
from skillkit_registry.api import (
    accounts,
    extensions,
    health,
    lifecycle,
    namespaces,
    problems,
    search,
    skills,
)
from skillkit_registry.api.anthropic import routes as anthropic
from skillkit_registry.api.shortcut import DownloadShortcut
from skillkit_registry.api.wellknown import routes as wellknown
from skillkit_registry.observability.metrics import Metrics
from skillkit_registry.observability.middleware import observed
from skillkit_registry.registry import Registry


def serving_app(registry: Registry) -> ASGIApp:
    """What a server runs: the routes, behind the shortcut for downloads, logged and counted."""
    app = create_app(registry)
    return observed(DownloadShortcut(app, registry), app.state.metrics)


def create_app(registry: Registry) -> FastAPI:
    # FastAPI's documentation pages load scripts from other hosts.
    app = FastAPI(title="skillkit registry", version="1", docs_url=None, redoc_url=None)
    app.state.registry = registry
    app.state.metrics = Metrics()
    problems.install(app)
    app.include_router(skills.router)
    app.include_router(extensions.router)
    app.include_router(search.router)
    app.include_router(anthropic.router)
    app.include_router(wellknown.router)
    app.include_router(lifecycle.router)
    app.include_router(accounts.router)
    app.include_router(namespaces.router)
    app.include_router(health.router(registry, app.state.metrics))
    web.install(app)
    return app
