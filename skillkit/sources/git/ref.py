"""References to skills in git repositories: `URL[@REV][#FOLDER]`."""

import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

from skillkit.bundle.files.paths import is_skill_file, path_fault
from skillkit.errors import BadReferenceError
from skillkit.sources.kinds import kind_of
from skillkit.sources.protocol import Location, Pin, Ref

PROTOCOLS = ("https", "http", "ssh", "git", "file")

_FORM = "Write URL[@REV][#FOLDER], such as https://example.com/team/skills.git@v1.0#report"
# Neither a user nor a host may start with a dash, which ssh would take for an option.
_HOST = r"(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[0-9a-f:]+\])"
_ADDRESS = re.compile(
    rf"(?P<server>file://(?=/)|(?:https?|ssh|git)://{_HOST}(?::\d+)?(?=/)|{_HOST}:(?![:-]|//))"
    # An @ that starts a folder, as in /@team/skills, belongs to the path.
    r"(?P<path>(?:[^@?]|(?<=/)@(?=[^@/]*/))+)(?:@(?P<rev>.*))?",
    re.IGNORECASE | re.ASCII,
)
_CREDENTIAL = re.compile(r"https?://[^/]*@|[\w+]+://[^/:]*:[^/]*@", re.IGNORECASE)
_GITHUB_PAGE = re.compile(
    r"(?P<url>https://(?:www\.)?github\.com/[^/@]+/[^/@]+)/(?:tree|blob|commit)"
    r"/(?P<rev>[^/?#]+)(?P<folder>[^?#]*)(?:\?[^#]*)?(?:#(?P<fragment>.*))?"
)
# What git allows in the name of a branch or tag, less what `git fetch` reads as an instruction.
_BAD_REV = re.compile(r"^[-+/]|[\s~^:?*\[\\]|\.\.|@\{|//|[/.]$|^$")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def is_commit(rev: str | None) -> bool:
    """Return whether this is a commit's whole ID, the only kind of revision that cannot move."""
    return _COMMIT.fullmatch(rev or "") is not None


@dataclass(frozen=True)
class GitRef(Ref):
    """It is checked as it is made, since a manifest or a lock may be somebody else's work."""

    kind = "git"

    url: str
    rev: str | None = None
    """A branch, tag or commit; `None` for the default branch."""
    folder: str = ""

    def __post_init__(self) -> None:
        if _split(self.url) != (self.url, None):
            raise BadReferenceError("a repository's URL cannot hold a revision", hint=_FORM)
        if self.rev is not None and (_BAD_REV.search(self.rev) or not self.rev.isprintable()):
            raise BadReferenceError(f"{self.rev!r} is not a branch, tag or commit", hint=_FORM)
        if self.folder and (fault := path_fault(self.folder)):
            raise BadReferenceError(f"the folder {self.folder!r} {fault}", hint=_FORM)

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.removeprefix("git+")
        if page := _GITHUB_PAGE.fullmatch(text):
            # After a folder, a fragment is only a place on the page.
            folder = page["folder"].strip("/") or page["fragment"] or ""
            return cls(page["url"], unquote(page["rev"]), _tidy(unquote(folder)))
        address, _, folder = text.partition("#")
        url, rev = _split(address)
        if rev and is_commit(rev.lower()):
            rev = rev.lower()
        # pip and uv spell the folder with this key.
        return cls(url.rstrip("/"), rev, _tidy(folder.removeprefix("subdirectory=")))

    @classmethod
    def from_location(cls, location: Location) -> Self:
        if not is_commit(location.version):
            raise BadReferenceError("a skill from git is not pinned to a whole commit ID")
        return cls(location.address, location.version, location.within)

    @property
    def folder_name(self) -> str:
        """What the folder would be called in a clone."""
        repository = re.split("[/:]", self.url.removesuffix("/.git"))[-1].removesuffix(".git")
        return self.folder.rpartition("/")[2] or repository

    @property
    def location(self) -> Location:
        return Location(self.url, self.folder, self.rev or "")

    @property
    def canonical(self) -> str:
        text = self.url + (f"@{self.rev}" if self.rev else "")
        text += f"#{self.folder}" if self.folder else ""
        return text if kind_of(text) == self.kind else f"git+{text}"

    def covers(self, pin: Pin) -> bool:
        # A pin does not record its branch or tag, so it is taken to be from this one.
        other_commit = is_commit(self.rev) and self.rev != pin.ref.location.version
        return super().covers(pin) and not other_commit

    def narrowed_to(self, pin: Pin) -> Self:
        return replace(self, folder=pin.ref.location.within).canonicalised()

    def without_version(self) -> Self:
        return replace(self, rev=None, typed=None)

    def show_version(self, pin: Pin) -> str:
        return f"{pin.label} ({self.rev:.10})" if pin.label else f"{self.rev:.10}"


def _split(address: str) -> tuple[str, str | None]:
    """Return the URL and the revision. No error repeats the address, which may hold a secret."""
    if _CREDENTIAL.match(address):
        raise BadReferenceError(
            "a git URL cannot hold a password, a token or an HTTP user name",
            hint="It would be written to the project's files. Remove what is before the @, "
            "and sign in with a git credential helper or an SSH key.",
        )
    if not address.isprintable() or not (match := _ADDRESS.fullmatch(address)):
        raise BadReferenceError(
            f"this is not the URL of a git repository over {', '.join(PROTOCOLS)}", hint=_FORM
        )
    return match["server"] + match["path"], match["rev"]


def _tidy(folder: str) -> str:
    names = [name for name in folder.split("/") if name not in ("", ".")]
    return "/".join(names[:-1] if names and is_skill_file(names[-1]) else names)
