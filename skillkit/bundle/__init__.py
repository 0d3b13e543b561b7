"""A skill as a set of files: reading, validating, packing, naming and versioning it."""

from skillkit.bundle.archive import read_zip, write_zip
from skillkit.bundle.assemble import from_files
from skillkit.bundle.disk import open_bundle, unpack
from skillkit.bundle.files import Bundle, BundleFile, LeftOut
from skillkit.bundle.findings import RULES, Finding, InvalidSkillError, Rule, Severity
from skillkit.bundle.folder import find_skills, read_folder
from skillkit.bundle.limits import MAX_ARCHIVE_BYTES, MAX_FILE_BYTES, MAX_FILES, MAX_UNPACKED_BYTES
from skillkit.bundle.names import is_valid_name
from skillkit.bundle.reference import (
    DEFAULT_NAMESPACE,
    Default,
    Label,
    Latest,
    Number,
    Range,
    Reference,
    Selector,
    parse_reference,
    parse_selector,
)
from skillkit.bundle.skill import Skill
from skillkit.bundle.targets import TARGETS, Target
from skillkit.bundle.validation import Report, review, validate, validate_path
from skillkit.bundle.version import bump, is_prerelease, normalise_label

__all__ = [
    "DEFAULT_NAMESPACE",
    "MAX_ARCHIVE_BYTES",
    "MAX_FILES",
    "MAX_FILE_BYTES",
    "MAX_UNPACKED_BYTES",
    "RULES",
    "TARGETS",
    "Bundle",
    "BundleFile",
    "Default",
    "Finding",
    "InvalidSkillError",
    "Label",
    "Latest",
    "LeftOut",
    "Number",
    "Range",
    "Reference",
    "Report",
    "Rule",
    "Selector",
    "Severity",
    "Skill",
    "Target",
    "bump",
    "find_skills",
    "from_files",
    "is_prerelease",
    "is_valid_name",
    "normalise_label",
    "open_bundle",
    "parse_reference",
    "parse_selector",
    "read_folder",
    "read_zip",
    "review",
    "unpack",
    "validate",
    "validate_path",
    "write_zip",
]
