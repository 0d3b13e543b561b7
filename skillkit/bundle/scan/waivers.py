"""Sets aside the findings that are waived, by the skill's own list or by whoever scans it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.limits import KB
from skillkit.bundle.files.paths import normalise
from skillkit.bundle.findings import Finding, FindingReport, InvalidSkillError
from skillkit.bundle.scan.rules import SCAN_RULES, WAIVERS_FILE, finding
from skillkit.bundle.scan.secrets import redact
from skillkit.errors import ConfigError

MAX_WAIVERS_BYTES = 64 * KB
_FORMAT_VERSION = 1
_KEYS = ("rule", "file", "reason")


@dataclass(frozen=True)
class Waiver:
    """A waiver from outside a skill. `file` and `skill` are patterns, in which `*` matches `/` too.

    It names no line, so it holds however the file is edited.
    """

    rule: str
    file: str
    reason: str
    skill: str = "*"

    def __post_init__(self) -> None:
        if self.rule not in SCAN_RULES:
            raise ConfigError(
                f"the waiver names the unknown rule {self.rule!r}",
                hint=f"Choose one of: {', '.join(SCAN_RULES)}",
            )
        if not self.reason.strip():
            raise ConfigError(
                f"the waiver of {self.rule} in {self.file!r} has no reason",
                hint="Say why the finding is harmless.",
            )

    def applies_to(self, skill: str) -> bool:
        return fnmatchcase(skill, self.skill)

    def covers(self, found: Finding) -> bool:
        pattern = _as_path(self.file)
        is_in_file = found.file == pattern or fnmatchcase(found.file, pattern)
        return found.rule == self.rule and is_in_file


@dataclass(frozen=True)
class Waived:
    """A finding that is set aside. `by_skill` is true if only the skill's own list waives it."""

    finding: Finding
    reason: str
    by_skill: bool = True


@dataclass(frozen=True)
class ScanReport(FindingReport):
    """The result of a scan. What is waived is in `waived`, not in `findings`."""

    waived: tuple[Waived, ...] = ()

    def require_safe(self) -> None:
        """Raise `InvalidSkillError` if there is a secret or hidden text that is not waived."""
        if self.errors:
            raise InvalidSkillError(self.errors)


def apply_waivers(
    bundle: Bundle, findings: Sequence[Finding], given: Sequence[Waiver], *, trust_author: bool
) -> ScanReport:
    own, faults = _own_waivers(bundle)
    remaining, waived = [], []
    for each in findings:
        # A leaked secret harms its author, but hidden text harms whoever installs the skill.
        may_waive_itself = trust_author or each.rule != "hidden-text"
        if waiver := next((waiver for waiver in given if waiver.covers(each)), None):
            waived.append(Waived(each, redact(waiver.reason), by_skill=False))
        elif may_waive_itself and (reason := own.get((each.rule, each.file))):
            waived.append(Waived(each, reason))
        else:
            remaining.append(each)
    remaining += [finding("bad-waiver", WAIVERS_FILE, None, redact(fault)) for fault in faults]
    for rule, path in sorted(own.keys() - {(each.rule, each.file) for each in findings}):
        message = redact(f"there is no {rule} finding in {path} to waive")
        remaining.append(finding("unused-waiver", WAIVERS_FILE, None, message))
    return ScanReport(tuple(remaining), tuple(waived))


def _own_waivers(bundle: Bundle) -> tuple[dict[tuple[str, str], str], list[str]]:
    """Return the reason for each rule and file that the skill waives, and the list's faults."""
    reasons, faults = {}, []
    file = next((file for file in bundle.files if file.path == WAIVERS_FILE), None)
    try:
        entries = _entries(file) if file else []
    except ValueError as fault:
        entries, faults = [], [f"cannot be read: {fault}"]
    for number, entry in enumerate(entries, 1):
        try:
            rule, path, reason = _parse(entry)
            reasons[rule, path] = redact(reason)
        except ValueError as fault:
            faults.append(f"waiver {number} {fault}")
    return reasons, faults


def _entries(file: BundleFile) -> list[object]:
    if file.size > MAX_WAIVERS_BYTES:
        raise ValueError(f"it is larger than {MAX_WAIVERS_BYTES // KB} KB")
    try:
        document = tomllib.loads(file.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if document.pop("version", _FORMAT_VERSION) != _FORMAT_VERSION:
        raise ValueError(f"this skillkit reads only version {_FORMAT_VERSION} of the format")
    entries = document.pop("waiver", [])
    if document or not isinstance(entries, list):
        raise ValueError("each waiver must start with [[waiver]]")
    return entries


def _parse(entry: object) -> tuple[str, str, str]:
    if not isinstance(entry, dict):
        raise ValueError("is not a table")
    if unknown := sorted(entry.keys() - _KEYS):
        raise ValueError(f'has the unknown key "{unknown[0]}"')
    for key in _KEYS:
        if not isinstance(entry.get(key), str) or not entry[key].strip():
            raise ValueError(f'has no "{key}"')
    if entry["rule"] not in SCAN_RULES:
        raise ValueError(f'names the unknown rule "{entry["rule"]}"')
    return entry["rule"], _as_path(entry["file"]), entry["reason"].strip()


def _as_path(written: str) -> str:
    return normalise(written).replace("\\", "/").removeprefix("./")
