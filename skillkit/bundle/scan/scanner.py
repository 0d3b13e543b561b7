"""Runs every rule over every file."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.access import HostPattern, read_access
from skillkit.bundle.frontmatter.skill import metadata_of, usable_name
from skillkit.bundle.needs.layout import is_sample
from skillkit.bundle.scan import behaviour, content
from skillkit.bundle.scan.hidden import find_hidden_text
from skillkit.bundle.scan.rules import SCAN_RULES, Hit, finding
from skillkit.bundle.scan.script import Syntax, read_script
from skillkit.bundle.scan.secrets import find_secrets, redact
from skillkit.bundle.scan.waivers import ScanReport, Waiver, apply_waivers
from skillkit.errors import BundleError

MAX_FINDINGS_PER_RULE = 20  # In one file.


def scan(
    bundle: Bundle,
    *,
    waivers: Sequence[Waiver] = (),
    trust_author: bool = True,
    rules: Collection[str] | None = None,
) -> ScanReport:
    """Scan every file and file name, or raise `BundleError` if a file cannot be read.

    `waivers` apply beside the skill's own. Without `trust_author`, which is how to scan someone
    else's skill, its own cannot waive hidden text. Naming only some `rules` is quicker.
    """
    rules = SCAN_RULES if rules is None else rules
    frontmatter = document.fields if (document := bundle.document()) else {}
    access = read_access(metadata_of(frontmatter))
    hosts = [*access.network, *(secret.domain for secret in access.secrets)]
    declared = [HostPattern.parse(host) for host in hosts]
    skill_file = bundle.skill_file
    findings = []
    for file in bundle.files:
        found = _scan_file(file, declared, rules)
        if file is skill_file:
            # YAML's escapes can spell what the file's own bytes do not hold.
            parsed = json.dumps(frontmatter, ensure_ascii=False)
            found += _of_new_rules(found, _scan_text(file, "the frontmatter", parsed))
        found += _scan_text(file, "the name", file.path)
        findings += sorted(found, key=lambda each: each.line or 0)
    name = usable_name(document, bundle.folder_name) if document else bundle.folder_name or ""
    given = [waiver for waiver in waivers if waiver.applies_to(name)]
    report = apply_waivers(bundle, findings, given, trust_author=trust_author)
    return ScanReport(
        tuple(each for each in report.findings if each.rule in rules),
        tuple(each for each in report.waived if each.finding.rule in rules),
    )


def scan_files(read: Callable[[], Bundle]) -> ScanReport:
    """Scan the skill that `read` returns. What cannot be read is a finding like any other."""
    try:
        bundle = read()
        report = scan(bundle)
    except BundleError as failure:
        return ScanReport((Finding.of_failure(failure),))
    # These files are not in the bundle, so they would pass unseen.
    skipped = [each for each in bundle.findings if each.rule != "path-collision"]
    return replace(report, findings=(*skipped, *report.findings))


def _scan_file(
    file: BundleFile, declared: Sequence[HostPattern], rules: Collection[str]
) -> list[Finding]:
    head = next(file.chunks(), b"")
    path, syntax = redact(file.path), content.script_syntax(file.path, head)
    found = [_finding(path, None, "the file", hit) for hit in content.find_opaque_content(head)]
    for encoding in content.encodings(head):
        hits = (
            (window, hit)
            for window in content.windows(file.chunks(), encoding)
            for hit in _search(file.path, window, syntax, declared, rules)
            if window.start <= hit.offset < window.end
        )
        found += _of_new_rules(found, _locate(path, hits))
    return found


def _search(
    path: str,
    window: content.Window,
    syntax: Syntax | None,
    declared: Sequence[HostPattern],
    rules: Collection[str],
) -> Iterator[Hit]:
    text = window.text
    script = cache(partial(read_script, text, syntax)) if syntax else None
    yield from find_secrets(text, certain_only="possible-secret" not in rules)
    yield from find_hidden_text(text)
    if "download-to-shell" in rules:
        yield from behaviour.find_downloads_run(text, is_script=bool(syntax))
    if "credential-file" in rules:
        yield from behaviour.find_credential_reads(text, script)
    if script and "undeclared-host" in rules:
        from skillkit.bundle.scan import hosts  # Slow to import, and `add` does without it.

        allowed = [*declared, *hosts.EXAMPLE_HOSTS] if is_sample(path) else declared
        yield from hosts.find_undeclared_hosts(text, script, allowed, is_whole=window.is_whole)


def _locate(path: str, hits: Iterable[tuple[content.Window, Hit]]) -> list[Finding]:
    """Return a finding at the line of each hit, without repeats and up to the limit."""
    findings: dict[object, Finding] = {}
    counts: Counter[str] = Counter()
    for window, hit in hits:
        if counts[hit.rule] > MAX_FINDINGS_PER_RULE or hit.message in findings:
            continue
        line = window.line_at(hit.offset)
        # A host is declared once, however often it is used.
        key = hit.message if hit.rule == "undeclared-host" else (line, hit.message)
        counts[hit.rule] += 1
        if counts[hit.rule] > MAX_FINDINGS_PER_RULE:
            findings[hit.rule] = finding(hit.rule, path, line, "there are more, not listed")
        else:
            findings[key] = _finding(path, line, "the line", hit)
    return list(findings.values())


def _scan_text(file: BundleFile, subject: str, text: str) -> list[Finding]:
    """Return one finding for each rule that `text`, which has no lines of its own, breaks."""
    hits = {hit.rule: hit for hit in (*find_secrets(text), *find_hidden_text(text))}
    return [_finding(redact(file.path), None, subject, hit) for hit in hits.values()]


def _of_new_rules(known: Iterable[Finding], others: Iterable[Finding]) -> list[Finding]:
    """Return those of the `others` whose rule has no finding among the `known`."""
    rules = {each.rule for each in known}
    return [each for each in others if each.rule not in rules]


def _finding(path: str, line: int | None, subject: str, hit: Hit) -> Finding:
    return finding(hit.rule, path, line, redact(f"{subject} {hit.message}"))
