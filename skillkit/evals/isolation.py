"""Keeps from a trial's agent what would spoil the result: the cases and earlier reports."""

import re
import shlex
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from skillkit.agent import ContainerOptions
from skillkit.agent.container import open_container
from skillkit.bundle.files.bundle import BundleFile
from skillkit.errors import SandboxError
from skillkit.evals.cases import CASES_FILES
from skillkit.loader import LoadedSkill, Skills
from skillkit.sources import Cache

EVALS_FOLDER = "evals"
# How the HTML, JUnit and JSON reports start. Each quotes the checks.
_REPORT_START = re.compile(
    rb'\s*(<!doctype html>.{,400}<title>Eval of |<\?xml[^>]*>\s*<testsuites name="skillkit eval '
    rb'|\{\s*"format": 1,.{,400}"scripted":.{,20}"model_graded":'
    rb'|\{\s*"format": 1,\s*"kind": "triggers")',
    re.DOTALL,
)


def without_evals(skills: Skills, hidden: Collection[str] = ()) -> Skills:
    """Return copies of `skills` that lack their cases, earlier reports and the `hidden` paths."""
    # Case is ignored, as it is by the disks on which `Evals/` would be read as `evals/`.
    unwanted = {path.casefold() for path in hidden}
    cache = Cache()

    def is_shown(path: str) -> bool:
        return not (path in unwanted or path.startswith(f"{EVALS_FOLDER}/"))

    def copy(skill: LoadedSkill) -> LoadedSkill:
        whole = cache.require(skill.name, skill.digest)
        # A link to a cases file has become a copy by now.
        cases = [file for file in whole.files if file.path.casefold() in CASES_FILES]
        files = (
            f for f in whole.files if is_shown(f.path.casefold()) and not _reveals_checks(f, cases)
        )
        shown = replace(whole, files=tuple(files))
        cache.put(shown)
        return replace(skill, digest=shown.digest, folder=cache.folder(shown.digest))

    return Skills(map(copy, skills))


def _reveals_checks(file: BundleFile, cases: Collection[BundleFile]) -> bool:
    """Return whether `file` is one of `cases` under another name, or an earlier eval's report."""
    if any(file.size == each.size and file.read() == each.read() for each in cases):
        return True
    with file.open() as content:
        return bool(_REPORT_START.match(content.read(1024)))


@contextmanager
def fresh_workspace() -> Iterator[Path]:
    # The model is told this path, so it names neither the case nor the arm.
    with tempfile.TemporaryDirectory(prefix="skillkit-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def for_trial(options: ContainerOptions) -> ContainerOptions:
    """Have a pod give back all that a trial made, such as a repository, for the checks to see.

    No person opens a trial's workspace, but a folder of the user's must stay guarded.
    """
    writes_users = options.writable or any(mount.writable for mount in options.mounts)
    is_pod = options.backend == "kubernetes"
    return replace(options, guarded=False) if is_pod and not writes_users else options


async def check_isolation(skills: Skills, cases: Path, options: ContainerOptions) -> Sequence[str]:
    """Open a trial's container, check that the absolute path `cases` is not in it, and return
    its warnings. This also installs the packages, once for all trials."""
    with fresh_workspace() as workspace:
        async with open_container(skills, workspace, options) as container:
            probe = await container.jobs.run(f"test ! -e {shlex.quote(str(cases))}")
    if probe.exit_code != 0:
        raise SandboxError(
            f"the agent could read {cases}, and so the expected results",
            hint="Choose a --sandbox other than none, and keep the skill out of system folders "
            "such as /usr, which bubblewrap shows, and out of each --mount.",
        )
    return container.warnings
