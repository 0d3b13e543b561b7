"""The rules that only a skill's author can act on, and that may read any of its files."""

import re
from collections.abc import Iterator, Sequence

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.skill import estimate_tokens
from skillkit.bundle.validation.links import check_links
from skillkit.bundle.validation.rules import Subject
from skillkit.bundle.validation.targets import Target, check_target

MAX_BODY_LINES = 500
MAX_BODY_TOKENS = 5_000

_SHEBANG = re.compile(rb"#![ \t]*/.*")  # Rust's "#![no_std]" is none.


def check_authoring(subject: Subject, targets: Sequence[Target]) -> Iterator[Finding]:
    yield from check_links(subject)
    yield from check_scripts(subject.bundle)
    yield from _check_shebang_line_ends(subject.bundle)
    yield from _check_body(subject)
    for target in targets:
        yield from check_target(subject, target)


def check_scripts(bundle: Bundle) -> Iterator[Finding]:
    for file in bundle.files:
        if not file.executable and not file.path.endswith(".md") and _shebang(file):
            message = "the script has a shebang but no executable bit, so it cannot be run by name"
            yield Finding.of("not-executable", file.path, 1, message, "Set it with chmod +x.")


def _check_shebang_line_ends(bundle: Bundle) -> Iterator[Finding]:
    for file in bundle.files:
        if file.executable and b"\r" in _shebang(file):
            message = "the script has Windows line ends, so Linux cannot find its interpreter"
            remedy = "Save it with LF line ends, and set eol=lf for it in .gitattributes."
            yield Finding.of("script-line-ends", file.path, 1, message, remedy)


def _shebang(file: BundleFile) -> bytes:
    line = _SHEBANG.match(next(file.chunks(), b""))
    return line[0] if line else b""


def _check_body(subject: Subject) -> Iterator[Finding]:
    document = subject.document
    body = document.body.rstrip()
    lines, tokens = body.count("\n") + 1, estimate_tokens(body)
    if lines > MAX_BODY_LINES or tokens > MAX_BODY_TOKENS:
        message = (
            f"the body has {lines:,} lines and about {tokens:,} tokens;"
            f" the advised limits are {MAX_BODY_LINES} and {MAX_BODY_TOKENS:,}"
        )
        remedy = "Move detail to files under references/ and link to them."
        yield Finding.of("long-body", document.path, document.body_line, message, remedy)
