"""A file that a person understands at a glance loads with one finding, and `--fix` mends it."""

import pytest
import yaml

from skillkit.bundle import BundleFile, from_files, validate
from skillkit.bundle.fix.memory import fix_bundle
from skillkit.bundle.frontmatter.version import with_version

KEYS = "name: greeter\ndescription: Greets guests.\nmetadata:\n  author: Ann\n"
BODY = "# Steps\n\n---\n```sh\necho hello\n```\n"
CLEAN = f"---\n{KEYS}---\n{BODY}"


def bundle_of(text):
    return from_files([BundleFile.from_bytes("greeter/SKILL.md", text.encode())])


def described(text):
    return CLEAN.replace(" Greets guests.", text)


def assert_read_and_mended(saved, mended, rule, line):
    report, meant = validate(bundle_of(saved)), validate(bundle_of(mended))
    assert (report.skill, meant.findings) == (meant.skill, ())
    assert [(each.rule, each.line) for each in report.findings] == [(rule, line)]
    fixed, fixes = fix_bundle(bundle_of(saved))
    assert fixed.skill_file.read().decode() == mended
    assert [(each.rule, each.line) for each in fixes] == [(rule, line)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("saved", "rule", "line"),
    [
        ("\u200b\n " + CLEAN, "late-frontmatter", 1),
        (f"--- \n{KEYS}---\t\n{BODY}", "space-after-fence", 1),
        (f"----\n{KEYS}----\n{BODY}", "bad-fence", 1),
        (f"---\n{KEYS}----\n{BODY}", "bad-fence", 6),
        (f"\u2014\n{KEYS}\u2014-\n{BODY}", "bad-fence", 1),
        (f"\\---\n{KEYS}\\---\n{BODY}", "bad-fence", 1),
        (f"---\xa0\n{KEYS}---\n{BODY}", "bad-fence", 1),
        (f"{KEYS}---\n{BODY}", "bad-fence", 1),
        (f"```yaml\n{KEYS}```\n{BODY}", "bad-fence", 1),
        (f"```yaml\n---\n{KEYS}---\n```\n{BODY}", "bad-fence", 1),
        (f"```markdown\n{CLEAN}```\n", "bad-fence", 1),
        (f"````skill\n{CLEAN}````\n", "bad-fence", 1),
        (CLEAN.replace("name: ", "name:"), "bad-spacing", 2),
        (CLEAN.replace("name: ", "name\uff1a"), "bad-spacing", 2),
        (CLEAN.replace("description: ", "description:\xa0"), "bad-spacing", 3),
        (CLEAN.replace("metadata:", "metadata\uff1a"), "bad-spacing", 4),
        (CLEAN.replace("  author", "\tauthor"), "bad-spacing", 5),
        (CLEAN.replace("  author", "\xa0\xa0author"), "bad-spacing", 5),
        (CLEAN.replace("  author", "\u3000author"), "bad-spacing", 5),
        (CLEAN.replace("author: ", "author\uff1a"), "bad-spacing", 5),
        (CLEAN.replace("name:", "Name:"), "key-case", 2),
        (CLEAN.replace("description:", "DESCRIPTION:"), "key-case", 3),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_the_clean_file_is_got_back(saved, rule, line, newline):
    assert_read_and_mended(saved.replace("\n", newline), CLEAN.replace("\n", newline), rule, line)


def test_a_name_and_a_version_in_curly_quotes():
    saved = CLEAN.replace("greeter", "“greeter”").replace("author: Ann", "version: “1.2.0”")
    skill = validate(bundle_of(saved)).skill
    assert (skill.name, skill.version) == ("greeter", "1.2.0")


def test_yamls_own_end_of_a_document_closes_the_frontmatter():
    assert_read_and_mended(f"---\n{KEYS}...\nHi.\n", f"---\n{KEYS}---\nHi.\n", "bad-fence", 6)


def test_old_mac_line_ends():
    assert_read_and_mended(CLEAN.replace("\n", "\r"), CLEAN, "line-ends", 1)


@pytest.mark.parametrize("above", ["# Greeter", "<!--\n  Licensed as you like.\n-->\n<!-- a -->"])
def test_what_stands_above_the_frontmatter_goes_below_it(above):
    mended = f"---\n{KEYS}---\n{above}\n{BODY}"
    assert_read_and_mended(f"{above}\n\n{CLEAN}", mended, "late-frontmatter", 1)


@pytest.mark.parametrize(
    ("saved", "mended", "rule", "line"),
    [
        (" Greets\nall\nguests.", " Greets\n  all\n  guests.", "wrapped-value", 4),
        (" Greets\n\tguests.", " Greets\n  guests.", "wrapped-value", 4),
        ("\nGreets guests.", "\n  Greets guests.", "wrapped-value", 4),
        (
            " |\nGreets.\n\nUse when: asked.",
            " |\n  Greets.\n\n  Use when: asked.",
            "wrapped-value",
            4,
        ),
        (" >\n    Greets\nguests.", " >\n    Greets\n    guests.", "wrapped-value", 5),
        (" “Greets guests.”", ' "Greets guests."', "curly-quotes", 3),
        (" “Use when: asked”", ' "Use when: asked"', "unquoted-colon", 3),
        (' "Greets guests.”', ' "Greets guests."', "unquoted-value", 3),
        (' "Says "hi" to all"', " 'Says \"hi\" to all'", "unquoted-value", 3),
        (" @ann greets", ' "@ann greets"', "unquoted-value", 3),
        (" !important greeter", ' "!important greeter"', "unquoted-value", 3),
        (" &co greeter", ' "&co greeter"', "unquoted-value", 3),
        (" #1 greeter", ' "#1 greeter"', "cut-at-hash", 3),
        (
            "\n  - Greets.\n  - waves\n  - bows",
            '\n  "Greets. waves; bows"',
            "invalid-description",
            4,
        ),
        ("\n- Greets\n- waves", '\n  "Greets; waves"', "invalid-description", 4),
        (' ["Greets", "waves"]', ' "Greets; waves"', "invalid-description", 3),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_descriptions(saved, mended, rule, line):
    assert_read_and_mended(described(saved), described(mended), rule, line)


@pytest.mark.parametrize("text", [" “Hi” or “bye”", " |\n  a\n  \tb:c\n  ----", ' "a\n--\nb"'])
def test_valid_yaml_that_only_looks_wrong_is_read_as_yaml_reads_it(text):
    report = validate(bundle_of(described(text)))
    assert report.findings == ()
    assert report.skill.frontmatter == yaml.safe_load(KEYS.replace(" Greets guests.", text))


@pytest.mark.parametrize(
    "text",
    [
        ' "a\n--\n"\nhooks: run',
        ' If: a\nlicense: "a\n\u2014\n"\nhooks: run',
        ' If: a\nb\n"hooks": run',
        " If: a\nb\n&x hooks: run",
        " If: a\nb\n? hooks\n: run",
    ],
)
def test_no_repair_hides_a_key_that_an_agent_would_act_on(text):
    skill = validate(bundle_of(described(text))).skill
    assert skill is None or skill.frontmatter["hooks"] == "run"


def test_findings_keep_the_lines_of_the_saved_file_after_repairs_that_move_them():
    keys = "name: greeter\ndescription:\n- a\n- b\ncolour: red\n"
    saved = f"# Title\n\n```yaml\n---\n{keys}---\n```\n[a](gone.md)\n"
    findings = validate(bundle_of(saved), for_author=True).findings
    assert [(each.rule, each.line) for each in findings][-2:] == [
        ("unknown-key", 9),
        ("broken-link", 12),
    ]


def test_a_list_in_metadata_is_read_as_text_and_kept_as_written():
    skill = validate(bundle_of(CLEAN.replace("Ann", "[Ann, Bo]"))).skill
    assert skill.metadata == {"author": "Ann, Bo"}
    assert skill.frontmatter["metadata"] == {"author": ["Ann", "Bo"]}


def test_setting_the_version_repairs_nothing():
    saved = "\ufeff--- \nname: greeter\ndescription: “Greets” #1\nversion: 1.0.0\n---\n"
    changed = with_version(bundle_of(saved).document(), "1.0.1")
    assert changed.decode() == saved.replace("1.0.0", "1.0.1")
