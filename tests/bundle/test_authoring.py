import subprocess
import sys

import pytest

from skillkit.bundle import read_folder, validate, validate_path
from skillkit.bundle.validation.targets import TARGETS
from tests.support.skills import make_skill

FILES = {"references/guide.md": "", "references/my café.md": "", "scripts/run.py": "", ".env": ""}


def found(folder, *targets):
    report = validate_path(folder, targets=[TARGETS[name] for name in targets])
    return [(finding.rule, finding.file, finding.line) for finding in report.findings]


def with_header(parent, lines):
    text = f"---\nname: greeter\ndescription: Hi.\n{lines}\n---\n"
    return make_skill(parent, files={"SKILL.md": text})


@pytest.mark.parametrize(
    "body",
    [
        "[a](references/guide.md) [b](./references/guide.md#top) [c](scripts/run.py:12)",
        '[a](references/) [b](references/guide.md "Title") [c](.)',
        "[a](references/my%20caf%C3%A9.md) [b](<references/my cafe\u0301.md>)",
        "[a](${CLAUDE_SKILL_DIR}/scripts/run.py) [b]({baseDir}/scripts/run.py)",
        "[a](https://example.com/x.md) [b](mailto:a@example.com) [c](#top) [d](/docs/api) [e]()",
        "[a]({url}) [b](link) [c](path/to/file.md) [d](...)",
        "`[a](gone.md)`\n\n```\n[b](gone.md)\n```\n\n    [c](gone.md)\n\n<!-- [d](gone.md) -->",
        "A claim.[^1]\n\n[^1]: Smith.2020",
    ],
)
def test_sound_links_and_what_only_looks_like_a_link_pass(tmp_path, body):
    assert found(make_skill(tmp_path, body=body, files=FILES)) == []


@pytest.mark.parametrize(
    ("body", "rule", "cause"),
    [
        ("[a](gone.md)", "broken-link", "does not exist"),
        ("![a](assets/gone.png 'Title')", "broken-link", "does not exist"),
        ("[a]: gone.md\n\nSee [a].", "broken-link", "does not exist"),
        ("[a]({baseDir}/gone.md)", "broken-link", "does not exist"),
        ("[a](References/Guide.md)", "broken-link", "letter case"),
        (r"[a](references\guide.md)", "broken-link", "backslash"),
        ("[a](.env)", "broken-link", "left out"),
        ("[a](../other/SKILL.md)", "outside-link", "outside"),
        ("[a](references/../../x.md)", "outside-link", "outside"),
        (r"[a](..\other\SKILL.md)", "outside-link", "outside"),
        ("[a](~/notes.md)", "outside-link", "outside"),
        ("[a](C:/notes.md)", "outside-link", "outside"),
        ("[a](file:///notes.md)", "outside-link", "outside"),
    ],
)
def test_a_bad_link_is_reported_at_its_line_with_its_cause(tmp_path, body, rule, cause):
    folder = make_skill(tmp_path, body=f"{'é' * 50}\n\n{body}\n\n\n", files=FILES)
    (finding,) = validate_path(folder).findings
    assert (finding.rule, finding.line) == (rule, 7)
    assert cause in finding.message


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_links_in_other_pages_start_at_the_page_or_at_the_skill(tmp_path, start, end):
    links = ["[a](guide.md)", "[b](../SKILL.md)", "[c](scripts/run.py)", "[d](run.py)"]
    folder = make_skill(tmp_path, files=FILES | {"references/more.md": start + end.join(links)})
    assert found(folder) == [("broken-link", "references/more.md", 4)]


def test_only_a_script_with_a_shebang_needs_the_executable_bit(tmp_path):
    files = {"ok.sh": "#!/bin/sh", "bad.sh": "#! /bin/sh", "lib.rs": "#![no_std]", "empty.py": ""}
    folder = make_skill(tmp_path, files=files)
    for name in ("bad.sh", "lib.rs"):
        (folder / name).chmod(0o644)
    assert found(folder) == [("not-executable", "bad.sh", 1)]


@pytest.mark.parametrize(("unit", "limit"), [("line\n", 500), ("word", 5_000)])
def test_a_body_is_long_only_past_a_limit(tmp_path, unit, limit):
    assert found(make_skill(tmp_path, body=unit * limit)) == []
    assert found(make_skill(tmp_path, body=unit * (limit + 1))) == [("long-body", "SKILL.md", 5)]


@pytest.mark.parametrize(
    ("target", "lines"), [("claude", [5, 7]), ("codex", [4, 5, 7]), ("openai", [4, 5, 7])]
)
def test_a_target_reports_other_agents_keys(tmp_path, target, lines):
    folder = with_header(tmp_path, "model: small\nhomepage: x\nmetadata:\n  openclaw: {a: b}")
    assert found(folder) == []
    assert found(folder, target) == [("target-key", "SKILL.md", line) for line in lines]


def test_openai_limits_the_description_the_files_and_skill_files(tmp_path):
    folder = make_skill(tmp_path, description="x" * 1_024, files={str(n): "" for n in range(499)})
    assert found(folder, "openai") == []
    make_skill(tmp_path, description="x" * 1_025, files={"inner/skill.md": ""})
    assert found(folder, "claude") == [("long-description", "SKILL.md", 3)]
    assert [place for rule, *place in found(folder, "openai") if rule == "target-limit"] == [
        ["SKILL.md", None],
        ["SKILL.md", 3],
        ["inner/skill.md", None],
    ]


@pytest.mark.parametrize(
    ("key", "sound", "malformed"),
    [
        ("network", "*.example.com:8443", "https://example.com/api"),
        ("secrets", "TOKEN@example.com", "TOKEN"),
        ("requires", "team/tables@^1.2", "a/b/c"),
    ],
)
def test_a_malformed_request_for_access_is_reported_at_its_key(tmp_path, key, sound, malformed):
    header = f'metadata:\n  skillkit-{key}: "{{}}"'
    assert found(with_header(tmp_path, header.format(sound))) == []
    folder = with_header(tmp_path, header.format(f"{sound} {malformed}"))
    assert found(folder) == [("invalid-access", "SKILL.md", 5)]


def test_readers_neither_apply_nor_import_the_authors_rules(tmp_path):
    folder = make_skill(tmp_path, body="[a](gone.md)\n" * 501)
    assert {rule for rule, *_ in found(folder)} == {"broken-link", "long-body"}
    assert validate(read_folder(folder)).findings == ()
    program = (
        "import pathlib, sys; from skillkit.bundle import read_folder, validate;"
        "validate(read_folder(pathlib.Path(sys.argv[1]))); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program, folder], text=True).split()
    assert "skillkit.bundle.validation.rules" in modules
    assert {"markdown_it", "skillkit.bundle.validation.authoring"}.isdisjoint(modules)


def test_a_script_with_windows_line_ends_is_reported(tmp_path):
    folder = make_skill(tmp_path, files={"a.sh": b"#!/bin/sh\r\n", "b.sh": b"#!/bin/sh\n#\r\n"})
    for script in folder.glob("*.sh"):
        script.chmod(0o755)
    assert found(folder) == [("script-line-ends", "a.sh", 1)]
