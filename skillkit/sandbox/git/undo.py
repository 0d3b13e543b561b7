"""Undo a last step that cannot be published, so that the steps before it can be.

Git does this inside the sandbox, since it obeys the project's settings and hooks there.
"""

import asyncio
import os
import shlex
from contextlib import suppress

from skillkit.errors import SandboxError
from skillkit.sandbox.capture import capture
from skillkit.sandbox.git import files
from skillkit.sandbox.git.mirror import GitMirror
from skillkit.sandbox.host.files import read_head
from skillkit.sandbox.protocol import Sandbox

# Each folder holds a list of steps, which git on the host would go on to run.
ABORTS = {
    "rebase-merge": "git rebase --abort",
    "rebase-apply": "git rebase --abort || git am --abort",
    "sequencer": "git cherry-pick --abort",
}
ABORTED_REF = "refs/kept/aborted"
# An abort throws away whatever was edited or resolved since the rebase stopped.
SAVE_FILES = f"""(
    index=$(mktemp) && cp -p "$(git rev-parse --git-path index)" "$index" &&
    export GIT_INDEX_FILE="$index" && git add -u && tree=$(git write-tree) &&
    commit=$(git -c user.name=skillkit -c user.email=skillkit@sandbox.invalid \\
        commit-tree -p HEAD -m 'Files before the abort' "$tree") &&
    git update-ref --create-reflog {ABORTED_REF} "$commit"
)"""

ABORTED = (
    "a rebase or a series of picks must finish within one command, so it was aborted "
    f"({ABORTED_REF} has the files as they were just before)"
)
SWITCHED_BACK = "the switch would change files outside the workspace, so it was undone"


def unfinished(mirror: GitMirror) -> list[str]:
    """Return the folders of the rebases and picks that a command began and did not finish."""
    own = mirror.repository.git_dir
    return [one for one in ABORTS if mirror.private(own / one).exists() > (own / one).exists()]


async def undo_last_step(mirror: GitMirror, sandbox: Sandbox, folder: str) -> None:
    """Abort an unfinished rebase or an unsafe switch in `folder`, and note it in `mirror`."""

    async def attempt(script: str, note: str) -> None:
        done = await capture(sandbox, f"cd {shlex.quote(folder)} && ({script}) >&2", limit=0)
        if done.exit_code == 0:
            mirror.undone.append(note)

    with suppress(OSError, SandboxError):
        for name in unfinished(mirror):
            await attempt(f"{SAVE_FILES} && ({ABORTS[name]})", ABORTED)
        if not mirror.whole and (start := await asyncio.to_thread(_branch_to_return_to, mirror)):
            await attempt(f"git checkout {shlex.quote(start)} --", SWITCHED_BACK)


def _branch_to_return_to(mirror: GitMirror) -> str | None:
    """Return where HEAD was, if the command left it for a tree that differs in unseen files."""
    own = mirror.repository.git_dir
    head = read_head(own / "HEAD")
    # A process may still be running, so the private file is not read in place.
    files.copy(mirror.private(own / "HEAD"), mirror.folder.with_name("HEAD"))
    if head == read_head(mirror.folder.with_name("HEAD")):
        return None
    changed = mirror.scratch_repo.load(mirror.private(own)).keys() ^ mirror.entries.keys()
    if all(map(mirror.shows, changed)):
        return None
    return os.fsdecode(head).strip().removeprefix("ref: refs/heads/")
