"""The scanner's rules, and a match against one of them."""

from dataclasses import dataclass

from skillkit.bundle.findings import Finding, Rule

WAIVERS_FILE = ".skillwaivers.toml"


@dataclass(frozen=True, kw_only=True)
class ScanRule(Rule):
    remedy: str


SCAN_RULES = {
    "secret": ScanRule(
        "error",
        "A key or token in a known format, or a private key.",
        remedy="Remove it and revoke it. Ask for it with metadata.skillkit-secrets instead.",
    ),
    "hidden-text": ScanRule(
        "error",
        "Characters that a model reads but a reviewer does not see, or sees in another order.",
        remedy="Delete the characters. In code that needs them, write them as escapes.",
    ),
    "possible-secret": ScanRule(
        "warning",
        "A random-looking password, key or signed token.",
        remedy="If it is real, remove it and revoke it. If not, write a plain placeholder.",
    ),
    "invisible-character": ScanRule(
        "warning",
        "A stray zero-width character, too short to carry a message.",
        remedy="Delete it. It usually comes from text pasted from a web page.",
    ),
    "download-to-shell": ScanRule(
        "warning",
        "A download, or decoded text, that is run as code.",
        remedy="Ship the script in the skill, or install a pinned version with a package manager.",
    ),
    "credential-file": ScanRule(
        "warning",
        "Use of a file that holds the user's credentials.",
        remedy="Ask for what the skill needs with metadata.skillkit-secrets.",
    ),
    "undeclared-host": ScanRule(
        "warning",
        "A host that a script contacts but the skill does not declare.",
        remedy="Add the host to metadata.skillkit-network.",
    ),
    "executable": ScanRule(
        "warning",
        "Compiled code, which nobody can review.",
        remedy="Ship its source, or install it with a package manager.",
    ),
    "unscanned": ScanRule(
        "warning",
        "An archive or a PDF, whose compressed content the scan cannot read.",
        remedy=f"Ship its files unpacked, or check them yourself and say so in {WAIVERS_FILE}.",
    ),
    "bad-waiver": ScanRule(
        "warning",
        "A waiver that cannot be understood, and so waives nothing.",
        remedy='Give each [[waiver]] a "rule", a "file" and a "reason", all as text.',
    ),
    "unused-waiver": ScanRule(
        "warning",
        "A waiver that matches no finding.",
        remedy="Remove it, or correct its rule and file.",
    ),
}


@dataclass(frozen=True)
class Hit:
    """A rule's match at `offset` in the text that was searched."""

    rule: str
    offset: int
    message: str


def finding(rule: str, file: str, line: int | None, message: str) -> Finding:
    return Finding(rule, SCAN_RULES[rule].severity, file, line, message, SCAN_RULES[rule].remedy)


def as_ascii(text: str) -> str:
    """Return `text` with `?` for each other character, so that offsets hold in any letter case."""
    return text if text.isascii() else text.encode("ascii", "replace").decode()
