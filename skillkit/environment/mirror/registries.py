"""Choose the npm registry for a package, and ask npm for its default when none is set."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from skillkit.environment.indexes.index import Index
from skillkit.environment.indexes.npm import NpmSettings
from skillkit.environment.mirror.replies import MirrorError
from skillkit.errors import SandboxError
from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.sandbox.capture import CAPTURE_SECONDS, capture

# npm refuses to read one file as both, so these name two that do not exist.
_ASK_NPM = (
    *("npm", "config", "get", "registry", "--no-update-notifier", "--logs-max=0"),
    *("--userconfig=/nonexistent/user", "--globalconfig=/nonexistent/global", "--global"),
)


class Registries:
    def __init__(self, settings: NpmSettings, *, backend: str, image: str | None) -> None:
        self._settings = settings
        self._backend = backend
        self._image = image
        urls = {scope: settings.registry_url(scope) for scope in ("", *settings.scopes)}
        self._by_scope = {scope: settings.registry(url) for scope, url in urls.items() if url}
        self._default: str | None = None
        self._asking = asyncio.Lock()

    async def registry_for(self, package: str) -> Index:
        """Return the one registry that `package` can come from, as npm would."""
        scope = package.rpartition("/")[0]
        if registry := self._by_scope.get(scope) or self._by_scope.get(""):
            return registry
        if url := await self._default_url():
            return self._settings.registry(url)
        raise MirrorError("no npm registry is known; the user can set one in npm_config_registry")

    async def only_default(self) -> bool:
        """Return whether every package comes from npm's default registry."""
        for url in {registry.url.rstrip("/") for registry in self._by_scope.values()}:
            # Asking npm takes a moment, so an address that cannot be its default is not checked.
            if not re.fullmatch(r"https://[^/:?]+", url) or url != await self._default_url():
                return False
        return True

    async def _default_url(self) -> str:
        async with self._asking:
            if self._default is None:
                ask = asyncio.to_thread(ask_host_npm) if shutil.which("npm") else self._ask_image()
                found = re.fullmatch(r"(https?://\S+?)/?", (await ask).decode("latin-1").strip())
                self._default = found[1] if found else ""
        return self._default

    async def _ask_image(self) -> bytes:
        """Ask npm in a new sandbox, since in the served one any command could replace npm."""
        with tempfile.TemporaryDirectory(prefix="skillkit-") as empty, suppress(SandboxError):
            spec = SandboxSpec(workspace=Path(empty), image=self._image)
            async with open_sandbox(spec, backend=self._backend) as sandbox:
                return (await capture(sandbox, " ".join(_ASK_NPM), limit=1000)).stdout
        return b""


def ask_host_npm() -> bytes:
    env = {name: text for name, text in os.environ.items() if "npm_config_" not in name.lower()}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            _ASK_NPM, env=env, cwd="/", capture_output=True, timeout=CAPTURE_SECONDS, check=True
        ).stdout
    return b""
