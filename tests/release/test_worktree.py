import pytest

from skillkit.release.worktree import WorkTrees, without_credentials
from tests.sources.repository import Repository
from tests.support.skills import make_skill


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@example.com/a/b.git", "https://example.com/a/b.git"),
        ("https://ci:p/a@ss@example.com/a/b", "https://example.com/a/b"),
        ("https://example.com/a/b?access_token=x", "https://example.com/a/b"),
        ("https://example.com/@team/b", "https://example.com/@team/b"),
        ("https://example.com:8443/@team/b", "https://example.com:8443/@team/b"),
        ("ssh://git:secret@example.com:22/a/b", "ssh://git@example.com:22/a/b"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
    ],
)
def test_a_remote_loses_its_credentials(url, shown):
    assert without_credentials(url) == shown


def test_tells_committed_files_from_edited_new_deleted_and_ignored_ones(tmp_path):
    repository = Repository(tmp_path)
    (tmp_path / ".gitignore").write_text("*.log\nout/\n")
    for name in ("edited", "shrunk", "grown"):
        make_skill(tmp_path, name, files={"a.txt": ""})
    repository.commit()
    make_skill(tmp_path, "edited", body="Wave.")
    (tmp_path / "shrunk/a.txt").unlink()
    make_skill(tmp_path, "grown", files={"más/b.txt": ""})
    make_skill(tmp_path / "new", files={"run.log": ""})
    make_skill(tmp_path / "skills", files={"out/deep/x": ""})

    tree = WorkTrees().holding(repository.skill)

    for path in ("", "edited", "shrunk", "grown", "new/greeter", "skills/greeter/out/deep/x"):
        assert not tree.is_committed(path), path
    assert tree.is_committed("skills/greeter")
    assert tree.ignored_part("skills/greeter/out/deep/x") == "skills/greeter/out"
    assert tree.ignored_part("new/greeter/run.log") == "new/greeter/run.log"
    assert tree.ignored_part("new/greeter/SKILL.md") is None
    assert tree.repository == repository.url
