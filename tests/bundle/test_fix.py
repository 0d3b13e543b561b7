import pytest

from skillkit.bundle import RULES, read_folder, validate, validate_path
from skillkit.bundle.fix.folder import fix_skill
from skillkit.bundle.fix.memory import fix_bundle
from tests.support.skills import make_skill, skill_md, tree

NAME = "name: greeter\n"
ABOUT = "description: Greets.\n"
BOTH = NAME + ABOUT


def page(header, newline="\n"):
    return f"---\n{header}# The end.\n---\nBody: #1\n".replace("\n", newline).encode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (NAME + "description: É when: a  \n", NAME + 'description: "É when: a"  \n'),
        (NAME + "description: One\n  when: a\n", NAME + 'description: "One\n  when: a"\n'),
        (NAME + "description:\n  If: a: b\n  c\n", NAME + 'description:\n  "If: a: b\n  c"\n'),
        (NAME + "description:\n  Use when: a\n", NAME + 'description:\n  "Use when: a"\n'),
        (NAME + 'description: "a" or "b"\n', NAME + 'description: \'"a" or "b"\'\n'),
        (NAME + "description: 'it's so'\n", NAME + 'description: "it\'s so"\n'),
        (NAME + "description: [Beta]\n", NAME + 'description: "[Beta]"\n'),
        (NAME + "description: É #1 and #2\n", NAME + 'description: "É #1 and #2"\n'),
        (NAME + "description: Adds # signs\n", NAME + 'description: "Adds # signs"\n'),
        (NAME + "description: #1 tool\n", NAME + 'description: "#1 tool"\n'),
        (BOTH + "argument-hint: [a] [b] # why\n", BOTH + 'argument-hint: "[a] [b]" # why\n'),
        (BOTH + "metadata:\n  note: a: b\n", BOTH + 'metadata:\n  note: "a: b"\n'),
        ("name: 'My_Skill' # why\n" + ABOUT, "name: 'my-skill' # why\n" + ABOUT),
        ("name: NO\n" + ABOUT, "name: 'no'\n" + ABOUT),
        ("name:\n" + ABOUT, BOTH),
        ("name: greeter\xa0\n" + ABOUT, BOTH),
        (ABOUT, BOTH),
        (NAME + "description:Greets.\n", BOTH),
        ("name:greeter\ndescription:Greets.\n", BOTH),
        ("name:\xa0greeter\n" + ABOUT, BOTH),
        ("name:greeter\ndescription: If: a\n", NAME + 'description: "If: a"\n'),
        (BOTH + "metadata:\n\ta: b\n\tc:\xa0d\n", BOTH + "metadata:\n  a: b\n  c: d\n"),
        ("Name: Greeter\nDescription: Greets.\n", BOTH),
        (BOTH + "License: MIT\n", BOTH + "license: MIT\n"),
        (BOTH + "metadata:\n  version: “1.2.0”\n", BOTH + 'metadata:\n  version: "1.2.0"\n'),
        (BOTH + "metadata:\n  tags:\n  - a\n  - b\n", BOTH + 'metadata:\n  tags: "a, b"\n'),
        ("name: Отчёт PDF\n" + ABOUT, "name: отчёт-pdf\n" + ABOUT),
        (BOTH + 'name: "greeter"\n', BOTH),
        (BOTH + "name: greeter # again\n", BOTH + "# again\n"),
        (BOTH + "metadata:\n  a: b\n" * 2, BOTH + "metadata:\n  a: b\n"),
    ],
)
def test_the_smallest_edit_is_made_once(tmp_path, before, after, newline):
    folder = make_skill(tmp_path, files={"SKILL.md": page(before, newline)})
    (folder / "SKILL.md").chmod(0o640)
    assert fix_skill(folder)
    assert (folder / "SKILL.md").read_bytes() == page(after, newline)
    assert (folder / "SKILL.md").stat().st_mode & 0o777 == 0o640
    assert not validate_path(folder).errors
    assert not fix_skill(folder)


@pytest.mark.parametrize(
    "header",
    [
        "name: greeter #ours\n" + ABOUT + "version: 1.0.0 #bump\n",
        NAME + "description: Greets. # Too short?\n",
        NAME + "description:\n  - a # why\n  - b\n",
        BOTH + "metadata:\n  vendor:\n    tags: [a]\n",
        NAME + "description:\n  en: Greets.\n  fr: Salue.\n",
        BOTH + "Allowed-Tools: Bash\n",
        BOTH + "metadata:\n  skillkit-requires: a/b a/c #not a/d\n",
        BOTH + "description: Waves.\n",
        BOTH + "metadata: {a: b\n",
        "name: greeter\n  description: Greets.\n",
        "nmae: other\n" + ABOUT,
        "name: &title My Skill\ndescription: *title\n",
        "\tname: greeter\n",
    ],
)
def test_what_could_mean_two_things_is_left(tmp_path, header):
    folder = make_skill(tmp_path, files={"SKILL.md": page(header)})
    assert not fix_skill(folder)
    assert (folder / "SKILL.md").read_bytes() == page(header)


def test_one_run_mends_everything_and_names_the_lines_as_they_were(tmp_path):
    folder = make_skill(tmp_path, files={"scripts/run.sh": "#!/bin/sh\n"})
    (folder / "SKILL.md").unlink()
    (folder / "skill.md").write_bytes("\ufeff\n\n".encode() + page("description: Use: it\n"))
    (folder / "scripts/run.sh").chmod(0o640)
    before = tree(folder)
    assert not fix_skill(folder, skip=[name for name, rule in RULES.items() if rule.fixable])
    assert tree(folder) == before
    assert [(fix.rule, fix.line) for fix in fix_skill(folder)] == [
        ("byte-order-mark", 1),
        ("late-frontmatter", 1),
        ("missing-name", 3),
        ("unquoted-colon", 4),
        ("not-executable", None),
        ("skill-file-case", None),
    ]
    assert (folder / "SKILL.md").read_bytes() == page(NAME + 'description: "Use: it"\n')
    assert (folder / "scripts/run.sh").stat().st_mode & 0o777 == 0o750


def test_nothing_is_written_through_a_link_that_leaves_the_skill(tmp_path):
    outside = make_skill(tmp_path, "outside", files={"SKILL.md": skill_md("Bad"), "run.sh": "#!/x"})
    (outside / "run.sh").chmod(0o644)
    before = tree(outside)
    folder = make_skill(tmp_path)
    (folder / "scripts").symlink_to(outside)
    assert not fix_skill(folder)
    (folder / "SKILL.md").unlink()
    (folder / "SKILL.md").symlink_to(outside / "SKILL.md")
    assert not fix_skill(folder)
    assert tree(outside) == before


def test_a_bundle_is_mended_in_memory_as_its_folder_would_be(tmp_path):
    folder = make_skill(tmp_path, files={"a.txt": "a"})
    (folder / "SKILL.md").unlink()
    (folder / "skill.md").write_bytes(page("name: Greeter\ndescription: Use: it\n"))
    before = tree(folder)
    mended, fixes = fix_bundle(read_folder(folder))
    assert tree(folder) == before
    assert validate(mended).findings == ()
    assert fix_bundle(mended) == (mended, [])
    assert fixes == fix_skill(folder)
    assert mended.digest == read_folder(folder).digest
