"""The web UI: pages rendered on the server, which need no script and allow none."""

from fastapi import FastAPI

from skillkit_registry.web import accounts, assets, browse, namespaces, review, sign_in, skill


def install(app: FastAPI) -> None:
    for module in (assets, sign_in, browse, skill, review, namespaces, accounts):
        app.include_router(module.router, include_in_schema=False)
