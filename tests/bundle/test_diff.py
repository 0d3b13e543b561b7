import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.diff.compare import (
    MAX_FILE_TEXT_BYTES,
    MAX_LINES,
    AccessChange,
    FieldChange,
    compare,
)
from skillkit.bundle.diff.hunks import NO_FINAL_NEWLINE, Allowance, find_hunks
from skillkit.bundle.diff.suggestion import suggest_bump
from tests.support.skills import skill_md


def bundle(files=None, *, executable=(), **fields):
    contents = {"SKILL.md": skill_md(**fields), **(files or {})}
    return Bundle(
        tuple(
            BundleFile.from_bytes(
                path,
                data.encode() if isinstance(data, str) else data,
                executable=path in executable,
            )
            for path, data in sorted(contents.items())
        )
    )


def asking(key, value):
    metadata = f"metadata:\n  skillkit-{key}: {value}\n"
    return bundle({"SKILL.md": skill_md().replace("---\nSay", f"{metadata}---\nSay")})


def change(old, new):
    (file,) = compare(bundle({"a": old}), bundle({"a": new})).files
    return file


def patched(old, hunks):
    lines, result, position = old.splitlines(keepends=True), [], 0
    for hunk in hunks:
        start = hunk.old_start - bool(hunk.old_count)
        result += lines[position:start]
        position = start + hunk.old_count
        for line, following in zip(hunk.lines, [*hunk.lines[1:], ""], strict=True):
            if line[0] in " +":
                result.append(line[1:] + ("" if following == NO_FINAL_NEWLINE else "\n"))
    return "".join(result + lines[position:])


@given(st.text("ab\n\n", max_size=80), st.text("ab\n\n", max_size=80), st.integers(0, 400))
def test_hunks_turn_the_old_text_into_the_new_however_few_steps_are_allowed(old, new, steps):
    assert patched(old, find_hunks(old, new, Allowance(steps))) == new


def test_text_crafted_against_difflib_stops_at_the_allowance():
    old = "".join(f"{n}\n" for n in range(20_000))
    new = "".join(f"{n}\nx{n}\n" for n in range(20_000))
    hunks = find_hunks(old, new, Allowance(100_000))
    assert patched(old, hunks) == new
    assert any(line.startswith("-") for hunk in hunks for line in hunk.lines)


def test_an_edit_is_one_hunk_with_context():
    (hunk,) = change("1\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive").hunks
    assert hunk.heading == "@@ -2,4 +2,4 @@"
    assert hunk.lines == (" 2", " 3", " 4", "-5", "+five", NO_FINAL_NEWLINE)


@pytest.mark.parametrize(
    ("new", "content", "line_ends", "added"),
    [
        ("a\r\nb\r\n", "line-ends", ("LF", "CRLF"), 0),
        ("a\rb\n", "line-ends", ("LF", "LF and CR"), 0),
        ("a\r\nc\r\n", "text", ("LF", "CRLF"), 1),
        (b"a\0", "binary", None, 0),
        (b"\xff", "binary", None, 0),
        pytest.param("a" * (MAX_FILE_TEXT_BYTES + 1), "too-large", None, 0, id="bytes"),
        pytest.param("\n" * MAX_LINES, "too-large", None, 0, id="lines"),
    ],
)
def test_kinds_of_content(new, content, line_ends, added):
    file = change("a\nb\n", new)
    assert (file.content, file.line_ends, file.lines_added) == (content, line_ends, added)


def test_bulky_files_cannot_hide_the_instructions():
    diff = compare(bundle(), bundle({"A": "\n" * MAX_LINES}, body="Wave.\n"))
    assert [(file.path, file.content) for file in diff.files] == [
        ("SKILL.md", "text"),
        ("A", "too-large"),
    ]


def test_metadata_and_access():
    diff = compare(asking("network", "a.example b.example"), asking("network", "B.example c.test"))
    assert diff.metadata == (
        FieldChange(("metadata", "skillkit-network"), "a.example b.example", "B.example c.test"),
    )
    assert diff.access == (
        AccessChange("network", "c.test", "added"),
        AccessChange("network", "a.example", "removed"),
    )


@given(st.binary(max_size=60))
def test_any_bytes_as_a_skill_file_can_be_compared(data):
    assert not compare(bundle(), bundle({"SKILL.md": data})).identical


def test_unreadable_frontmatter_is_named():
    assert compare(bundle(), bundle({"SKILL.md": b"\xff"})).unreadable == ("new",)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        (bundle(), bundle(), None),
        (bundle(), bundle(version="1.0.0"), None),
        (bundle(version="1.0.0"), bundle(version="1.0.1", body="Wave."), "patch"),
        (bundle(), bundle({"SKILL.md": skill_md().replace("\n", "\r\n")}), "patch"),
        (bundle(), bundle({"evals/case.json": "{}"}), "patch"),
        (asking("network", "a.example"), bundle(), "patch"),
        (bundle(), bundle(description="Waves."), "minor"),
        (bundle(), bundle({"scripts/a.py": ""}), "minor"),
        (bundle(), asking("requires", "team/other@^1"), "minor"),
        (bundle(), asking("network", "a.example"), "major"),
        (bundle(), asking("secrets", "TOKEN@a.example"), "major"),
        (bundle(), bundle(name="other"), "major"),
        (bundle({"scripts/a.py": ""}), bundle(), "major"),
        (bundle({"run": ""}, executable=["run"]), bundle({"run": ""}), "major"),
    ],
)
def test_suggested_bump(old, new, part):
    suggestion = suggest_bump(compare(old, new))
    assert (suggestion and suggestion.part) == part
