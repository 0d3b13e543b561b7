"""Copy a command's changes from a private git folder to the real one, if they are safe there."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox.git import files
from skillkit.sandbox.git.index import SUBMODULE_MODE, IndexEntry
from skillkit.sandbox.git.mirror import GitMirror
from skillkit.sandbox.git.undo import unfinished
from skillkit.sandbox.host.files import read_head

KEPT = "refs/kept"
REFS_NAMED = 10

_OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]{40,64}\.(pack|idx)")
_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40}|[0-9a-f]{64})\n?")
_BAD_PATH = re.compile(r"(^|/)(\.{0,2}|\.git)(/|$)", re.IGNORECASE)


@contextmanager
def publishing(mirror: GitMirror) -> Iterator[None]:
    """Publish what the block changes in `mirror`, or raise. No command may outlive the block."""
    before = mirror.state(private=True)
    try:
        yield
    finally:
        after = mirror.state(private=True)
        changes = {
            real: mirror.private(real) if real in after else None
            for real, _ in sorted(before.items() ^ after.items())
        }
        try:
            if changes:
                _publish(mirror, changes)
        except (OSError, SandboxError) as error:
            cause = error.message if isinstance(error, SandboxError) else error
            raise SandboxError(
                f"the repository was left as it was: {'; '.join([*mirror.undone, str(cause)])}",
                hint=f"The files are as the command left them. {_keep_commits(mirror)}".strip(),
            ) from error
    if mirror.undone:
        raise SandboxError("; ".join(mirror.undone), hint="The command's other changes hold.")


def _publish(mirror: GitMirror, changes: dict[Path, Path | None]) -> None:
    own = mirror.repository.git_dir
    _copy_objects(mirror, mirror.repository.common_dir / "objects")
    if unfinished(mirror):
        raise SandboxError("a rebase or a series of picks must finish within one command")
    head = mirror.private(own / "HEAD")
    # Without a valid HEAD git passes over this folder, for one that a command could have made.
    if own / "HEAD" in changes and not (files.stamp(head) and _HEAD.fullmatch(read_head(head))):
        raise SandboxError("the command broke HEAD")
    if mirror.index in changes:
        changes[mirror.index] = _checked_index(mirror)
    files.replace_together(changes, lambda: _check_no_conflict(mirror, changes))


def _copy_objects(mirror: GitMirror, objects: Path) -> None:
    private = mirror.private(mirror.repository.common_dir / "objects")
    for source in sorted(private.glob("*/*"), reverse=True):  # A pack comes before its index.
        name = source.relative_to(private).as_posix()
        if _OBJECT.fullmatch(name) and not os.path.lexists(objects / name):
            files.copy(source, objects / name)


def _checked_index(mirror: GitMirror) -> Path:
    entries = mirror.scratch_repo.load(mirror.private(mirror.repository.git_dir))
    if not mirror.scratch_repo.file.exists():
        raise SandboxError("the command removed the index")
    submodules = {entry.path for entry in mirror.entries if entry.mode == SUBMODULE_MODE}
    for entry in sorted(entries.keys() ^ mirror.entries.keys()):
        if fault := _fault(entry, mirror, submodules):
            raise SandboxError(f"{entry.path!r} {fault}")
    mirror.scratch_repo.skip(mirror.hidden_paths(), skipped=False)
    return mirror.scratch_repo.file


def _fault(entry: IndexEntry, mirror: GitMirror, submodules: set[str]) -> str | None:
    if _BAD_PATH.search(entry.path):
        return "is not a path that git may track"
    if not mirror.shows(entry):
        return "would change, and it is outside the workspace"
    if entry.mode == SUBMODULE_MODE and entry.path not in submodules:
        return "is a repository of its own, whose settings `git status` would then obey"
    return None


def _check_no_conflict(mirror: GitMirror, changes: Mapping[Path, object]) -> None:
    """Raise if git on the host has changed a ref or the index since the mirror was made."""
    own, common = mirror.repository.git_dir, mirror.repository.common_dir
    watched = {*changes, own / "HEAD", own / "logs/HEAD", common / "packed-refs"}
    moved = {path for path in watched if files.stamp(path) != mirror.copied.get(path)}
    # An editor's `git status` rewrites the index often, and changes no entry.
    if moved == {mirror.index} and mirror.scratch_repo.load(own) == mirror.entries:
        return
    if moved:
        raise SandboxError("something else changed it while the command ran")


def _keep_commits(mirror: GitMirror) -> str:
    """Give refs to the new commits and stashes, which may hold the only copy of some work.

    Return the sentences that say where they are.
    """
    common, scratch = mirror.repository.common_dir, mirror.folder.parent
    try:
        _copy_objects(mirror, common / "objects")
        _copy_objects(mirror, scratch / "new")  # The host's git never reads the private folder.
        (scratch / "new").mkdir(exist_ok=True)
        named = []
        for commit, subject in mirror.scratch_repo.latest_commits(scratch / "new").items():
            (scratch / "ref").write_text(f"{commit}\n")
            files.copy(scratch / "ref", common / KEPT / commit[:12])
            named.append(f"{KEPT}/{commit[:12]} ({subject[:60]!r})")
    except (OSError, SandboxError):
        saved = scratch.parent.with_name(f"kept-{scratch.parent.name}-{scratch.name}")
        with suppress(FileNotFoundError):
            mirror.private(common / "objects").rename(saved)
        return f"Its new objects are in {saved}. Copy them to .git/objects, and see `git fsck`."
    if len(named) > REFS_NAMED:
        named[REFS_NAMED:] = [f"more in {KEPT}"]
    advice = "`git restore --source=REF .` or `git stash apply REF` brings back their files."
    return f"Its commits and stashes are kept as {', '.join(named)}. {advice}" if named else ""
