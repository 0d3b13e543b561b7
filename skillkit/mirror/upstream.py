"""Works out which repository the user means, and which of a namespace's mirrors follows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from skillkit import wire
from skillkit.bundle.files.disk import skill_folder
from skillkit.errors import BadReferenceError
from skillkit.release.candidates import source_ref
from skillkit.release.checkout import Checkout, Checkouts
from skillkit.sources import Fetcher, Ref, parse_ref


@dataclass(frozen=True)
class Upstream:
    """A folder of a repository. `ref` is where this run reads it, which may be a local clone."""

    ref: Ref
    repository: str
    folder: str
    rev: str | None
    notices: tuple[str, ...] = ()

    @classmethod
    def locate(cls, text: str, fetcher: Fetcher) -> Self:
        """Understand a repository's URL, the address of one of its pages, or a clone's path."""
        ref = source_ref(text)
        if path := ref.local_path():
            return cls._of_clone(path)
        ref = replace(fetcher.settle(ref), single=False)
        repository, folder, rev = ref.location
        return cls(ref, repository, folder, rev or None)

    @classmethod
    def of_mirror(cls, mirror: wire.Mirror) -> Self:
        ref = _ref(mirror.repository, mirror.rev, mirror.folder)
        notice = f"{ref} is fixed at a commit. To follow a branch, mirror it once by its URL."
        notices = () if followed_branch(mirror) == mirror.rev else (notice,)
        return cls(ref, mirror.repository, mirror.folder, mirror.rev, notices)

    @classmethod
    def _of_clone(cls, path: Path) -> Self:
        """Read a clone's last commit, since only a commit can be a version's origin."""
        if (path / "HEAD").is_file() and (path / "objects").is_dir():
            bare = path.resolve().as_uri()
            return cls(_ref(bare, None, ""), bare, "", None)
        on_disk = skill_folder(path)
        checkout = Checkouts().holding(on_disk) if on_disk else None
        if not (on_disk and checkout and checkout.head):
            raise BadReferenceError(
                f"{path} is not a folder in a git repository that has a commit",
                hint="Give a repository's URL or a clone. For other files, use: skillkit publish",
            )
        folder = checkout.path_of(on_disk) or ""
        notice = f"{path} has changes that are not committed, and those are not mirrored"
        return cls(
            _ref(checkout.top.as_uri(), checkout.head, folder),
            checkout.repository,
            folder,
            checkout.upstream_branch(),
            (notice,) if checkout.changes_under(folder) else (),
        )

    def mirror_among(self, mirrors: Sequence[wire.Mirror]) -> wire.Mirror | None:
        """Return the mirror of this folder, by whichever of its addresses that was made."""
        address = self.ref.location.address
        known = {_place(each.repository): each for each in mirrors if each.folder == self.folder}
        places = map(_place, [self.repository, address, _remote_of(address)])
        return next((known[place] for place in places if place in known), None)


def followed_branch(mirror: wire.Mirror) -> str | None:
    """Return the branch or tag that a mirror follows: None for the default one, or for a commit."""
    return None if mirror.rev and (mirror.commit or "").startswith(mirror.rev) else mirror.rev


def source_text(settings: wire.MirrorSettings) -> str:
    """Return the SOURCE by which the command line names a mirror."""
    return _ref(settings.repository, settings.rev, settings.folder).canonical


def _ref(repository: str, rev: str | None, folder: str) -> Ref:
    revision = f"@{rev}" if rev else ""
    return parse_ref(f"git+{repository}{revision}#./{folder}").canonicalised()


def _remote_of(url: str) -> str:
    """Return the remote of the clone that a `file:` URL names, and any other URL as it is."""
    if url.startswith("file:"):
        top = Path(url2pathname(urlsplit(url).path))
        if (top / ".git").exists():
            return Checkout(top).repository
    return url


def _place(repository: str) -> str:
    """Return what the HTTPS and SSH addresses of one repository have in common."""
    address = repository.rstrip("/").removesuffix(".git").rstrip("/")
    if address.lower().startswith("file:"):
        return unquote(address)
    address = re.sub(r"^([\w+]+://)?([^/@]*@)?(www\.)?", "", address)
    # Hosts of repositories ignore letter case. A port stays, as it may be another server's.
    return re.sub(r"^([^/:]+):(?!\d+/)/?", r"\1/", address).casefold()
