"""The checks that a skill must pass before it is uploaded. They are those of the registry."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillkit.bundle import MAX_ARCHIVE_BYTES, Bundle, Finding, Skill, validate, write_zip
from skillkit.bundle.files.lfs import lfs_pointers
from skillkit.bundle.finder.sifting import name_of
from skillkit.bundle.scan import Waiver, scan
from skillkit.errors import BundleError
from skillkit.release.candidates import Candidate
from skillkit.release.repairs import repaired
from skillkit.text import listing


@dataclass(frozen=True, eq=False)
class Upload:
    """A skill that could be read, with the files that would be sent."""

    candidate: Candidate
    skill: Skill
    bundle: Bundle

    @property
    def path(self) -> Path:
        return self.candidate.path

    @property
    def namespace(self) -> str:
        return self.candidate.namespace

    @property
    def name(self) -> str:
        return self.skill.name

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def label(self) -> str | None:
        return self.skill.version

    @property
    def digest(self) -> str:
        return self.bundle.digest

    def lfs_notice(self) -> str | None:
        """Say which files would be uploaded as Git LFS pointers, if any would."""
        if not (pointers := lfs_pointers(self.bundle)):
            return None
        return f"{self.path} has only Git LFS pointers, not the content, of {listing(pointers)}"


@dataclass(frozen=True)
class Checked:
    """What the checks found in one skill. `error` is a fault that no finding gives."""

    candidate: Candidate
    bundle: Bundle | None = None
    skill: Skill | None = None
    findings: tuple[Finding, ...] = ()
    error: BundleError | None = None
    repairs: tuple[str, ...] = ()
    is_name_taken: bool = False

    @property
    def name(self) -> str | None:
        return self.skill.name if self.skill else name_of(self.candidate.found)

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "error"]

    @property
    def fault(self) -> str | None:
        """The first reason for which the skill cannot be uploaded, if there is any."""
        return self.error.message if self.error else next(map(str, self.errors), None)

    def placed(self, message: str) -> str:
        """Return a message about the skill, which starts with its path unless it has that."""
        path = self.candidate.path
        return message if f" {path} " in f" {message}" else f"{path}: {message}"

    def as_upload(self) -> Upload | None:
        """Return the skill if it could be read, whether or not it has a `fault`."""
        if self.skill and self.bundle and not self.error:
            return Upload(self.candidate, self.skill, self.bundle)
        return None


def read(candidate: Candidate, *, repair: bool = False) -> Checked:
    """Read and validate a skill. With `repair`, what the registry would refuse is mended first."""
    try:
        bundle = candidate.found.read()
        _ = bundle.digest  # Taken first, so that it cannot cover an unchecked edit.
        report, repairs = validate(bundle), list[str]()
        if repair and report.errors and report.skill:
            bundle, repairs = repaired(bundle)
            report = validate(bundle)
    except BundleError as error:
        return Checked(candidate, error=error)
    return Checked(candidate, bundle, report.skill, report.findings, repairs=tuple(repairs))


def inspect(
    checked: Checked, *, waivers: Sequence[Waiver] = (), trust_author: bool = True
) -> Checked:
    """Add the checks that take time: the scan, and whether the zip is within the limit."""
    if (bundle := checked.bundle) is None:
        return checked
    try:
        report = scan(bundle, waivers=waivers, trust_author=trust_author)
        checked = replace(checked, findings=(*checked.findings, *report.findings))
        if checked.skill and bundle.size > MAX_ARCHIVE_BYTES // 2:
            with tempfile.TemporaryFile() as trial:
                write_zip(bundle, trial, folder=checked.skill.name)
    except BundleError as error:
        return replace(checked, error=error)
    return checked


def one_of_each_name(skills: Iterable[Checked]) -> Iterator[Checked]:
    """Give each name to the first readable skill that has it. A later one gets an error.

    An exact copy of the first is left out.
    """
    owners: dict[str, Upload] = {}
    for checked in skills:
        upload = checked.as_upload()
        if upload is None or (first := owners.setdefault(upload.full_name, upload)) is upload:
            yield checked
        elif first.digest != upload.digest:
            clash = BundleError(
                f"{first.path} and {upload.path} differ, but both are named {first.name}",
                hint="Rename one, or leave one out with --exclude FOLDER.",
            )
            yield replace(checked, error=clash, is_name_taken=True)


def in_source_order(skills: Sequence[Checked]) -> list[Checked]:
    """Sort skills by folder within each source, and keep the order of the sources."""
    sources = list(dict.fromkeys(each.candidate.source for each in skills))
    position = {source: number for number, source in enumerate(sources)}
    return sorted(
        skills, key=lambda each: (position[each.candidate.source], each.candidate.folder.split("/"))
    )
