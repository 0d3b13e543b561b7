"""Makes a skill that readers accept into one that the registry accepts too, in memory."""

import sys
from dataclasses import replace

import yaml

from skillkit.bundle import Bundle, BundleFile, Skill, validate
from skillkit.bundle.files.tree import is_within
from skillkit.bundle.fix.memory import fix_bundle

_BOOLEANS = {"true": True, "false": False}


def repaired(bundle: Bundle) -> tuple[Bundle, list[str]]:
    """Return a readable skill with as few changes as end its errors, and what each change is."""
    faults = [each for each in bundle.findings if each.severity == "error"]
    # Of the files at fault, only those whose paths collide are still in the bundle.
    kept = [file for file in bundle.files if not any(is_within(file.path, f.file) for f in faults)]
    bundle = replace(bundle, files=tuple(kept), findings=())
    repairs = [f"left out {each.file} ({each.message})" for each in faults]
    if validate(bundle).errors:
        bundle, fixes = fix_bundle(bundle)
        repairs += [each.summary for each in fixes]
    if (report := validate(bundle)).errors and report.skill:
        bundle = _with_frontmatter_as_read(bundle, report.skill)
        repairs.append(f"wrote the frontmatter as skillkit reads it ({report.errors[0].message})")
    return bundle, repairs


def _with_frontmatter_as_read(bundle: Bundle, skill: Skill) -> Bundle:
    """Settle what `--fix` leaves to an author, such as a key set twice, as the loader does."""
    # Every value is read as text, but agents expect a switch to be a boolean.
    fields = {
        key: _BOOLEANS.get(value.lower(), value) if isinstance(value, str) else value
        for key, value in skill.frontmatter.items()
    }
    fields |= {"name": skill.name, "description": skill.description}
    header = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=sys.maxsize)
    content = f"---\n{header}---\n{skill.body}".encode()
    files = (
        BundleFile.from_bytes(file.path, content) if file is bundle.skill_file else file
        for file in bundle.files
    )
    return replace(bundle, files=tuple(files))
