"""Which paths a bundle may hold, and which it leaves out."""

import re
import unicodedata
from itertools import accumulate

from skillkit.bundle.files.limits import MAX_PATH_BYTES, MAX_PATH_DEPTH

SKILL_FILE = "SKILL.md"
# These say which skills skillkit and `npx skills` have installed.
INSTALL_RECORD = ".skillkit-installed.json"
SKILLS_CLI_LOCK = "skills-lock.json"

_MAX_NAME_BYTES = 255
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NOT_UTF8 = re.compile(r"[\ud800-\udfff]")
# The usual path, which is well within every rule below.
_PLAIN = re.compile(r"\w[\w.-]{0,99}(?:/\w[\w.-]{0,99}){0,8}", re.ASCII)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")
_DEVICES = r"con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]"
_WINDOWS_FAULTS = {
    'contains one of < > : " | ? *': r'[<>:"|?*]',
    "has a name that ends in a dot or a space": r"[. ](/|$)",
    "has the name of a device": rf"(?i)(^|/)({_DEVICES}) *([./]|$)",
}
_JUNK = {
    "may hold secrets": r"\.env|\.envrc|\.env\.(?!(?:.*\.)?(?:example|sample|template)$).*",
    "version control data": r"\.git|\.hg|\.svn",
    "installed packages": r"node_modules|\.venv",
    "a cache": r"__pycache__|.*\.pyc|\.(?:mypy|pytest|ruff)_cache",
    "made by the operating system": r"\.DS_Store|__MACOSX|\._.*|Icon\r|Thumbs\.db|desktop\.ini",
}
_ANY_JUNK = re.compile("|".join(f"({names})" for names in _JUNK.values()), re.IGNORECASE)


def normalise(path: str) -> str:
    """Return `path` in Unicode's NFC, since macOS and Linux tend to store accents differently."""
    return unicodedata.normalize("NFC", path)


def is_skill_file(path: str) -> bool:
    return path.isascii() and path.lower() == SKILL_FILE.lower()


def lineage(path: str) -> list[str]:
    """Return a path's ancestors and itself: `a/b/c` gives `a`, `a/b` and `a/b/c`."""
    return list(accumulate(path.split("/"), "{}/{}".format))


def tidy_folder(written: str) -> str:
    """Return a folder's path without empty names, `.`, or a SKILL.md at its end."""
    names = [name for name in written.split("/") if name not in ("", ".")]
    return "/".join(names[:-1] if names and is_skill_file(names[-1]) else names)


def find_junk(path: str) -> tuple[str, str] | None:
    """Return the outermost part of `path` that belongs in no bundle, with the reason, if any."""
    names = path.split("/")
    for depth, name in enumerate(names, 1):
        if (match := _ANY_JUNK.fullmatch(name)) and match.lastindex:
            return "/".join(names[:depth]), list(_JUNK)[match.lastindex - 1]
    return None


def escape_fault(path: str) -> str | None:
    """Return how writing to `path` could reach outside its folder on some system, if it could."""
    if _ABSOLUTE.match(path):
        return "is absolute"
    if "\\" in path:
        return "contains a backslash"
    names = path.split("/")
    if ".." in names:
        return 'contains ".."'
    if "" in names or "." in names:
        return "has an empty part"
    return None


def path_fault(path: str) -> str | None:
    """Return why `path` cannot be in a bundle, or None if it can."""
    if _PLAIN.fullmatch(path):
        return None
    if _NOT_UTF8.search(path):
        return "is not UTF-8"
    if _CONTROL.search(path):
        return "contains a control character"
    names = path.encode().split(b"/")
    if len(path.encode()) > MAX_PATH_BYTES or max(map(len, names)) > _MAX_NAME_BYTES:
        return "is too long"
    if len(names) > MAX_PATH_DEPTH:
        return f"is more than {MAX_PATH_DEPTH} levels deep"
    return escape_fault(path)


def windows_fault(path: str) -> str | None:
    """Return why Windows cannot hold a path that a bundle can, or None if it can."""
    return next((why for why, pattern in _WINDOWS_FAULTS.items() if re.search(pattern, path)), None)
