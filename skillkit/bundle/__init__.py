"""A skill as a set of files: reading, validating, packing, naming and versioning it."""

from skillkit.bundle.files.archive import read_zip, write_zip
from skillkit.bundle.files.assemble import from_files
from skillkit.bundle.files.bundle import Bundle, BundleFile, LeftOut
from skillkit.bundle.files.disk import open_bundle
from skillkit.bundle.files.folder import find_skills, read_folder
from skillkit.bundle.files.limits import MAX_ARCHIVE_BYTES, MAX_UNPACKED_BYTES
from skillkit.bundle.files.unpacked import unpack
from skillkit.bundle.findings import RULES, Finding, InvalidSkillError
from skillkit.bundle.frontmatter.skill import Skill
from skillkit.bundle.reference import (
    DEFAULT_NAMESPACE,
    Default,
    Label,
    Latest,
    Number,
    Range,
    Reference,
    is_valid_name,
    parse_reference,
    parse_selector,
)
from skillkit.bundle.validation.report import validate, validate_path
from skillkit.bundle.version import is_prerelease, normalise_label

__all__ = [
    "DEFAULT_NAMESPACE",
    "MAX_ARCHIVE_BYTES",
    "MAX_UNPACKED_BYTES",
    "RULES",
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
    "Skill",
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
    "unpack",
    "validate",
    "validate_path",
    "write_zip",
]
