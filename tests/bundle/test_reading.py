"""SKILL.md as people really write and save it."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import (
    RULES,
    BundleFile,
    InvalidSkillError,
    from_files,
    validate,
)
from skillkit.bundle.names import is_skill_name
from tests.support.command import CHECKOUT
from tests.support.skills import DESCRIPTION, skill_md

CLEAN = skill_md(version="1.0.0", body="# Steps\n\n---\nSay hello.\n")


def check(content, path="greeter/SKILL.md"):
    data = content.encode() if isinstance(content, str) else content
    return validate(from_files([BundleFile.from_bytes(path, data)]))


def with_lines(lines):
    """A skill whose frontmatter goes on, from line 4, with `lines`."""
    return f"---\nname: greeter\ndescription: {DESCRIPTION}\n{lines}\n---\n"


def places(report):
    return [(finding.rule, finding.line) for finding in report.findings]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (CLEAN.replace("\n", "\r\n"), []),
        ("\ufeff" + CLEAN, [("byte-order-mark", 1)]),
        ("\n\n" + CLEAN, [("late-frontmatter", 1)]),
    ],
)
def test_other_ways_of_saving_read_like_the_clean_file(saved, expected):
    report = check(saved)
    assert report.skill == check(CLEAN).skill
    assert report.skill.body == "# Steps\n\n---\nSay hello.\n"
    assert places(report) == expected


@pytest.mark.parametrize(
    ("written", "meant", "rules"),
    [
        ("Cuts at --- lines.", "Cuts at --- lines.", []),
        (">\n  Folded: over\n  lines.", "Folded: over lines.", []),
        ('"Ticket #4: done"', "Ticket #4: done", []),
        ("For C# code.", "For C# code.", []),
        ("Use when: asked.", "Use when: asked.", ["unquoted-colon"]),
        ("Café ☕ use\n  when: asked #1", "Café ☕ use when: asked #1", ["unquoted-colon"]),
        ("Use for:", "Use for:", ["unquoted-colon"]),
        ('"Hello" in French', '"Hello" in French', ["unquoted-value"]),
        ("'It's here'", "It's here", ["unquoted-value"]),
        ("`ls` helper", "`ls` helper", ["unquoted-value"]),
        ("**Bold** claim", "**Bold** claim", ["unquoted-value"]),
        ("{{fill in}}", "{{fill in}}", ["unquoted-value"]),
        ("[Beta]", "[Beta]", ["invalid-description"]),
        ('"a\\0b"', "a b", ["invalid-description"]),
        ("Café ☕ ticket #4 closer", "Café ☕ ticket #4 closer", ["cut-at-hash"]),
        ("x" * 1024, "x" * 1024, []),
        ("x" * 1025, "x" * 1025, ["long-description"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_descriptions(written, meant, rules):
    report = check(skill_md(description=written))
    assert report.require_readable().description == meant
    assert places(report) == [(rule, 3) for rule in rules]


def test_every_fault_is_reported_at_once_on_its_own_line():
    lines = "argument-hint: [a]\n  [b]\nmetadata:\n  note: this: that\n  ok: yes\nlicence: MIT"
    report = check(with_lines(lines))
    assert places(report) == [("unquoted-value", 4), ("unquoted-colon", 7), ("unknown-key", 9)]
    assert report.skill.frontmatter["argument-hint"] == "[a] [b]"
    assert report.skill.metadata == {"note": "this: that", "ok": "yes"}
    assert '"license"' in report.warnings[0].remedy
    with pytest.raises(InvalidSkillError, match=r"SKILL.md:7: error\[unquoted-colon\]") as refusal:
        report.require_valid()
    assert refusal.value.findings == report.errors


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "\n".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)
)
ALIAS_TOWER = "a0: &a0 [x]\n" + "\n".join(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(25))


@pytest.mark.parametrize(
    ("content", "rule", "line", "words"),
    [
        (CLEAN.encode("utf-16"), "not-utf8", 1, "UTF-16"),
        (CLEAN.encode("utf-16-le"), "not-utf8", 1, "UTF-16"),
        (codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"), "not-utf8", 1, "UTF-16"),
        (skill_md(description="Café").encode("cp1252"), "not-utf8", 3, "0xE9"),
        ("", "missing-frontmatter", 1, "---"),
        ("# Title\n---\nname: a\n---\n", "missing-frontmatter", 1, "---"),
        ("---\nname: a\n", "unclosed-frontmatter", 1, "no closing ---"),
        ("For example:\n" + CLEAN, "missing-frontmatter", 1, "line 4 has a description"),
        ("# Title\n\n---\n\nProse.\n\n---\n", "missing-frontmatter", 1, "---"),
        (with_lines("\n# Title\n\nProse.\n"), "invalid-yaml", 7, "not valid YAML"),
        ("---\n- a\n---\n", "invalid-yaml", 2, "keys and values"),
        (with_lines("# \x07"), "invalid-yaml", 4, "U+0007"),
        (with_lines("a:\n  &a [*a]"), "invalid-yaml", 5, "recursive"),
        (with_lines("--- a"), "invalid-yaml", 4, "in the stream, but found another document"),
        (with_lines(ALIAS_BOMB), "frontmatter-limit", 1, "aliases"),
        (with_lines(ALIAS_TOWER), "frontmatter-limit", 1, "20 levels"),
        (with_lines("a: " + "[" * 60_000), "frontmatter-limit", 1, "20 levels"),
        (with_lines("a:\n" + "- " * 20 + "b"), "frontmatter-limit", 1, "20 levels"),
        (with_lines("a:\n  " + "? " * 20 + "b"), "frontmatter-limit", 1, "20 levels"),
        (with_lines("a: " + "[b: " * 10 + "]" * 10), "frontmatter-limit", 1, "20 levels"),
        (with_lines("a: " + "x" * 66_000), "frontmatter-limit", 1, "64 KB"),
        ("---\nname: greeter\ndescripton: Hi.\n---\n", "missing-description", 3, '"descripton"'),
        (skill_md(description="null"), "missing-description", 3, "no description"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_understood_names_its_cause(content, rule, line, words):
    report = check(content)
    [error] = report.errors
    assert (error.rule, error.line) == (rule, line)
    assert words in error.message
    with pytest.raises(InvalidSkillError):
        report.require_readable()


@pytest.mark.parametrize(
    ("name", "usable", "rule"),
    [
        ("Title Case_Name", "title-case-name", "invalid-name"),
        ("../../Crème", "crème", "invalid-name"),
        ("a--b-", "a-b", "invalid-name"),
        ("📊", "greeter", "invalid-name"),
        ("a" * 65, "a" * 64, "invalid-name"),
        ("", "greeter", "missing-name"),
        ("other", "other", "folder-mismatch"),
    ],
)
def test_the_name_is_always_usable(name, usable, rule):
    report = check(skill_md(name))
    assert (report.skill.name, places(report)) == (usable, [(rule, 2)])


def test_scalars_stay_text():
    report = check("---\nname: 2048\ndescription: no\nversion: 1.10\n---", "2048/SKILL.md")
    assert report.skill.frontmatter == {"name": "2048", "description": "no", "version": "1.10"}
    assert (report.skill.version, report.findings) == ("1.10.0", ())


def test_vendor_keys_are_kept_without_complaint():
    report = check(with_lines("allowed-tools: [Read]\nmodel: m\nmetadata: {openclaw: {os: [a]}}"))
    assert report.findings == ()
    assert report.skill.frontmatter["metadata"] == {"openclaw": {"os": ["a"]}}
    assert report.skill.frontmatter["allowed-tools"] == ["Read"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("license: MIT # on purpose", []),
        ("license: [MIT]", [("invalid-field", 4)]),
        ("allowed-tools: {a: b}", [("invalid-field", 4)]),
        ("compatibility: " + "x" * 501, [("invalid-field", 4)]),
        ("metadata: text", [("invalid-field", 4)]),
        ("metadata:\n  tags: [a]", [("invalid-field", 5)]),
        ("metadata:\n  version: soon", [("invalid-version", 5)]),
        ("metadata:\n  a: b\n  a: c", [("duplicate-key", 6)]),
        ("version: 1.0\nmetadata: {version: 2.0}", [("version-mismatch", 4)]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_optional_fields(lines, expected):
    assert places(check(with_lines(lines))) == expected


def test_a_bare_requirement_is_said_to_mean_the_default_namespace():
    required = "zeta@^1, acme/eps default/eta skill_9f"
    [warning] = check(with_lines(f"metadata:\n  skillkit-requires: {required}")).findings
    assert (warning.rule, warning.line) == ("bare-requirement", 5)
    assert "means default/zeta@^1" in warning.message
    assert "NAMESPACE/zeta@^1" in warning.remedy


def test_a_repeated_key_names_both_lines():
    assert "lines 3 and 4" in check(with_lines("description: Again.")).errors[0].message


def test_the_skill_file_is_found_in_any_case_and_a_near_miss_is_named():
    report = check(CLEAN, "greeter/skill.md")
    assert report.require_valid().skill_file == "skill.md"
    assert places(report) == [("skill-file-case", None)]
    assert "Rename SKILL.md.txt" in check(CLEAN, "SKILL.md.txt").errors[0].remedy


PIECES = st.sampled_from(
    [*"\n\r\t :#[]{}'\"|>-?,!%\\é\ufeff\x85", "\n  ", ": ", "&a ", "*a", "---", "...", "a"]
    + [f"\n{key}: " for key in ("name", "description", "metadata", "version")]
)


@given(st.binary() | st.lists(PIECES).map(lambda pieces: f"---\n{''.join(pieces)}\n---\n"))
def test_any_bytes_give_a_usable_skill_or_an_error(content):
    report = check(content)
    assert is_skill_name(report.skill.name) if report.skill else report.errors


def test_every_rule_is_documented_with_its_severity():
    page = (CHECKOUT / "docs/rules.md").read_text().partition("\n## Scanning\n")[0]
    documented = re.findall(r"^\| `([a-z0-9-]+)` \| (error|warning) \|(.*)", page, re.MULTILINE)
    assert {name: (severity, "| yes |" in rest) for name, severity, rest in documented} == {
        name: (rule.severity, rule.fixable) for name, rule in RULES.items()
    }
