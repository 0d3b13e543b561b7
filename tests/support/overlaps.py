"""Descriptions of skills that do the same job, and of one that does not."""

ORIGINAL = (
    "Write release notes from the git history between two tags. Use when preparing a release."
)
REWORDED = "Generates a changelog or release notes from git commit history between tags."
UNRELATED = "Translate Markdown documentation, keeping its code blocks and links."
