import subprocess

from tests.support import needs
from tests.support.skills import make_skill


def test_checks_only_the_skills_that_the_files_belong_to(tmp_path, skillkit):
    needs.program("git")
    make_skill(tmp_path, files={"scripts/deep/a.py": ""})
    make_skill(tmp_path, "sly", files={"notes.txt": "".join(chr(0xE0061 + n) for n in range(9))})

    done = skillkit("pre-commit", "README.md", "greeter/scripts/deep/a.py", "greeter/SKILL.md")

    assert "Checked 1 skill" in done.stdout
    assert skillkit("pre-commit", "README.md").stdout == ""
    assert "sly/notes.txt" in skillkit("pre-commit", "sly/SKILL.md", code=1).stdout


def test_a_staged_deletion_counts_as_a_change(tmp_path, skillkit):
    make_skill(tmp_path, description="Use when: asked", files={"notes.txt": "x"})
    git = [needs.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init -q", "add .", "commit -qm first", "rm -q greeter/notes.txt"):
        subprocess.run([*git, *command.split()], cwd=tmp_path, check=True)

    assert "unquoted-colon" in skillkit("pre-commit", code=1).stdout


def test_checks_the_given_files_without_git(tmp_path, skillkit, monkeypatch):
    make_skill(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "Checked 1 skill" in skillkit("pre-commit", "greeter/SKILL.md").stdout
