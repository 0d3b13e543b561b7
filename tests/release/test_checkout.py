import os

from skillkit.release.checkout import Checkouts
from tests.sources.repository import Repository
from tests.support.skills import make_skill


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

    tree = Checkouts().holding(repository.skill)

    assert sorted(tree.changes_under("")) == ["edited/SKILL.md", "grown/más", "new", "shrunk/a.txt"]
    assert not tree.changes_under("skills/greeter")
    assert tree.is_committed("skills/greeter/SKILL.md")
    for path in ("edited/SKILL.md", "new/greeter/SKILL.md", "skills/greeter/out/deep/x"):
        assert not tree.is_committed(path), path
    assert tree.ignored_part("skills/greeter/out/deep/x") == "skills/greeter/out"
    assert tree.ignored_part("new/greeter/run.log") == "new/greeter/run.log"
    assert tree.ignored_part("new/greeter/SKILL.md") is None
    assert tree.repository == repository.url


def test_runs_no_filter_that_the_checkout_names(tmp_path):
    repository = Repository(tmp_path / "repository")
    (repository.folder / ".git/info").mkdir(exist_ok=True)
    (repository.folder / ".git/info/attributes").write_text("* filter=own\n")
    repository.git("config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    repository.git("config", "filter.own.required", "true")
    os.utime(repository.skill / "SKILL.md", (1, 1))  # So that git must read it again.

    assert Checkouts().holding(repository.skill).is_committed("skills/greeter/SKILL.md")
    assert not (tmp_path / "ran").exists()


def test_fetches_nothing_that_a_partial_clone_lacks(tmp_path):
    repository = Repository(tmp_path / "repository")
    repository.commit(body="Wave.")
    tree = repository.git("rev-parse", "HEAD~^{tree}")
    (repository.folder / ".git/objects" / tree[:2] / tree[2:]).unlink()
    repository.git("config", "remote.origin.url", repository.url)
    repository.git("config", "remote.origin.promisor", "true")
    repository.git("config", "remote.origin.uploadpack", f"touch {tmp_path}/ran; false")

    Checkouts().holding(repository.skill).subjects("skills/greeter", limit=5)

    assert not (tmp_path / "ran").exists()
