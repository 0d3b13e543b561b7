import pytest

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.scan import Waiver, scan
from skillkit.errors import ConfigError
from tests.support.skills import skill_md

HIDDEN = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
KEY = "hf_" + "qTmZrWxKpLvNcYdBsJgHfAeUiOqMzXwVkR"


def skill(path, text, *, waives=None):
    files = {"SKILL.md": skill_md(name="notes"), path: text}
    if waives:
        files[".skillwaivers.toml"] = f'[[waiver]]\nrule="{waives}"\nfile="{path}"\nreason="Mine."'
    return Bundle(tuple(BundleFile.from_bytes(p, t.encode()) for p, t in sorted(files.items())))


def rules(report):
    return [each.rule for each in report.findings]


def test_a_skill_that_is_not_trusted_cannot_waive_its_hidden_text():
    bundle = skill("a.md", HIDDEN, waives="hidden-text")
    assert [each.by_skill for each in scan(bundle).waived] == [True]
    assert rules(scan(bundle, trust_author=False)) == ["hidden-text"]


def test_a_skill_that_is_not_trusted_can_waive_its_own_secret():
    report = scan(skill("a.md", KEY, waives="secret"), trust_author=False)
    assert not report.findings
    assert [(each.finding.rule, each.by_skill) for each in report.waived] == [("secret", True)]


def test_a_waiver_from_outside_holds_on_any_line_and_comes_before_the_skills_own():
    bundle = skill("docs/a.md", f"New line.\n{HIDDEN}", waives="hidden-text")
    report = scan(bundle, waivers=[Waiver("hidden-text", "*.md", "Read.")], trust_author=False)
    assert not report.findings
    assert [(each.reason, each.by_skill) for each in report.waived] == [("Read.", False)]


@pytest.mark.parametrize(
    ("waiver", "holds"),
    [
        (Waiver("hidden-text", "docs/[a].md", "Why.", skill="notes"), True),
        (Waiver("hidden-text", ".\\docs\\*", "Why.", skill="no*"), True),
        (Waiver("hidden-text", "*", "Why.", skill="other"), False),
        (Waiver("hidden-text", "SKILL.md", "Why."), False),
        (Waiver("secret", "*", "Why."), False),
    ],
)
def test_a_waiver_from_outside_is_for_a_skill_a_rule_and_a_file(waiver, holds):
    report = scan(skill("docs/[a].md", HIDDEN), waivers=[waiver])
    assert rules(report) == ([] if holds else ["hidden-text"])


@pytest.mark.parametrize(
    ("rule", "reason", "message"), [("*", "Why.", "unknown rule"), ("secret", " ", "no reason")]
)
def test_a_waiver_needs_a_rule_and_a_reason(rule, reason, message):
    with pytest.raises(ConfigError, match=message):
        Waiver(rule, "*", reason)
