"""Starts the mirror in a sandbox, and points the sandbox's package tools at it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from skillkit.environment.indexes import python_indexes
from skillkit.environment.indexes.npm import NpmSettings, npm_settings
from skillkit.environment.mirror.fetcher import Fetcher
from skillkit.environment.mirror.npm import NpmMirror
from skillkit.environment.mirror.python import PythonMirror
from skillkit.environment.mirror.registries import Registries
from skillkit.environment.mirror.server import Server
from skillkit.sandbox import Sandbox
from skillkit.sandbox.egress import NetworkRequest


@asynccontextmanager
async def package_mirror(
    sandbox: Sandbox,
    *,
    report: Callable[[NetworkRequest], None] = lambda _: None,
    image: str | None = None,
) -> AsyncIterator[None]:
    """Let the commands that start from now on install from the user's indexes.

    `report` gets each request to an index, and each refused write. `image` is the sandbox's own,
    whose npm is asked for its default registry if the host has no npm.
    """
    indexes = await asyncio.to_thread(python_indexes)
    settings = npm_settings()
    registries = Registries(settings, backend=sandbox.backend, image=image)
    public = await registries.only_default()
    fetcher = Fetcher(report)
    python = Server(PythonMirror(indexes, fetcher).respond, report)
    npm = Server(NpmMirror(registries.registry_for, fetcher, public=public).respond, report)
    async with aclosing(fetcher), aclosing(python), aclosing(npm):
        await python.listen(sandbox)
        await npm.listen(sandbox)
        sandbox.set_environment(_python_variables(f"{python.url}/simple/"))
        sandbox.set_environment(_npm_variables(f"{npm.url}/", settings, public=public))
        yield


def _python_variables(url: str) -> dict[str, str]:
    return {"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url}


def _npm_variables(url: str, settings: NpmSettings, *, public: bool) -> dict[str, str]:
    # A project's .npmrc often names a scope's registry again, which the container cannot reach.
    options = {"registry": url, **{f"{scope}:registry": url for scope in settings.scopes}}
    options |= {"audit": "false", "update_notifier": "false"}
    if not public:
        options["replace_registry_host"] = "always"
    if not public or settings.options.get("omit-lockfile-registry-resolved") == "true":
        options["omit_lockfile_registry_resolved"] = "true"
    return {f"npm_config_{name}": value for name, value in options.items()}
