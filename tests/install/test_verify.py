import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.files.unpacked import Contents
from skillkit.cli.project.verify import verify
from skillkit.install.copies import compare
from skillkit.sources.cache import Cache
from tests.support.skills import make_skill

COPY = ".claude/skills/greeter"


@pytest.fixture
def project(tmp_path, skillkit, monkeypatch):
    make_skill(tmp_path, files={"run.sh": "#!/bin/sh\n", "a.md": "a\n", "b.md": "b", "c.md": "c"})
    (tmp_path / "skills.toml").write_text('targets = ["agents", "claude"]\n')
    skillkit("add", "./greeter")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*args, code):
    result = CliRunner().invoke(verify, args, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_each_changed_file_is_named(project):
    assert "Verified 1 skill" in run(code=0).stdout
    copy = project / COPY
    (copy / "a.md").write_text("A\n")
    (copy / "b.md").unlink()
    (copy / "run.sh").chmod(0o644)
    (copy / ".env").touch()
    (copy / "c.md").unlink()
    (copy / "c.md").symlink_to("a.md")
    shutil.rmtree(project / ".agents/skills/greeter")
    shutil.rmtree(Cache().root)  # The original is fetched again.
    missing, changed = json.loads(run("--json", code=1).stdout)["copies"]
    assert missing["status"] == "missing"
    assert {file["path"]: file["kind"] for file in changed["files"]} == {
        ".env": "added",
        "a.md": "modified",
        "b.md": "missing",
        "c.md": "not-a-file",
        "run.sh": "mode",
    }
    assert f"{COPY}/a.md was modified" in run(code=1).stdout

    shutil.rmtree(Cache().root)
    shutil.rmtree(project / "greeter")
    result = run(code=1)
    assert f"{COPY} differs from the lock" in result.stdout
    assert "cannot say which files" in result.stderr


def test_added_files_and_a_texts_line_ends_fail_only_a_strict_check(project):
    (project / COPY / "node_modules/left-pad").mkdir(parents=True)
    (project / COPY / "node_modules/left-pad/index.js").touch()
    (project / COPY / "a.md").write_bytes(b"a\r\n")
    shutil.rmtree(Cache().root)
    shutil.rmtree(project / "greeter")
    notes = run("--offline", code=0).stderr
    assert f"Not part of any skill: {COPY}/node_modules\n" in notes
    assert f"Other line ends: {COPY}/a.md" in notes
    assert f"{COPY}/node_modules was added" in run("--strict", code=1).stdout


def test_a_file_that_the_locked_version_dropped_is_no_addition(project, skillkit):
    shutil.copytree(project / ".claude", project / "stale")
    (project / "greeter/b.md").unlink()
    skillkit("update")
    shutil.rmtree(project / ".claude")
    (project / "stale").rename(project / ".claude")
    assert f"{COPY}/b.md was added" in run(code=1).stdout


def test_gits_conversion_of_a_script_is_explained_and_the_remedy_works(project, skillkit):
    def check_out_again():
        git = ["git", "-c", "core.autocrlf=true", "-c", "core.safecrlf=false"]
        subprocess.run([*git, "init", "-q"], check=True)
        subprocess.run([*git, "add", "-f", COPY], check=True)
        shutil.rmtree(project / COPY)
        subprocess.run([*git, "checkout-index", "-a"], check=True)

    check_out_again()
    result = run(code=1)
    assert f"{COPY}/a.md differs only in its line ends" in result.stdout
    assert "`.claude/skills/** -text`" in result.stderr
    assert "1 updated" in skillkit("install").stdout

    (project / ".gitattributes").write_text(".claude/skills/** -text\n")
    skillkit("install", "--force")
    check_out_again()
    run(code=0)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (b"a\r\n", b"a\n", "line-ends"),
        (b"a\nb\r\n", b"a\r\nb\r\n", "line-ends"),
        (b"a\n", b"b\r\n", "modified"),
        (b"a", b"a\r", "modified"),
        (b"\0\n", b"\0\r\n", "modified"),
    ],
    ids=["to-lf", "mixed", "edited-too", "lone-cr", "binary"],
)
def test_only_what_git_does_counts_as_line_ends(old, new, kind):
    original, found = (Bundle((BundleFile.from_bytes("f", data),)) for data in (old, new))
    assert [change.kind for change in compare(original, Contents(found, ())).changes] == [kind]
