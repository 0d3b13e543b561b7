"""Compares many skills with their last release, and says which version each should have next."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillkit.bundle import Bundle, is_prerelease, normalise_label, validate
from skillkit.bundle.diff.compare import compare
from skillkit.bundle.diff.suggestion import Suggestion, suggest_bump
from skillkit.bundle.version import Part, bump, highest_release, is_at_least, next_prerelease
from skillkit.client.registry import RegistryClient
from skillkit.errors import BadReferenceError, BlockedError, NotFoundError
from skillkit.release.checkout import Checkout, Checkouts
from skillkit.release.checks import Upload
from skillkit.release.planning import PublishStep, plan
from skillkit.sources import Fetcher, parse_ref

Status = Literal["new", "unchanged", "reverted", "changed"]


@dataclass(frozen=True)
class Change:
    """How a skill differs from its last release, whose version is `released`."""

    upload: Upload
    status: Status
    released: str | None = None
    suggestion: Suggestion | None = None
    taken: frozenset[str] = frozenset()
    """The labels that other content has."""

    def next_label(self, part: Part | None = None) -> str | None:
        """Return the version for a bump of `part`, or of the advised one. None means it can stay.

        The count starts from the highest release, not from the skill's present version, so a
        skill that has had its bump gets no second one.
        """
        label = self.upload.label
        if self.status != "changed" or not (self.suggestion or label in self.taken):
            return None
        advised = self.suggestion.part if self.suggestion else "patch"
        wanted = bump(highest_release(self.taken), part or advised)
        if not (label and is_at_least(label, wanted)):
            return wanted
        while label in self.taken and is_prerelease(label):  # To release it is the author's call.
            label = next_prerelease(label)
        return None if label == self.upload.label else label


def changes_since_published(client: RegistryClient, uploads: Sequence[Upload]) -> list[Change]:
    return [_since_published(client, step) for step in plan(client, uploads)]


def _since_published(client: RegistryClient, step: PublishStep) -> Change:
    upload, default = step.upload, step.default
    if default is None:
        return Change(upload, "new")
    released = default.label or f"@{default.version}"
    if step.action in ("unchanged", "restore"):
        return Change(upload, "reverted" if step.action == "restore" else "unchanged", released)
    labels = (normalise_label(each.label or "") for each in client.versions(default.skill_id))
    try:
        with client.download(default) as old:
            suggestion = suggest_bump(compare(old, upload.bundle))
    except BlockedError:  # The fix for a quarantined version needs a label too.
        suggestion = Suggestion("patch", ())
    return Change(upload, "changed", released, suggestion, frozenset(filter(None, labels)))


def checkout_of(folder: Path) -> Checkout:
    """Return the checkout whose history a folder can be compared with."""
    checkout = Checkouts().holding(folder)
    if not (checkout and checkout.head):
        raise BadReferenceError(
            f"{folder} is in no git repository with a commit, so there is nothing to compare with",
            hint="To change one skill, give its folder. "
            "To compare with a registry, run `skillkit login URL` and use no --since.",
        )
    return checkout


def changes_since_revision(
    checkout: Checkout, folder: Path, revision: str, uploads: Sequence[Upload]
) -> Iterator[Change]:
    """Compare the skills under `folder` with those that it held at a git revision."""
    if not (commit := checkout.commit_of(revision)):
        raise NotFoundError(
            f"{checkout.top} has no branch, tag or commit {revision}",
            hint="A shallow clone may lack it. Run: git fetch --unshallow --tags",
        )
    ref = parse_ref(f"{checkout.top.as_uri()}@{commit}#{checkout.path_of(folder)}")
    with ExitStack() as stack:
        try:
            skills = stack.enter_context(Fetcher().open(ref)).content.skills
        except NotFoundError:  # The folder is newer than the revision.
            skills = []
        earlier = {each.name: each.bundle for each in skills}
        for upload in uploads:
            yield _since(earlier.get(upload.name), upload)


def _since(old: Bundle | None, upload: Upload) -> Change:
    if old is None:
        return Change(upload, "new")
    label = validate(old).require_readable().version
    if _as_git_keeps(old) == _as_git_keeps(upload.bundle):
        return Change(upload, "unchanged", label)
    suggestion = suggest_bump(compare(old, upload.bundle))
    return Change(upload, "changed", label, suggestion, frozenset(filter(None, [label])))


def _as_git_keeps(bundle: Bundle) -> dict[str, tuple[bool, bytes]]:
    """Return what to compare of each file. A checkout on Windows may have other line ends."""
    return {f.path: (f.executable, f.read().replace(b"\r\n", b"\n")) for f in bundle.files}
