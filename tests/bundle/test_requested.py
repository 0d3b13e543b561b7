import subprocess
import sys

import pytest

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.diff.compare import compare
from skillkit.bundle.diff.suggestion import suggest_bump
from skillkit.bundle.requested import requested_access


def skill(header="", body="", files=None):
    contents = {"SKILL.md": f"---\nname: a\ndescription: b\n{header}\n---\n{body}", **(files or {})}
    return Bundle(tuple(BundleFile.from_bytes(p, t.encode()) for p, t in sorted(contents.items())))


def hook(*actions, matcher="Edit|Write", event="PreToolUse"):
    listed = ", ".join(f"{{type: command, {action}}}" for action in actions)
    return skill(f"hooks:\n  {event}:\n  - matcher: {matcher}\n    hooks: [{listed}]")


def tools(value):
    return skill(f"allowed-tools: {value}")


def needing(text, path="requirements.txt"):
    return skill(files={path: text})


def requested(bundle):
    return list(map(str, requested_access(bundle)))


def added(old, new):
    return [each.value for each in compare(old, new).access if each.status == "added"]


def test_every_kind_is_listed_in_one_order():
    header = (
        "allowed-tools: Read, Bash(git log, status:*)\n"
        "hooks: {Stop: [{hooks: [{type: command, command: ./tidy.sh}]}]}\n"
        "metadata: {skillkit-network: a.io, skillkit-secrets: K@a.io, skillkit-requires: b}"
    )
    body = "Today: !`date`\n```!\ncd src\nls\n```\nRun `pip install pillow` first."
    files = {"scripts/a.py": "import os, yaml", "package.json": '{"dependencies": {"docx": "^9"}}'}
    assert requested(skill(header, body, files)) == [
        "network: a.io",
        "secrets: K@a.io",
        "requires: b",
        "hooks: Stop: ./tidy.sh",
        "allowed-tools: Bash(git log, status:*)",
        "allowed-tools: Read",
        "commands: cd src\nls",
        "commands: date",
        "packages: npm:docx",
        "packages: pillow",
        "packages: pyyaml",
    ]


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("!`a`\n- b: !`b`", ["a", "b"]),
        ("```markdown\n!`in a block`\n```", ["in a block"]),
        ("<!-- \ufeff!`in a comment` -->", ["in a comment"]),
        ("text ```! one line ```", ["one line"]),
        ("```!\r\na\r\nb\r\n```", ["a\nb"]),
        ("Use `println!` or `format!`, and `#REF!`. KEY=!`a`", []),
        ("```!\nnever closed", []),
    ],
)
def test_inline_commands_are_found_where_an_agent_would_run_them(body, commands):
    assert requested(skill(body=body)) == [f"commands: {each}" for each in commands]


@pytest.mark.parametrize(
    ("header", "item"),
    [
        ("hooks: ./run.sh", "hooks: ./run.sh"),
        ("hooks: {Stop: ./run.sh}", "hooks: Stop: ./run.sh"),
        ("hooks: {Stop: [{type: command, command: x}]}", "hooks: Stop: x"),
        ("hooks: {Stop: {url: u, type: http}}", 'hooks: Stop: {"type": "http", "url": "u"}'),
        ("<<: {hooks: {Stop: x}}", "hooks: Stop: x"),
        ("allowed-tools: Bash(never closed", "allowed-tools: Bash(never closed"),
    ],
)
def test_a_request_in_an_unusual_shape_is_still_a_request(header, item):
    assert requested(skill(header)) == [item]


def test_examples_request_no_packages():
    files = {"references/a.md": "`pip install flask`", "assets/app.py": "import django"}
    assert requested(skill("hooks:\nallowed-tools:", "```python\nimport numpy\n```", files)) == []


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        (skill(), hook("command: a"), "PreToolUse(Edit|Write): a"),
        (hook("command: a"), hook("command: a; b"), "PreToolUse(Edit|Write): a; b"),
        (hook("command: a"), hook("command: a", matcher="'*'"), "PreToolUse: a"),
        (hook("command: a"), hook("command: a", event="Stop"), "Stop(Edit|Write): a"),
        (tools("Bash(git log)"), tools("Bash(git *)"), "Bash(git *)"),
        (tools("Bash(git:*)"), tools("Bash"), "Bash"),
        (tools("Bash(git *)"), tools("Bash(gitleaks *)"), "Bash(gitleaks *)"),
        (tools("Bash(git *)"), tools("Bash(git log; rm *)"), "Bash(git log; rm *)"),
        (skill(body="!`ls`"), skill(body="!`ls ~`"), "ls ~"),
        (needing("a1"), needing("a1\nb1"), "b1"),
        (needing("a1"), needing("a1[all]"), "a1[all]"),
        (needing("a1"), needing("a1 @ https://a.test/a.zip"), "a1 @ https://a.test/a.zip"),
        (needing("a1"), needing("-i https://a.test\na1"), "-i https://a.test"),
        (skill(), needing("pip install httpx", "setup.sh"), "httpx"),
    ],
)
def test_more_access_is_new_and_calls_for_a_major_version(old, new, value):
    assert added(old, new) == [value]
    assert suggest_bump(compare(old, new)).part == "major"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (hook("command: a", "command: b"), hook("command: b", "command: a", matcher="Write|Edit")),
        (hook("command: a"), hook("command: a, timeout: 5")),
        (tools("Read Bash(git add *)"), tools("['Bash(git add:*)', Read]")),
        (tools("Read, Grep"), tools("Grep Read(*)")),
        (tools("Bash"), tools("Bash(git *)")),
        (tools("Bash(git:*)"), tools("Bash(git log) Bash(git add *)")),
        (skill(body="!`a` !`b`"), skill(body="!`b`\n```!\na\n```")),
        (needing("PyYAML==5"), needing("pyyaml>=6")),
        (needing("a1[b,c]"), needing("a1[c]")),
    ],
)
def test_the_same_or_less_access_is_not_new(old, new):
    assert added(old, new) == []
    assert suggest_bump(compare(old, new)).part == "patch"


def test_any_change_to_a_manifest_that_cannot_be_read_is_new():
    (value,) = added(needing("{", "package.json"), needing("{{", "package.json"))
    assert value.startswith("whatever package.json names")


def test_listing_access_imports_nothing_heavy():
    program = (
        "import sys, skillkit.bundle.requested;"
        "print({'pydantic', 'markdown_it', 'pyimport2pkg'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
