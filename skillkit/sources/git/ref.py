"""References to skills in git repositories: `URL[@REV][#FOLDER]`."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Self

from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file, path_fault, tidy_folder
from skillkit.bundle.files.tree import base_name, join
from skillkit.errors import BadReferenceError
from skillkit.sources.git.pages import Page, read_page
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
    rev_may_continue: bool = False
    """Whether `folder` may start with the rest of the revision, as in the address of a page."""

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
        if page := read_page(text):
            return cls._of_page(page)
        address, _, folder = text.partition("#")
        url, rev = _split(address)
        if rev and is_commit(rev.lower()):
            rev = rev.lower()
        # pip and uv spell the folder with this key.
        folder = folder.removeprefix("subdirectory=")
        single = is_skill_file(base_name(folder))
        return cls(url.rstrip("/"), rev, tidy_folder(folder), single=single)

    @classmethod
    def _of_page(cls, page: Page) -> Self:
        folder, _, name = page.path.rpartition("/")
        # The page of a README stands for its folder.
        folder = tidy_folder(folder if name.lower().endswith(".md") else page.path)
        return cls(page.url, page.rev, folder, page.rev_may_continue, single=is_skill_file(name))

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
        # `#readme` alone would be read as a place on the repository's home page.
        text += f"#{'./' * (self.folder == 'readme')}{self.folder}" if self.folder else ""
        return text if kind_of(text) == self.kind else f"git+{text}"

    def readings(self) -> list[Self]:
        """Return each way to divide this into a revision and a folder, the shortest first."""
        if not self.rev_may_continue:
            return [self]
        readings = [replace(self, rev_may_continue=False)]
        while readings[-1].folder and not is_commit(self.rev):
            name, _, folder = readings[-1].folder.partition("/")
            if _BAD_REV.search(rev := f"{readings[-1].rev}/{name}"):
                break
            readings.append(replace(readings[-1], rev=rev, folder=folder))
        return readings

    def spelled_with(self, folder: str) -> str:
        """Return the text that names another folder of this revision."""
        return f"{replace(self, folder='').canonical}#{folder}".removesuffix("#")

    def submodule(self, url: str, commit: str) -> Self:
        """Return the reference to a submodule, whose `url` is as this repository records it."""
        if url.startswith(("./", "../")):
            server, path = _server_and_path(self.url)
            url = server + posixpath.normpath(f"{path}/{url}")
        elif url.startswith("/") or re.match(r"[A-Za-z]:[\\/]", url):
            url = "file:///" + url.replace("\\", "/").lstrip("/")
        # Azure DevOps and Bitbucket put a user's name, which git can do without, in clone URLs.
        url = re.sub(r"(?i)^(https?://)[^/:@]*@", r"\1", url).rstrip("/")
        if _is_local(url) and not _is_local(self.url):
            raise BadReferenceError("a remote repository's submodule cannot be on this machine")
        return type(self)(url, commit)

    def covers(self, pin: Pin) -> bool:
        # A pin does not record its branch or tag, so it is taken to be from this one.
        other_commit = is_commit(self.rev) and self.rev != pin.ref.location.version
        return not other_commit and any(Ref.covers(each, pin) for each in self.readings())

    def alone(self) -> Self:
        return replace(self, single=True)

    def widened(self) -> Self:
        return replace(self, folder="", rev_may_continue=False, single=False).canonicalised()

    def narrowed_to(self, pin: Pin) -> Self:
        # Of a page's readings, the one whose folder holds the skill has the right revision.
        reading = next((each for each in self.readings() if Ref.covers(each, pin)), self)
        own = replace(reading, folder=pin.ref.location.within, single=True)
        if pin.has_nested_skills:
            return replace(own, typed=own.spelled_with(join(own.folder, SKILL_FILE)))
        return own.canonicalised()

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


def _server_and_path(url: str) -> tuple[str, str]:
    match = _ADDRESS.fullmatch(url)
    assert match
    return match["server"], match["path"]


def _is_local(url: str) -> bool:
    return url.lower().startswith("file:")
