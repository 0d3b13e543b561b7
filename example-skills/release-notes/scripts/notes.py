#!/usr/bin/env python3
"""Print grouped Markdown release notes for the commits between two git refs."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BREAKING, OTHER = "Breaking changes", "Other changes"
# Each heading, with the commit types and opening words that belong under it.
GROUPS = {
    BREAKING: "",
    "Features": "feat|feature|add(s|ed)?|introduce[sd]?|implement(s|ed)?|support",
    "Fixes": "fix(es|ed)?|bugfix|hotfix|correct(s|ed)?|resolve[sd]?",
    "Performance": "perf|speed|optimi[sz]e[sd]?",
    "Removals and deprecations": "remove[sd]?|drop(s|ped)?|deprecate[sd]?",
    "Documentation": "docs?|document(s|ed)?",
    OTHER: "",
    "Maintenance": "build|bump|chore|ci|refactor|style|tests?",
}
PREFIX = re.compile(r"(?P<type>\w+)(?:\((?P<scope>[^)]*)\))?(?P<breaking>!)?: +(?P<text>.+)")
BREAKING_FOOTER = re.compile(r"^BREAKING[ -]CHANGES?:\s*(.*(?:\n(?![\w-]+: ).+)*)", re.MULTILINE)
REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)


class GitError(Exception):
    """Git could not give the history. The message has the way out."""


@dataclass(frozen=True)
class Commit:
    id: str
    short_id: str
    subject: str
    body: str


def git(repo: Path, *arguments: str, hint: str = "") -> str:
    command = ["git", "-C", str(repo), *arguments]
    try:
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        sys.exit("git is not installed. Install it, then run this again.")
    if result.returncode:
        raise GitError(f"{result.stderr.strip()}\n{hint}".strip())
    return result.stdout.strip()


def resolve(repo: Path, ref: str) -> str:
    hint = f"{ref!r} names no commit. `git tag` and `git branch --all` list the choices."
    options = ("--verify", "--quiet", "--end-of-options")
    return git(repo, "rev-parse", *options, f"{ref}^{{commit}}", hint=hint)


def previous_tag(repo: Path, commit: str) -> str | None:
    try:
        return git(repo, "describe", "--tags", "--abbrev=0", f"{commit}^")
    except GitError:
        return None


def read_commits(repo: Path, span: str) -> list[Commit]:
    """Return the commits that are not merges, each before its ancestors."""
    shallow = git(repo, "rev-parse", "--is-shallow-repository") == "true"
    if shallow and git(repo, "rev-list", "--max-parents=0", span, "--"):
        raise GitError("This clone is shallow, so commits are missing. Run: git fetch --unshallow")
    options = ("-z", "--no-merges", "--topo-order", "--no-show-signature", "--encoding=UTF-8")
    log = git(repo, "log", *options, "--format=%H%n%h%n%s%n%b", span, "--")
    return [Commit(*record.split("\n", 3)) for record in log.split("\0") if record]


def without_reverted(commits: list[Commit]) -> list[Commit]:
    """Drop changes undone within the range. Newest first, so a reverted revert undoes nothing."""
    kept = {commit.id: commit for commit in commits}
    for commit in commits:
        undone = set(REVERTS.findall(commit.body))
        if commit.id in kept and undone and undone <= kept.keys():
            for commit_id in (commit.id, *undone):
                del kept[commit_id]
    return list(kept.values())


def as_text(text: str) -> str:
    """Keep an author's `code spans`, and stop all else from becoming markup."""
    line = "".join(char for char in " ".join(text.split()) if char.isprintable())
    markup = r"((?<!`)`[^`]+`(?!`))|[\\`*_\[\]<>&~]|^[#+-]|(?<=\d)[.)](?= )"
    return re.sub(markup, lambda match: match[1] or f"\\{match[0]}", line)


def group_of(word: str) -> str | None:
    for heading, words in GROUPS.items():
        if words and re.fullmatch(words, word, re.IGNORECASE):
            return heading
    return None


def entry(commit: Commit) -> tuple[str, str]:
    """Return the commit's heading and its list item."""
    prefix = PREFIX.fullmatch(commit.subject)
    if prefix and (group := group_of(prefix["type"])):
        scope = f"**{as_text(prefix['scope'])}:** " if prefix["scope"] else ""
        text = scope + as_text(prefix["text"])
    else:
        # An unknown prefix, as in "parser: fix a crash", names an area of the code.
        sentence = prefix["text"] if prefix else commit.subject
        group = group_of(sentence.partition(" ")[0]) or OTHER
        text = as_text(commit.subject) or "(no subject)"
    item = f"- {text} ({commit.short_id})"
    if footer := BREAKING_FOOTER.search(commit.body):
        return BREAKING, f"{item}\n  - {as_text(footer[1])}"
    return (BREAKING if prefix and prefix["breaking"] else group), item


def notes(repo: Path, *, start: str | None, end: str, title: str | None) -> str:
    git(repo, "rev-parse", "--git-dir", hint="Pass a git repository's folder with --repo.")
    end_id = resolve(repo, end)
    start = start or previous_tag(repo, end_id)
    commits = read_commits(repo, f"{resolve(repo, start)}..{end_id}" if start else end_id)
    if not commits:
        raise GitError(f"{end} has no commits that {start} lacks. --from takes the older ref.")

    sections: dict[str, list[str]] = {heading: [] for heading in GROUPS}
    kept = without_reverted(commits)
    for heading, item in map(entry, reversed(kept)):
        sections[heading].append(item)
    tags = git(repo, "tag", "--points-at", end_id).split()
    title = title or (tags[-1] if tags and end not in tags else end)
    changes = "1 change" if len(kept) == 1 else f"{len(kept)} changes"
    blocks = [
        f"# {'Unreleased' if title == 'HEAD' else as_text(title)}",
        f"{changes} since {as_text(start) if start else 'the project began'}.",
    ]
    for heading, items in sections.items():
        if items:
            blocks += [f"## {heading}", "\n".join(items)]
    return "\n\n".join(blocks)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repo", type=Path, default=".", help="default: the current folder")
    parser.add_argument("--from", dest="start", metavar="REF", help="default: the previous tag")
    parser.add_argument("--to", dest="end", metavar="REF", default="HEAD", help="default: HEAD")
    parser.add_argument("--title", help="default: the tag of --to")
    arguments = parser.parse_args()
    try:
        print(
            notes(arguments.repo, start=arguments.start, end=arguments.end, title=arguments.title)
        )
    except GitError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
