from pathlib import Path

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import Changes, changes, check_workspace, snapshot


def write(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("text")


def test_the_default_is_the_current_folder(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    assert check_workspace(None) == check_workspace(Path()) == workspace.resolve()


@pytest.mark.parametrize("folder", ["/", ".", ".."])
def test_a_folder_that_holds_home_must_be_named(workspace, monkeypatch, folder):
    monkeypatch.setenv("HOME", str(workspace))
    monkeypatch.chdir(workspace / folder)
    with pytest.raises(SandboxError, match="whole home folder"):
        check_workspace(None)
    assert check_workspace(Path()) == Path.cwd()


def test_unusable_folders_are_refused(workspace, skillkit_home):
    write(workspace, "file")
    (workspace / "loop").symlink_to("loop")
    for path, cause in [
        (workspace / "absent", "No such file or directory\n  Make the folder first"),
        (workspace / "file", "Not a directory"),
        (workspace / "loop", "symbolic links"),
        (skillkit_home, "its own files"),
    ]:
        with pytest.raises(SandboxError, match=cause):
            check_workspace(path)


def test_changes(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLKIT_HOME", str(workspace / "own"))
    write(workspace, "same", "edited", "old/gone")
    before = snapshot(workspace)
    write(workspace, "new/made", ".git/HEAD", "a/node_modules/x", "env/pyvenv.cfg", "own/cache/x")
    (workspace / "edited").write_text("longer text")
    (workspace / "old/gone").unlink()
    (workspace / "link").symlink_to(tmp_path)
    assert changes(before, snapshot(workspace)) == Changes(
        added=("link", "new/made"), changed=("edited",), deleted=("old/gone",), complete=True
    )


def test_a_partial_snapshot_says_so_and_invents_nothing(workspace):
    write(workspace, *(f"big/{number}" for number in range(30)), "big/deep/file")
    before = snapshot(workspace, limit=10)
    write(workspace, "report", "out/chart")
    after = snapshot(workspace, limit=20)
    assert len(after.files) <= 20
    assert changes(before, snapshot(workspace)) == Changes(("out/chart", "report"), (), (), False)
    assert changes(snapshot(workspace), after) == Changes((), (), (), False)
