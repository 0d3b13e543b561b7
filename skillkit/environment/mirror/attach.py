"""Start the mirror in a sandbox, and point the sandbox's package tools at it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from skillkit.environment.indexes.npm import NpmSettings, npm_settings
from skillkit.environment.indexes.python import python_indexes
from skillkit.environment.indexes.uv import default_index, has_proxy_indexes
from skillkit.environment.mirror.fetcher import Fetcher
from skillkit.environment.mirror.npm import NpmMirror
from skillkit.environment.mirror.python import PythonMirror
from skillkit.environment.mirror.registries import Registries
from skillkit.environment.mirror.server import Server
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.sandbox.egress import NetworkRequest

_FIND_UV_LOCK = """
find . -maxdepth 3 -name uv.lock 2>/dev/null | grep -q . && exit
until [ -e uv.lock ]; do [ "$PWD" != / ] && cd .. || exit 1; done
"""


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
    indexes, default = await asyncio.to_thread(lambda: (python_indexes(), default_index()))
    public_python = [index.url.rstrip("/") for index in indexes] == [default]
    settings = npm_settings()
    registries = Registries(settings, backend=sandbox.backend, image=image)
    public_npm = await registries.only_default()
    fetcher = Fetcher(report)
    python = Server(PythonMirror(indexes, fetcher, public=public_python).respond, report)
    npm = Server(NpmMirror(registries.registry_for, fetcher, public=public_npm).respond, report)
    async with aclosing(fetcher), aclosing(python), aclosing(npm):
        await python.listen(sandbox)
        await npm.listen(sandbox)
        sandbox.set_environment(
            {
                "PIP_INDEX_URL": f"{python.url}/simple/",
                **await _uv_variables(sandbox, python.url, public=public_python),
                **_npm_variables(f"{npm.url}/", settings, public=public_npm),
            }
        )
        yield


async def _uv_variables(sandbox: Sandbox, url: str, *, public: bool) -> dict[str, str]:
    """Point uv at the mirror in a way that keeps the mirror's address out of a project's lock."""
    variables = {"UV_DEFAULT_INDEX": f"{url}/simple/"}
    if has_proxy_indexes():
        # uv goes on naming its default index, and asks the mirror for whatever is there.
        variables = {
            "UV_DEFAULT_INDEX": f"default={default_index()}",
            "UV_PROXY_INDEX": f"mirror={url}/simple/",
            "UV_PROXY_INDEX_MIRROR_PROXY_FOR": "default",
            "UV_PROXY_INDEX_MIRROR_ARTIFACT_BASE_URL": f"{url}/packages/",
            "UV_PREVIEW_FEATURES": "proxy-index",
        }
        if public:
            return variables
        variables["UV_INDEX"] = f"{url}/index/"  # uv wants it to differ from the proxy's.
    if (await capture(sandbox, _FIND_UV_LOCK, limit=0)).exit_code == 0:
        variables["UV_FROZEN"] = "1"  # Or `uv run` would lock the project again, to the mirror.
    return variables


def _npm_variables(url: str, settings: NpmSettings, *, public: bool) -> dict[str, str]:
    # A project's .npmrc often names a scope's registry again, which the container cannot reach.
    options = {"registry": url, **{f"{scope}:registry": url for scope in settings.scopes}}
    options |= {"audit": "false", "update_notifier": "false"}
    if not public:
        options["replace_registry_host"] = "always"
    if not public or settings.options.get("omit-lockfile-registry-resolved") == "true":
        options["omit_lockfile_registry_resolved"] = "true"
    return {f"npm_config_{name}": value for name, value in options.items()}
