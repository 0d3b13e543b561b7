"""The rules that only a skill's author can act on, and that may read any of its files."""

from collections.abc import Iterator, Sequence

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.unpacked import SHEBANG
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.document import Document
from skillkit.bundle.validation.links import check_links
from skillkit.bundle.validation.targets import Target, check_target_keys, check_target_limits
from skillkit.text import estimate_tokens

MAX_BODY_LINES = 500
MAX_BODY_TOKENS = 5_000


def check_authoring(
    bundle: Bundle, document: Document, targets: Sequence[Target]
) -> Iterator[Finding]:
    yield from check_links(bundle, document)
    yield from check_scripts(bundle)
    yield from _check_body(document)
    for target in targets:
        yield from check_target_keys(document, target)
        yield from check_target_limits(bundle, document, target)


def check_scripts(bundle: Bundle) -> Iterator[Finding]:
    for file in bundle.files:
        is_page = file.path.endswith(".md") and not file.executable
        if is_page or not (shebang := SHEBANG.match(next(file.chunks(), b""))):
            continue
        if not file.executable:
            message = "the script has a shebang but no executable bit, so it cannot be run by name"
            yield Finding.of("not-executable", file.path, 1, message, "Set it with chmod +x.")
        elif b"\r" in shebang[0]:
            message = "the script has Windows line ends, so Linux cannot find its interpreter"
            remedy = "Save it with LF line ends, and set eol=lf for it in .gitattributes."
            yield Finding.of("script-line-ends", file.path, 1, message, remedy)


def _check_body(document: Document) -> Iterator[Finding]:
    body = document.body.rstrip()
    lines, tokens = body.count("\n") + 1, estimate_tokens(body)
    if lines > MAX_BODY_LINES or tokens > MAX_BODY_TOKENS:
        message = (
            f"the body has {lines:,} lines and about {tokens:,} tokens;"
            f" the advised limits are {MAX_BODY_LINES} and {MAX_BODY_TOKENS:,}"
        )
        remedy = "Move detail to files under references/ and link to them."
        yield Finding.of("long-body", document.path, document.body_line, message, remedy)
