"""Install npm packages into the cache, by running npm in a sandbox of its own.

npm may run a package's code even when it is told to ignore scripts, so it never runs on the host.
That sandbox lacks the workspace and the skills, and reaches only the package mirror.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from skillkit.environment.cache import cache_path, locked_scratch
from skillkit.environment.needs import Need
from skillkit.environment.runtime import Runtime
from skillkit.environment.selection import OpenBuilder, Selection, UnavailableError, select
from skillkit.errors import SandboxError
from skillkit.files import draft_of
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture

INSTALL_SECONDS = 900
MAX_LOG_BYTES = 1 << 20
_QUIET = "--no-audit --no-fund --loglevel=error"
# Without a lock file or earlier packages, an attempt that failed leaves no trace in the next.
_INSTALL = f"""\
cat > package.json && rm -rf node_modules && mkdir node_modules &&
npm install --ignore-scripts --no-package-lock {_QUIET} 2>&1 && du -sk node_modules"""
_FAILED_FOLDER = re.compile(r"(?m)^npm \S+ path .*node_modules/([@\w./-]{1,214})$")
_LASTING = re.compile(r"\bcode (E404|ETARGET|ERESOLVE|EBADPLATFORM)\b")
_UNREACHABLE = re.compile(r"\bcode (E50\d|ECONN\w+|ETIMEDOUT|EAI_AGAIN|ENOTFOUND)\b")


async def install_npm_packages(
    needs: Sequence[Need], runtime: Runtime, open_builder: OpenBuilder
) -> tuple[str, Selection]:
    """Install the available `needs`. Return their folder's name, and which were chosen."""
    if not (runtime.node and "npm" in runtime.programs):
        raise SandboxError("the container has no Node.js with npm")
    platform = (runtime.node.partition(".")[0], runtime.require_python().platform)

    def folder_for(packages: Sequence[Need]) -> Path:
        return cache_path("npm", *platform, sorted(need.requirement for need in packages))

    async with locked_scratch(folder_for(needs)) as scratch:
        if (whole := folder_for(needs)).is_dir():
            return whole.name, Selection(chosen=list(needs))
        project = scratch / "project"
        project.mkdir()
        async with open_builder(project) as sandbox:
            selection = await _install(sandbox, needs)
        folder = folder_for(selection.chosen)
        if selection.chosen and not folder.is_dir():
            modules = project / "node_modules"
            # This folder will be mounted, so a link would show whatever a package pointed it at.
            if modules.is_symlink() or not modules.is_dir():
                raise SandboxError("a package's install script replaced node_modules")
            with draft_of(folder, drafts=scratch) as draft:
                draft.mkdir()
                modules.rename(draft / "node_modules")
    return folder.name, selection


async def _install(sandbox: Sandbox, needs: Sequence[Need]) -> Selection:
    installed: Sequence[Need] = ()

    async def measure(packages: Sequence[Need]) -> int:
        nonlocal installed
        installed = packages
        return await _npm_install(sandbox, packages)

    selection = await select(needs, measure)
    if selection.chosen and installed != selection.chosen:
        await measure(selection.chosen)
    if sandbox.backend != "none":
        selection.notes += await _run_install_scripts(sandbox)
    return selection


async def _run_install_scripts(sandbox: Sandbox) -> list[str]:
    """Run the packages' install scripts, and return a warning if one fails, as a download will."""
    printed, code = await capture(
        sandbox, f"npm rebuild {_QUIET} 2>&1", limit=MAX_LOG_BYTES, seconds=INSTALL_SECONDS
    )
    if code == 0:
        return []
    failed = _FAILED_FOLDER.search(printed.decode(errors="replace"))
    return [
        f"the install script of {f'npm:{failed[1]}' if failed else 'an npm package'} failed, so it "
        "may not work. Such scripts cannot download; a newer version or an --image may do without."
    ]


async def _npm_install(sandbox: Sandbox, packages: Sequence[Need]) -> int:
    # Of two versions of one package, the earlier wins.
    ranges = {n.name: n.requirement.removeprefix(n.name)[1:] or "*" for n in reversed(packages)}
    manifest = json.dumps({"private": True, "dependencies": ranges}).encode()
    printed, code = await capture(
        sandbox, _INSTALL, limit=MAX_LOG_BYTES, stdin=[manifest], seconds=INSTALL_SECONDS
    )
    log = printed.decode(errors="replace")
    if code == 0 and (size := re.search(r"^(\d{1,12})\tnode_modules\n\Z", log, re.MULTILINE)):
        return int(size[1]) * 1024
    lines = (re.sub(r"^npm (error|ERR!) *", "", line) for line in log.splitlines())
    cause = re.sub(r"http://127\.0\.0\.1:\S+", "<registry>", " ".join([*filter(None, lines)][:2]))
    if code is None or _UNREACHABLE.search(log):
        raise SandboxError(f"cannot reach the npm registry: {cause or 'npm took too long'}")
    raise UnavailableError(f"npm says: {cause}", lasting=bool(_LASTING.search(log)))
