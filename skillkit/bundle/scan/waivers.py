"""Sets aside the findings that an author waives. The list is bundled, so a registry sees it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.limits import KB
from skillkit.bundle.files.paths import normalise
from skillkit.bundle.findings import Finding, FindingReport, InvalidSkillError
from skillkit.bundle.scan.rules import SCAN_RULES, WAIVERS_FILE, finding
from skillkit.bundle.scan.secrets import redact

MAX_WAIVERS_BYTES = 64 * KB
_FORMAT_VERSION = 1
_KEYS = ("rule", "file", "reason")


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str


@dataclass(frozen=True)
class ScanReport(FindingReport):
    """The result of a scan. What the skill's author has waived is in `waived`, not `findings`."""

    waived: tuple[Waived, ...] = ()

    def require_safe(self) -> None:
        """Raise `InvalidSkillError` if there is a secret or hidden text that is not waived."""
        if self.errors:
            raise InvalidSkillError(self.errors)


def apply_waivers(bundle: Bundle, findings: Sequence[Finding]) -> ScanReport:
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

    remaining = [each for each in findings if (each.rule, each.file) not in reasons]
    remaining += [finding("bad-waiver", WAIVERS_FILE, None, redact(fault)) for fault in faults]
    for rule, path in sorted(reasons.keys() - {(each.rule, each.file) for each in findings}):
        message = redact(f"there is no {rule} finding in {path} to waive")
        remaining.append(finding("unused-waiver", WAIVERS_FILE, None, message))
    waived = [
        Waived(each, why) for each in findings if (why := reasons.get((each.rule, each.file)))
    ]
    return ScanReport(tuple(remaining), tuple(waived))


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
    path = normalise(entry["file"]).replace("\\", "/").removeprefix("./")
    return entry["rule"], path, entry["reason"].strip()
