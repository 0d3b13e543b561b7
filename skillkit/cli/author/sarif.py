"""Findings as a SARIF 2.1.0 log, which code hosts show beside the lines at fault."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from skillkit.about import __version__
from skillkit.bundle.files.disk import LocalPath, skill_folder
from skillkit.bundle.files.tree import join
from skillkit.bundle.findings import Finding, Rule

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def sarif_log(
    skills: Iterable[tuple[Path, Iterable[Finding]]], rules: Mapping[str, Rule]
) -> dict[str, object]:
    described = [
        {
            "id": name,
            "shortDescription": {"text": rule.summary},
            "defaultConfiguration": {"level": rule.severity},
        }
        for name, rule in rules.items()
    ]
    driver = {"name": "skillkit", "version": __version__, "rules": described}
    results = [_result(path, finding) for path, findings in skills for finding in findings]
    run = {"tool": {"driver": driver}, "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(skill: Path, finding: Finding) -> dict[str, object]:
    text = f"{finding.message}\n{finding.remedy}"
    location: dict[str, object]
    if folder := skill_folder(skill):
        location = {"artifactLocation": {"uri": _uri(folder.resolve() / finding.file)}}
        if finding.line:
            location["region"] = {"startLine": finding.line}
    else:  # A code host cannot point inside a zip.
        archive, within, _ = LocalPath.parse(skill)
        location = {"artifactLocation": {"uri": _uri(Path(os.path.realpath(archive)))}}
        text = f"{join(within, str(finding))}\n{finding.remedy}"
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _plain(text)},
        "locations": [{"physicalLocation": location}],
    }


def _uri(file: Path) -> str:
    """Return a file's URI, relative to its repository or else the current folder if it is in it."""
    repositories = (folder for folder in file.parents if os.path.lexists(folder / ".git"))
    root = next(repositories, Path.cwd())
    if not file.is_relative_to(root):
        return file.as_uri()
    return quote(os.fsencode(file.relative_to(root).as_posix()))


def _plain(text: str) -> str:
    """Escape a SARIF message, in which square brackets make a link and braces a placeholder."""
    return text.translate(str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"}))
