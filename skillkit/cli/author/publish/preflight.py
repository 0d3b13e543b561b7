"""What `skillkit publish` checks and tells the user before it uploads anything."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict

import click

from skillkit.bundle import Finding
from skillkit.bundle.files.ignore import IGNORE_FILE
from skillkit.cli import output
from skillkit.cli.author.findings import print_findings
from skillkit.cli.author.publish.report import Failure
from skillkit.errors import BundleError, SkillkitError
from skillkit.release import checks
from skillkit.release.candidates import Candidate, candidates_of, excluded_from, source_ref
from skillkit.release.checks import Checked, Upload
from skillkit.release.namespaces import NamespaceChooser
from skillkit.release.planning import PublishStep
from skillkit.release.provenance import Provenance
from skillkit.sources import Fetcher
from skillkit.text import listing

_MOST_SHOWN = 20


def find_all(
    stack: ExitStack, sources: Sequence[str], namespace: str | None, exclude: Sequence[str]
) -> tuple[list[Candidate], list[Failure]]:
    """Return the skills of all the sources, which stay open, and each source that cannot open."""
    fetcher, namespaces = Fetcher(), NamespaceChooser(namespace)
    candidates, failures = [], []
    for text in dict.fromkeys(sources):
        # The finder's patterns start at the source's top, but a shell completes whole paths.
        prefix = f"{text.removeprefix('./').rstrip('/')}/"
        patterns = [each.removeprefix("./").removeprefix(prefix) for each in exclude]
        try:
            opened = stack.enter_context(fetcher.open(source_ref(text), exclude=patterns))
        except BundleError as error:
            output.error(str(error))
            failures.append(Failure(text, error=str(error)))
            continue
        for notice in opened.content.notices:
            output.note(f"{text}: {notice}")
        if excluded := [each.name or each.folder for each in excluded_from(opened.content)]:
            output.note(f"{text}: excluded {listing(excluded)}")
        candidates += candidates_of(opened, namespaces)
    return candidates, failures


def check_all(
    candidates: Sequence[Candidate],
    unopened: Sequence[Failure],
    *,
    skip_invalid: bool,
    as_json: bool,
) -> tuple[list[Upload], list[Failure]]:
    """Print all that is wrong, and return the skills to upload and those to skip, or raise."""
    if candidates:
        output.note(f"Checking {output.count(len(candidates), 'skill')}")
    named = checks.one_of_each_name(map(checks.read, candidates))
    checked = checks.in_source_order(list(map(checks.inspect, named)))
    _print_findings(checked)
    uploads = [upload for each in checked if not each.fault and (upload := each.as_upload())]
    invalid = [Failure.of(each) for each in checked if each.fault]
    if invalid and len(checked) > 1:
        fates = ", ".join(f"{n:,} {fate}" for fate, n in Counter(map(_fate, checked)).most_common())
        output.note(f"Found {len(checked):,} skills: {fates}")
    if uploads and not unopened and (skip_invalid or not invalid):
        return uploads, invalid
    failures = [*invalid, *unopened]
    if as_json:
        output.print_json({"published": [], "failed": list(map(asdict, failures))})
    if not failures:
        raise BundleError("nothing was published: every skill is excluded")
    if not checked:  # Each source's own error has been printed.
        raise BundleError("nothing was published")
    total = output.count(len(checked) + len(unopened), "skill")
    hint = "Correct them."
    if invalid and uploads:
        hint = (
            "Correct them, or publish the others with --skip-invalid. "
            "If the repository is not yours, `skillkit mirror` mends what it can."
        )
    raise BundleError(f"nothing was published: errors in {len(failures):,} of {total}", hint=hint)


def disclose_ignored(steps: Sequence[PublishStep], provenance: Provenance, *, ask: bool) -> None:
    """Name the files that git ignores but that would be uploaded. At a terminal, `ask` first."""
    uploads = [step.upload for step in steps if step.adds_version]
    ignored = {each: paths for each in uploads if (paths := provenance.ignored_files(each))}
    if whole := [str(each.path) for each, paths in ignored.items() if paths == ["."]]:
        output.warn(
            f"git ignores all of {listing(whole)}, but publish does not\n"
            "  To leave a skill out, add --exclude NAME."
        )
    for upload, paths in ignored.items():
        if paths != ["."]:
            output.warn(
                f"{upload.path}: git ignores {listing(paths, 10)}, but publish does not\n"
                f"  To keep a file private, list it in {upload.path / IGNORE_FILE}. "
                "If it belongs in the skill, add --include-ignored."
            )
    for top in provenance.unreadable_checkouts():
        output.warn(
            f"git cannot read {top}, so no origin is recorded and no ignored file is named\n"
            "  To see why, run `git status` there."
        )
    is_attended = ask and sys.stdin.isatty() and sys.stderr.isatty()
    if ignored and is_attended and not click.confirm("Upload what git ignores?", err=True):
        raise SkillkitError("nothing was published")


def _print_findings(checked: Sequence[Checked]) -> None:
    """Print every error and possible secret. Other remarks are counted if there are many."""
    minor = Counter(f.rule for each in checked for f in each.findings if _is_minor(f))
    is_brief = len(checked) > 1 and minor.total() > _MOST_SHOWN
    left_out = []
    for each in checked:
        path = each.candidate.path
        shown = (f for f in each.findings if not (is_brief and _is_minor(f)))
        print_findings(path, shown, err=True)
        if each.error:
            output.error(each.placed(str(each.error)))
        if each.bundle:
            left_out += [(path / f.path, f.reason) for f in each.bundle.left_out]
    for place, reason in left_out[:_MOST_SHOWN]:
        output.note(f"{place}: left out ({reason})")
    if rest := left_out[_MOST_SHOWN:]:
        output.note(f"{len(rest):,} more left out ({listing(sorted({why for _, why in rest}))})")
    if is_brief:
        rules = listing([f"{number:,} {rule}" for rule, number in minor.most_common()], 8)
        output.note(f"Warnings, which `skillkit validate` and `skillkit scan` list: {rules}")


def _fate(checked: Checked) -> str:
    """Return a skill's group in the count, in the terms that `skillkit validate` uses."""
    if checked.is_name_taken:
        return "whose name is taken"
    if not checked.as_upload():
        return "that cannot be read"
    return "with errors" if checked.fault else "fit to publish"


def _is_minor(finding: Finding) -> bool:
    return finding.severity == "warning" and finding.rule != "possible-secret"
