"""Install a container's Python packages: as wheels where there are any, and else from source."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillkit.bundle.needs.model import FROM_USER
from skillkit.environment import selection
from skillkit.environment.cache import cache_path, locked_scratch
from skillkit.environment.needs import Need
from skillkit.environment.runtime import PythonTarget
from skillkit.environment.selection import OFFLINE, LeftOut, OpenBuilder, Selection, label
from skillkit.environment.wheels import NoWheelError, download_size, provision, wheels_folder
from skillkit.files import draft_of
from skillkit.sandbox.capture import capture

BUILD_SECONDS = 180
MAX_BUILDS = 20


@dataclass(kw_only=True)
class PythonInstaller:
    python: PythonTarget
    offline: bool
    on_progress: selection.Progress
    open_builder: OpenBuilder | None
    """This is None where there is no sandbox, since a build runs the package's code."""
    _built: dict[str, Path] = field(default_factory=dict)

    async def install(self, needs: Sequence[Need]) -> tuple[str, Selection]:
        """Install the available `needs`. Return their folder's name, and which were chosen."""
        if wheels_folder(_requirements(needs), self.python).is_dir():
            result = Selection(chosen=list(needs))
        elif self.offline:
            # Release 0.1.0 cached only what skills declare.
            result = Selection(
                chosen=[need for need in needs if need.evidence == "declared"],
                left_out=[LeftOut(need, OFFLINE) for need in needs if need.evidence != "declared"],
            )
        else:
            names = ", ".join(dict.fromkeys(need.name for need in needs))
            self.on_progress(f"Looking up Python packages: {names}")
            result = await selection.select(needs, self._measure, _without_version)
            if result.chosen:
                self.on_progress(f"Installing them ({result.size / selection.MB:,.1f} MB)")
        if not result.chosen:
            return "", result
        folder = await provision(
            _requirements(result.chosen),
            self.python,
            offline=self.offline,
            on_progress=self.on_progress,
            built=self._built.values(),
        )
        return folder.name, result

    async def _measure(self, needs: Sequence[Need]) -> int:
        requirements = _requirements(needs)
        if hashed := [each for each in requirements if "--hash=" in each]:
            await provision(hashed, self.python)  # Only a download checks a hash.
        while True:
            try:
                return await download_size(requirements, self.python, built=self._built.values())
            except NoWheelError as error:
                # The packages before these were resolved already, and an example is worth no build.
                wanted = needs[-1].evidence != "example" and error.requirement not in self._built
                if not (wanted and self.open_builder and len(self._built) < MAX_BUILDS):
                    raise
                await self._build_wheel(error.requirement, self.open_builder)

    async def _build_wheel(self, requirement: str, open_builder: OpenBuilder) -> None:
        folder = cache_path("built", self.python.version, self.python.platform, requirement)
        async with locked_scratch(folder) as scratch:
            if not folder.is_dir():
                self.on_progress(f"  Building {requirement} from source, in a sandbox")
                work = scratch / "work"
                work.mkdir()
                command = f"pip wheel --quiet --no-deps {shlex.quote(requirement)} 2>/dev/null"
                async with open_builder(work) as sandbox:
                    await capture(sandbox, command, limit=1 << 20, seconds=BUILD_SECONDS)
                if wheels := [w for w in work.glob("*.whl") if w.is_file() and not w.is_symlink()]:
                    with draft_of(folder, drafts=scratch) as draft:
                        draft.mkdir()
                        for wheel in wheels:
                            shutil.copyfile(wheel, draft / wheel.name)
        self._built[requirement] = folder
        if not folder.is_dir():
            raise selection.UnavailableError(
                f"{requirement} has no wheel for this container, and did not build", lasting=True
            )


def _requirements(needs: Sequence[Need]) -> list[str]:
    return [need.requirement for need in needs]


def _without_version(need: Need) -> Need | None:
    """Return a skill's pinned need unpinned, as a pin is often older than the container's Python.

    The user's own choice is never changed, nor one that a hash or a marker qualifies.
    """
    is_plain_pin = need.requirement != label(need) and {";", " "}.isdisjoint(need.requirement)
    if not is_plain_pin or need.file == FROM_USER:
        return None
    return replace(need, requirement=label(need))
