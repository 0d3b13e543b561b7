"""Starts a new skill from the files in `template`."""

import os
from importlib.resources import files
from pathlib import Path

from skillkit.bundle.files.assemble import from_files
from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import SKILL_FILE, normalise
from skillkit.bundle.files.unpacked import require_writable_path, unpack
from skillkit.bundle.findings import InvalidSkillError
from skillkit.bundle.frontmatter.quoting import as_scalar, quote
from skillkit.bundle.names import NAME_RULE, is_skill_name, slug
from skillkit.bundle.validation.report import validate
from skillkit.errors import BundleError
from skillkit.files import draft_of

_PATHS = (SKILL_FILE, "evals/cases.yaml", "evals/sample.txt", "scripts/count_words.py")
_DESCRIPTION = "Counts the words in a text file. Use when the user asks how long a text is."


def create_skill(folder: Path, *, description: str | None = None) -> Bundle:
    """Write a skill that is named after `folder`, which must not exist yet."""
    name = normalise(folder.name)
    require_writable_path(name)
    if os.path.lexists(folder):
        raise BundleError(f"{folder} already exists", hint="Choose another name, or remove it.")
    if not is_skill_name(name):
        raise BundleError(
            f"{name!r} is not a name of {NAME_RULE}",
            hint=f"Try: {slug(name) or 'my-skill'}",
        )
    sentence = " ".join((_DESCRIPTION if description is None else description).split())
    template = files("skillkit.bundle") / "template"
    # The suffix keeps tools from taking the template for a skill or a module of this package.
    texts = {path: (template / f"{Path(path).name}.in").read_text("utf-8") for path in _PATHS}
    texts[SKILL_FILE] = texts[SKILL_FILE].format(
        name=as_scalar(name), description=quote(sentence), title=name.replace("-", " ").capitalize()
    )
    bundle = from_files(
        # Bytes of an argument that are not UTF-8 pass through, for validation to name.
        BundleFile.from_bytes(
            path, text.encode(errors="surrogateescape"), executable=text[:2] == "#!"
        )
        for path, text in texts.items()
    )
    report = validate(bundle)
    report.require_valid()
    if too_long := [each for each in report.warnings if each.rule == "long-description"]:
        raise InvalidSkillError(too_long)
    with draft_of(folder) as draft:
        unpack(bundle, draft)
    return bundle
