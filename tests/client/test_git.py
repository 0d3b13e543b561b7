import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

from skillkit.bundle import read_folder
from skillkit.cli.author.diff.command import diff
from skillkit.client.cache import Cache
from skillkit.client.git.source import GitSource
from skillkit.errors import (
    BadReferenceError,
    IntegrityError,
    LimitError,
    NetworkError,
    NotFoundError,
)
from tests.support import needs
from tests.support.endpoint import Raw
from tests.support.skills import make_skill, skill_md, tree


class Repository:
    def __init__(self, folder, *options):
        self.folder, self.url = folder, f"file://{folder}"
        self.skill = make_skill(folder / "skills", files={"run.sh": "#!/bin/sh\n"})
        self.git("init", "-b", "main", *options)
        self.first = self.commit()

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = [needs.program("git"), "-C", self.folder, *identity, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, **skill):
        if skill:
            make_skill(self.folder / "skills", **skill)
        self.git("add", "--all", "--force")
        self.git("commit", "-m", "Change")
        self.git("tag", "--force", "-m", "Release", "v1")
        return self.git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return tmp_path / "gitconfig"


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


def source(**options):
    return GitSource(Cache(), **options)


@pytest.mark.parametrize("protocol", [0, 2])  # Version 0 gives no commit by its ID.
def test_a_moved_tag_does_not_change_a_pinned_skill(repo, git_config, protocol):
    git_config.write_text(f"[protocol]\nversion = {protocol}\n")
    original = tree(repo.skill)
    pin, _ = source().resolve_one(f"{repo.url}@v1#skills/greeter")
    assert (pin.source, pin.version, pin.within) == (repo.url, repo.first, "skills/greeter")
    moved = repo.commit(body="Other.\n")
    assert source().resolve_one(f"{repo.url}@v1#skills/greeter")[0].version == moved
    shutil.rmtree(Cache().root)
    assert tree(source().fetch_pinned(pin).folder) == original


def test_a_pin_that_cannot_be_met_fails(repo):
    pin, _ = source().resolve_one(repo.url)
    shutil.rmtree(Cache().root)
    with pytest.raises(IntegrityError, match="pinned digest"):
        source().fetch_pinned(replace(pin, version=repo.commit(body="Other.\n")))
    with pytest.raises(NotFoundError, match="has no commit"):
        source().fetch_pinned(replace(pin, version="1" * 40))
    for edit in ({"version": "v1"}, {"source": "ext::true"}, {"within": "../a"}, {"digest": "/"}):
        with pytest.raises(BadReferenceError):
            source().fetch_pinned(replace(pin, **edit))


def test_a_short_commit(repo):
    repo.commit(body="Other.\n")
    assert source().resolve_one(f"{repo.url}@{repo.first[:8]}")[0].version == repo.first


def test_a_sha256_repository(tmp_path):
    repo = Repository(tmp_path / "repo", "--object-format=sha256")
    assert source().resolve_one(repo.url)[0].version == repo.first


def test_settings_and_attributes_change_nothing(repo, git_config, tmp_path, monkeypatch):
    attributes = "* text eol=crlf filter=shout\nrun.sh export-ignore\n"
    repo.commit(files={".gitattributes": attributes, "é ü.md": "a\n"})
    hook = make_skill(tmp_path, files={"reference-transaction": "#!/bin/sh\nexit 1\n"})
    git_config.write_text(
        f'[core]\nautocrlf = true\nhooksPath = {hook}\n[filter "shout"]\nsmudge = tr a-z A-Z\n'
    )
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "absent"))
    assert tree(source().resolve_one(repo.url)[1].folder) == tree(repo.skill)


def test_links_and_ignored_files_are_treated_as_in_a_folder(repo):
    files = {".env": "A=1", ".skillignore": "*.log\n", "a.log": "", "docs/a.md": "a"}
    make_skill(repo.skill.parent, files=files)
    (repo.folder / "outside").write_text("private")
    good = {"copy": "docs", "docs/run": "../run.sh", "chain": "copy/a.md"}
    bad = {"out": "../../outside", "loop": "loop", "docs/up": "..", "env": ".env", "gone": "x"}
    for name, target in (good | bad).items():
        (repo.skill / name).symlink_to(target)
    repo.commit()
    _, fetched = source().resolve_one(repo.url)
    assert fetched.digest == read_folder(repo.skill).digest
    assert set(tree(fetched.folder)) == {
        *("SKILL.md", "run.sh", "chain", "docs/a.md", "docs/run", "copy/a.md", "copy/run")
    }
    assert all(f"{name} is a link" in str(fetched.warnings) for name in bad)


def test_submodules_and_lfs_pointers_are_reported(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    repo.commit(files={"model.bin": pointer})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.first},skills/greeter/lib")
    repo.git("commit", "-m", "Add a submodule")
    warnings = str(source().resolve_one(repo.url)[1].warnings)
    assert "left out lib (a git submodule)" in warnings
    assert "model.bin is only a Git LFS pointer" in warnings


def test_every_skill_under_a_folder(repo):
    shutil.copytree(repo.skill, repo.folder / ".claude/skills/greeter")
    make_skill(repo.folder / "node_modules", "junk")
    repo.commit(name="other", files={"inner/SKILL.md": skill_md("inner")})
    found = source().resolve(repo.url)
    assert [pin.within for pin, _ in found] == ["skills/greeter", "skills/other"]
    assert found[1][1].ref == f"{repo.url}#skills/other"
    with pytest.raises(BadReferenceError, match="holds 2 skills"):
        source().resolve_one(repo.url)
    repo.commit(body="Other.\n")
    with pytest.raises(BadReferenceError, match="both named greeter"):
        source().resolve(repo.url)


def test_the_cache_serves_when_the_repository_is_gone(repo):
    pin, fetched = source().resolve_one(repo.url)
    shutil.rmtree(repo.folder)
    assert source().resolve_one(f"{repo.url}@{repo.first}")[0] == pin
    assert source().fetch_pinned(pin).digest == pin.digest
    assert "offline" in source(offline=True).resolve_one(repo.url)[1].warnings[0]
    with pytest.raises(NetworkError, match="cannot fetch"):
        source().resolve(repo.url)
    (fetched.folder / "run.sh").write_text("damaged")
    with pytest.raises(NetworkError, match="not in the cache"):
        source(offline=True).fetch_pinned(pin)


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("@v9", "no branch, tag or commit v9"), ("#absent", "is not a folder")],
)
def test_what_is_missing_is_named(repo, suffix, message):
    with pytest.raises(NotFoundError, match=message):
        source().resolve(repo.url + suffix)


@pytest.mark.parametrize(
    "limit",
    [
        "bundle.limits.MAX_FILE_BYTES",
        "bundle.limits.MAX_ENTRIES",
        "client.git.process.MAX_DOWNLOAD_BYTES",
    ],
)
def test_limits_apply(repo, monkeypatch, limit):
    monkeypatch.setattr(f"skillkit.{limit}", 2)
    with pytest.raises(LimitError):
        source().resolve(repo.url)


def test_a_server_that_wants_a_password_gets_no_prompt_and_no_token_shows(
    endpoint, git_config, monkeypatch
):
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)
    endpoint.routes["/v1/a/info/refs"] = Raw("", 401, {"WWW-Authenticate": "Basic"})
    with_token = endpoint.url.replace("//", "//hunter2@")
    git_config.write_text(f'[url "{with_token}"]\ninsteadOf = {endpoint.url}\n')
    with pytest.raises(NetworkError, match="prompts disabled") as caught:
        source().resolve(f"{endpoint.url}/a")
    assert "hunter2" not in str(caught.value)


def test_diff_compares_two_revisions(repo):
    repo.commit(body="Other.\n")
    done = CliRunner().invoke(diff, [f"{repo.url}@{repo.first}", f"{repo.url}@v1", "--json"])
    assert [file["path"] for file in json.loads(done.stdout)["files"]] == ["SKILL.md"]
