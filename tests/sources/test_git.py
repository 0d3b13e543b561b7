import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

from skillkit.bundle import read_folder
from skillkit.cli.author.diff.command import diff
from skillkit.errors import (
    BadReferenceError,
    IntegrityError,
    LimitError,
    NetworkError,
    NotFoundError,
)
from skillkit.sources import Fetcher, parse_ref
from skillkit.sources.cache import Cache
from tests.sources.repository import Repository
from tests.support.endpoint import Raw
from tests.support.skills import make_skill, skill_md, tree

pytestmark = pytest.mark.usefixtures("git_config")


def fetch(text, **options):
    return Fetcher(**options).fetch_one(parse_ref(text))


def fetch_all(text):
    [skills] = Fetcher().fetch([parse_ref(text)]).values()
    return skills


def restore(pin, **options):
    return Fetcher(**options).restore([pin])[0]


def at(pin, **location):
    return replace(pin, ref=pin.ref.from_location(pin.ref.location._replace(**location)))


@pytest.mark.parametrize("protocol", [0, 2])  # Version 0 gives no commit by its ID.
def test_a_moved_tag_does_not_change_a_pinned_skill(repo, git_config, protocol):
    git_config.write_text(f"[protocol]\nversion = {protocol}\n")
    original = tree(repo.skill)
    pin = fetch(f"{repo.url}@v1#skills/greeter").pin
    assert pin.ref.location == (repo.url, "skills/greeter", repo.first)
    moved = repo.commit(body="Other.\n")
    assert fetch(f"{repo.url}@v1#skills/greeter").pin.ref.rev == moved
    shutil.rmtree(Cache().root)
    assert tree(restore(pin).folder) == original


def test_a_pin_that_cannot_be_met_fails(repo):
    pin = fetch(repo.url).pin
    shutil.rmtree(Cache().root)
    with pytest.raises(IntegrityError, match="is locked to"):
        restore(at(pin, version=repo.commit(body="Other.\n")))
    with pytest.raises(NotFoundError, match="has no commit"):
        restore(at(pin, version="1" * 40))
    for edit in ({"version": "v1"}, {"address": "ext::true"}, {"within": "../a"}):
        with pytest.raises(BadReferenceError):
            restore(at(pin, **edit))


def test_a_short_commit(repo):
    repo.commit(body="Other.\n")
    assert fetch(f"{repo.url}@{repo.first[:8]}").pin.ref.rev == repo.first


def test_a_sha256_repository(tmp_path):
    repo = Repository(tmp_path / "repo", "--object-format=sha256")
    assert fetch(repo.url).pin.ref.rev == repo.first


def test_settings_and_attributes_change_nothing(repo, git_config, tmp_path, monkeypatch):
    attributes = "* text eol=crlf filter=shout\nrun.sh export-ignore\n"
    repo.commit(files={".gitattributes": attributes, "é ü.md": "a\n"})
    hook = make_skill(tmp_path, files={"reference-transaction": "#!/bin/sh\nexit 1\n"})
    git_config.write_text(
        f'[core]\nautocrlf = true\nhooksPath = {hook}\n[filter "shout"]\nsmudge = tr a-z A-Z\n'
    )
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "absent"))
    assert tree(fetch(repo.url).folder) == tree(repo.skill)


def test_links_and_ignored_files_are_treated_as_in_a_folder(repo):
    files = {".env": "A=1", ".skillignore": "*.log\n", "a.log": "", "docs/a.md": "a"}
    make_skill(repo.skill.parent, files=files)
    (repo.folder.parent / "outside").write_text("private")
    good = {"copy": "docs", "docs/run": "../run.sh", "chain": "copy/a.md"}
    bad = {"out": "../../../outside", "loop": "loop", "docs/up": "..", "env": ".env", "gone": "x"}
    for name, target in (good | bad).items():
        (repo.skill / name).symlink_to(target)
    repo.commit()
    fetched = fetch(repo.url)
    assert fetched.pin.digest == read_folder(repo.skill).digest
    assert set(tree(fetched.folder)) == {
        *("SKILL.md", "run.sh", "chain", "docs/a.md", "docs/run", "copy/a.md", "copy/run")
    }
    assert all(f"{name} is a link" in str(fetched.warnings) for name in bad)


def test_submodules_and_lfs_pointers_are_reported(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    repo.commit(files={"model.bin": pointer})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.first},skills/greeter/lib")
    repo.git("commit", "-m", "Add a submodule")
    warnings = str(fetch(repo.url).warnings)
    assert "left out lib (a git submodule: .gitmodules has no URL" in warnings
    assert "model.bin is only a Git LFS pointer" in warnings


def test_every_skill_under_a_folder(repo):
    shutil.copytree(repo.skill, repo.folder / ".claude/skills/greeter")
    make_skill(repo.folder / "node_modules", "junk")
    repo.commit(name="other", files={"templates/inner/SKILL.md": skill_md("inner")})
    found = fetch_all(repo.url)
    assert [each.pin.ref.folder for each in found] == ["skills/greeter", "skills/other"]
    assert found[1].asked_as == f"{repo.url}#skills/other/SKILL.md"
    with pytest.raises(BadReferenceError, match="holds 2 skills"):
        fetch(repo.url)
    repo.commit(body="Other.\n")
    assert [each.pin.ref.folder for each in fetch_all(repo.url)] == [
        "skills/greeter",
        "skills/other",
    ]


def test_the_cache_serves_when_the_repository_is_gone(repo):
    fetched = fetch(repo.url)
    pin = fetched.pin
    shutil.rmtree(repo.folder)
    assert fetch(f"{repo.url}@{repo.first}").pin == pin
    assert restore(pin).folder == fetched.folder
    assert "offline" in fetch(repo.url, offline=True).warnings[0]
    with pytest.raises(NetworkError, match="cannot fetch"):
        fetch_all(repo.url)
    (fetched.folder / "run.sh").write_text("damaged")
    with pytest.raises(NetworkError, match="not in the cache"):
        restore(pin, offline=True)


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("@v9", "no branch, tag or commit v9"), ("#absent", "is not a folder")],
)
def test_what_is_missing_is_named(repo, suffix, message):
    with pytest.raises(NotFoundError, match=message):
        fetch_all(repo.url + suffix)


@pytest.mark.parametrize(
    "limit",
    [
        "bundle.files.limits.MAX_FILE_BYTES",
        "bundle.files.limits.MAX_SOURCE_ENTRIES",
        "sources.git.process.MAX_DOWNLOAD_BYTES",
    ],
)
def test_limits_apply(repo, monkeypatch, limit):
    monkeypatch.setattr(f"skillkit.{limit}", 2)
    with pytest.raises(LimitError):
        fetch_all(repo.url)


def test_a_server_that_wants_a_password_gets_no_prompt_and_no_token_shows(
    endpoint, git_config, monkeypatch
):
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)
    endpoint.routes["/v1/a/info/refs"] = Raw("", 401, {"WWW-Authenticate": "Basic"})
    with_token = endpoint.url.replace("//", "//hunter2@")
    git_config.write_text(f'[url "{with_token}"]\ninsteadOf = {endpoint.url}\n')
    with pytest.raises(NetworkError, match="prompts disabled") as caught:
        fetch_all(f"{endpoint.url}/a")
    assert "hunter2" not in str(caught.value)


def test_diff_compares_two_revisions(repo):
    repo.commit(body="Other.\n")
    done = CliRunner().invoke(diff, [f"{repo.url}@{repo.first}", f"{repo.url}@v1", "--json"])
    assert [file["path"] for file in json.loads(done.stdout)["files"]] == ["SKILL.md"]


@pytest.fixture
def team(tmp_path):
    """A second repository, whose skill `inner` has changed since the commit `recorded`."""
    team = Repository(tmp_path / "team")
    shutil.rmtree(team.skill)
    (make_skill(team.folder / "skills", "inner") / "out").symlink_to("../../../../skills")
    team.recorded = team.commit()
    team.commit(name="inner", body="Later.\n")
    return team


def test_a_submodule_is_read_at_its_recorded_commit(repo, team):
    repo.add_submodule("vendor/team", "../team", team.recorded)
    repo.add_submodule("vendor/lost", "../lost", team.recorded)
    fetcher, ref = Fetcher(), parse_ref(repo.url)
    _, inner = fetcher.fetch([ref])[ref]
    assert inner.pin.ref.location == (
        repo.url,
        "vendor/team/skills/inner",
        repo.git("rev-parse", "@"),
    )
    assert (inner.skill.body, list(tree(inner.folder))) == ("Say hello.\n", ["SKILL.md"])
    assert "did not search vendor/lost: cannot fetch" in str(fetcher.notices)
    shutil.rmtree(Cache().root)
    assert restore(inner.pin).skill.body == "Say hello.\n"
    with pytest.raises(NetworkError, match="is in a git submodule"):
        fetch(f"{repo.url}#vendor/lost/skills/inner")


def test_a_clone_names_the_submodule_that_it_lacks(repo, team):
    repo.add_submodule("vendor/team", team.url, team.recorded)
    fetcher = Fetcher()
    fetcher.fetch_one(parse_ref(str(repo.folder)))
    assert "vendor/team: it is a git submodule whose files are not here" in str(fetcher.notices)


def test_a_remote_repository_cannot_read_a_local_one(repo, team, git_config):
    repo.add_submodule("vendor/team", team.url, team.recorded)
    git_config.write_text(f'[url "{repo.url}"]\ninsteadOf = https://h.test/hub\n')
    fetcher = Fetcher()
    assert fetcher.fetch_one(parse_ref("https://h.test/hub")).pin.name == "greeter"
    assert "cannot be on this machine" in str(fetcher.notices)


def test_a_pages_branch_may_have_a_slash(repo, git_config):
    git_config.write_text(f'[url "{repo.url}"]\ninsteadOf = https://h.test/a/b/c\n')
    repo.git("checkout", "-b", "fix/one")
    repo.commit(body="Branch.\n")
    page = parse_ref("https://h.test/a/b/c/-/tree/fix/one/skills?ref_type=heads")
    for fetcher in (Fetcher(), Fetcher(offline=True)):
        skill = fetcher.fetch_one(ref := fetcher.disambiguate(page))
        assert skill.skill.body == "Branch.\n"
        assert str(ref.narrowed_to(skill.pin)) == "https://h.test/a/b/c@fix/one#skills/greeter"
    assert page.covers(skill.pin)


def test_the_cache_tells_a_top_skill_from_its_whole_repository(repo):
    (repo.folder / "SKILL.md").write_text(skill_md("top"))
    repo.commit(name="bad", description="")
    fetch_all(repo.url)
    fetcher, ref = Fetcher(offline=True), parse_ref(repo.url)
    assert fetcher.fetch_one(ref.alone()).pin.name == "top"
    assert [each.pin.name for each in fetcher.fetch([ref])[ref]] == ["top", "greeter"]
    assert "skipped skills/bad" in str(fetcher.notices)


def test_history_and_pins_of_other_commits_need_no_more_downloads(repo):
    second = repo.commit(body="Other.\n")
    repo.commit(name="other")
    pin = fetch(f"{repo.url}#skills/other").pin
    shutil.rmtree(Cache().root)
    fetcher = Fetcher()
    history = fetcher.history(parse_ref(f"{repo.url}#skills/greeter"))
    fetcher.fetch_one(parse_ref(f"{repo.url}#skills/greeter"))
    shutil.rmtree(repo.folder)
    assert [each.rev for each in history] == [second, repo.first]
    assert fetcher.fetch_one(history[1]).skill.body == "Say hello.\n"
    assert fetcher.restore([at(pin, version="1" * 40)])[0].pin.name == "other"


def test_a_failed_download_is_not_tried_again(repo):
    fetcher, moved = Fetcher(), repo.folder.rename(repo.folder.with_name("moved"))
    with pytest.raises(NetworkError):
        fetcher.fetch_one(parse_ref(repo.url))
    moved.rename(repo.folder)
    with pytest.raises(NetworkError, match="git ls-remote"):
        fetcher.fetch_one(parse_ref(f"{repo.url}#skills"))


def test_a_folder_is_found_however_its_accents_are_stored(repo):
    repo.skill.rename(repo.folder / "cafe\u0301")
    repo.commit()
    assert fetch(f"{repo.url}#caf\u00e9").pin.name == "greeter"


def test_a_missing_folder_is_answered_with_the_nearest_skill(repo):
    def hint(folder):
        with pytest.raises(NotFoundError) as raised:
            fetch(f"{repo.url}@v1#{folder}")
        return raised.value.hint

    assert hint("greeter") == f"The nearest is {repo.url}@v1#skills/greeter"
    assert hint("skills/greter") == hint("greeter")
    assert "nearest" not in hint("invoice")
