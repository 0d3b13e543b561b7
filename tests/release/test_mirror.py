"""`skillkit mirror`, from a real repository into a real registry."""

import shlex
import shutil

import pytest

from skillkit import wire
from skillkit.bundle import read_folder
from skillkit.client import lifecycle
from skillkit.client.registry import connect
from skillkit.errors import NetworkError
from skillkit.mirror.upstream import Upstream
from skillkit.sources import Fetcher
from tests.sources.repository import Repository
from tests.support.leaks import github_token
from tests.support.skills import make_skill, skill_md
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("registry")


@pytest.fixture
def mirror(run, repository):
    """Commit, sync, and return the status of each skill that is not unchanged."""

    def sync(*flags, source=repository.url, code=0):
        repository.git("add", "--all")
        repository.git("commit", "--allow-empty", "-m", "Change")
        (report,) = run.json("mirror", source, "--namespace", "up", *flags, code=code)["mirrors"]
        entries = (each for each in report["skills"] if each["status"] != "unchanged")
        return {each["name"] or each["folder"]: each["status"] for each in entries}

    return sync


def defaults():
    with connect() as client:
        return {each.name: each for each in client.defaults("up")}


def marks():
    return {name: v.deprecation.successor for name, v in defaults().items() if v.deprecation}


def steps(topic, count=6):
    return "".join(f"Step {number} of {topic}.\n" for number in range(count))


def test_a_version_records_its_origin_and_a_dry_run_changes_nothing(mirror, repository):
    (repository.folder / "LICENSE").write_text("SPDX-License-Identifier: Apache-2.0")
    source = f"{repository.url}#skills"

    assert mirror("--dry-run", source=source) == {"greeter": "added"}
    assert defaults() == {}
    assert mirror(source=source) == {"greeter": "added"}

    assert defaults()["greeter"].origin.model_dump() == {
        "repository": repository.url,
        "commit": repository.git("rev-parse", "HEAD"),
        "folder": "skills/greeter",
        "license": "Apache-2.0",
    }
    assert mirror(source=source) == {}


@pytest.mark.slow
def test_an_eval_gate_holds_back_what_changed_and_a_dry_run_says_so(run, mirror, repository):
    mirror()
    run("namespace", "set", "up", "--eval-no-regression")
    assert mirror("--dry-run") == mirror() == {}
    make_skill(repository.folder / "skills", version="2.0.0-rc.1")
    assert mirror("--dry-run", code=1) == mirror(code=1) == {"greeter": "failed"}
    assert defaults()["greeter"].version == "1"


@pytest.mark.slow
def test_the_default_follows_edits_and_reverts_under_one_label(mirror, repository):
    for body in ("One.", "Two.", "One.", "Two."):
        make_skill(repository.folder / "skills", version="1.0.0", body=body)
        mirror()
        assert defaults()["greeter"].digest == read_folder(repository.skill).digest


@pytest.mark.slow
def test_a_revert_names_the_version_that_ranges_still_choose(run, mirror, repository):
    for version in ("1.0.0", "1.1.0"):
        repository.commit(version=version)
        mirror()
    repository.commit(version="1.0.0")

    assert "skillkit yank up/greeter@2" in run("mirror", "--all", "--namespace", "up").stderr


@pytest.mark.slow
def test_a_revert_names_the_version_that_still_waits_for_review(run, mirror, repository):
    mirror()
    run("namespace", "set", "up", "--require-review")
    repository.commit(body="Bad.")
    mirror()
    repository.git("revert", "--no-edit", "HEAD~")

    reverted = run("mirror", "--all", "--namespace", "up")

    assert "skillkit review reject up/greeter@2" in reverted.stderr


@pytest.mark.slow
def test_a_newcomer_does_not_take_the_name_of_a_mirrored_skill(mirror, repository):
    make_skill(repository.folder / "plugins/web/skills", "deploy", body="To the web.")
    mirror()
    make_skill(repository.folder / "plugins/cloud/skills", "deploy", body="To the cloud.")

    assert mirror() == {"deploy": "skipped"}
    assert defaults()["deploy"].origin.folder == "plugins/web/skills/deploy"
    mirror("--exclude", "plugins/web")
    assert defaults()["deploy"].origin.folder == "plugins/cloud/skills/deploy"


@pytest.mark.slow
def test_renames_removals_and_returns(mirror, repository):
    skills = repository.folder / "skills"
    for name in ("in-place", "moving", "leaving"):
        make_skill(skills, name, body=steps(name))
    mirror()

    (skills / "in-place/SKILL.md").write_text(skill_md("rewritten"))
    shutil.rmtree(skills / "moving")
    shutil.rmtree(skills / "leaving")
    make_skill(repository.folder / "elsewhere", "moved", body=steps("moving", 5) + "And more.")
    make_skill(skills, "unrelated", body=steps("unrelated"))
    statuses = mirror()

    assert [statuses[name] for name in ("in-place", "moving", "leaving")] == [
        "renamed",
        "renamed",
        "removed",
    ]
    assert marks() == {"in-place": "up/rewritten", "moving": "up/moved", "leaving": None}
    assert mirror() == {}

    make_skill(skills, "leaving", body=steps("leaving"))
    make_skill(skills, "in-place", body=steps("in-place"))
    assert mirror() == {"leaving": "returned", "in-place": "returned", "rewritten": "renamed"}
    assert marks() == {"rewritten": "up/in-place", "moving": "up/moved"}


@pytest.mark.slow
def test_only_a_real_removal_is_marked(mirror, repository, tmp_path):
    skills = repository.folder / "skills"
    for name in ("broken", "leaky", "unwanted", "wandering"):
        make_skill(skills, name)
    make_skill(repository.skill, "nested")
    make_skill(skills / "other/place", "broken", body="Another skill of the same name.")
    mirror()
    before = defaults()

    for folder in (skills / "broken", skills / "wandering", repository.skill / "nested"):
        (folder / "SKILL.md").write_text("---\n")
    (skills / "wandering").rename(repository.folder / "wandering")
    (skills / "leaky/SKILL.md").write_text(skill_md("renamed-leaky", body=github_token()))
    statuses = mirror("--exclude", "unwanted", "--strict", code=3)
    assert {"removed", "renamed", "added"}.isdisjoint(statuses.values())
    assert defaults()["broken"] == before["broken"]

    repository.git("rm", "-rq", ".")
    assert mirror(code=1) == {}
    assert mirror(source=f"{repository.url}@no-such-branch", code=1) == {}
    assert marks() == {}


@pytest.mark.slow
def test_the_next_run_finishes_an_interrupted_rename(mirror, repository, monkeypatch):
    def lose_connection(*_):
        raise NetworkError("the connection broke")

    mirror()
    (repository.skill / "SKILL.md").write_text(skill_md("welcomer"))
    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "deprecate", lose_connection)
        assert mirror(code=1) == {"welcomer": "added"}

    assert mirror() == {"greeter": "renamed"}
    assert marks() == {"greeter": "up/welcomer"}


@pytest.mark.slow
def test_a_submodule_has_its_own_licence_and_may_be_out_of_reach(mirror, repository, tmp_path):
    vendor = Repository(tmp_path / "vendor")
    vendor.commit(name="vendored")
    (repository.folder / "LICENSE").write_text("SPDX-License-Identifier: MIT")
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", vendor.url, "vendor")
    mirror()
    licences = {name: each.origin.license for name, each in defaults().items()}
    assert licences == {"greeter": "MIT", "vendored": None}

    shutil.rmtree(vendor.folder)

    assert mirror() == {"vendored": "skipped"}
    assert marks() == {}


def test_names_a_git_lfs_pointer(run, repository):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    repository.commit(files={"font.ttf": pointer})

    for command in ("mirror", "publish"):
        done = run(command, repository.url, "--namespace", command, "--dry-run")
        assert "only Git LFS pointers, not the content, of font.ttf" in done.stderr


def test_mends_what_the_loader_can_read(mirror, repository):
    make_skill(repository.folder, "colon", description="Use when: asked")
    make_skill(repository.folder, "twice", description="One.\ndescription: Two.")
    (repository.skill / "gone.md").symlink_to("nowhere")

    assert mirror() == {"colon": "added", "greeter": "added", "twice": "added"}
    assert defaults()["colon"].description == "Use when: asked"
    assert mirror() == {}


@pytest.mark.slow
def test_rules_are_kept_listed_and_taken_back(run, mirror, repository):
    make_skill(repository.folder, "leaky", files={"a key.txt": github_token()})
    assert mirror("--exclude", "greeter") == {"greeter": "excluded", "leaky": "skipped"}
    errors = run("mirror", "--all", "--namespace", "up").stderr
    advice = errors.partition("To mirror it anyway, add: ")[2]

    assert mirror(*shlex.split(advice), "--reason", "Revoked.")["leaky"] == "added"
    assert run("mirror", "--list").stdout.splitlines()[1:] == [
        "  --exclude greeter",
        "  --waive 'leaky:secret:a key.txt' (Revoked.)",
    ]
    make_skill(repository.folder, "leaky", body="Edited.")
    assert mirror() == {"greeter": "excluded", "leaky": "updated"}

    make_skill(repository.folder, "leaky", body="Edited again.")
    undo = ["--unexclude", "greeter", "--unwaive", "leaky:secret:a key.txt"]
    assert mirror(*undo) == {"greeter": "added", "leaky": "skipped"}
    again = run("mirror", repository.url, "--namespace", "up", *undo, code=1)
    assert "no exclusion 'greeter'" in again.stderr


def test_a_skill_from_elsewhere_stays_until_it_is_taken_over(run, mirror, repository, tmp_path):
    ours = make_skill(tmp_path / "ours")
    run("publish", ours, "--namespace", "up")

    assert mirror() == {"greeter": "skipped"}
    assert defaults()["greeter"].digest == read_folder(ours).digest
    assert mirror("--take-over", "*") == {"greeter": "updated"}
    assert defaults()["greeter"].digest == read_folder(repository.skill).digest


@pytest.mark.slow
def test_a_clone_and_a_commit_are_the_same_mirror(run, mirror, repository, tmp_path):
    repository.git("clone", ".", tmp_path / "clone")
    make_skill(tmp_path / "clone", "uncommitted")

    assert mirror(source="clone") == {"greeter": "added"}
    assert defaults()["greeter"].origin.repository == repository.url
    assert mirror(source=f"{repository.url}@{repository.first}") == {}
    assert mirror(source=f"file://{tmp_path}/clone@{repository.first}") == {}
    assert len(run.json("mirror", "--list")["mirrors"]) == 1
    run("mirror", "clone", "--namespace", "up", "--forget")
    assert run.json("mirror", "--list") == {"mirrors": []}


@pytest.mark.slow
def test_all_goes_on_after_a_failure_and_names_the_review(run, repository, registry, tmp_path):
    with Team(registry) as team:
        team.namespace("up", require_review=True)
        reviewer = {"SKILLKIT_TOKEN": team.user("reviewer", {"up": "publisher"})}
    lost = shutil.copytree(repository.folder, tmp_path / "lost")
    run("mirror", lost, "--namespace", "up", "--exclude", "*")
    run("mirror", repository.url, "--namespace", "up")
    shutil.rmtree(lost)
    repository.commit(name="other")

    done = run("mirror", "--all", "--namespace", "up", code=1)

    assert "cannot fetch" in done.stderr
    assert "Added: other" in done.stdout
    command = done.stderr.partition("must run: skillkit ")[2].splitlines()[0]
    run(*command.split(), "--yes", env=reviewer)
    assert [each.review for each in defaults().values()] == ["approved", "approved"]


@pytest.mark.parametrize(
    ("address", "is_same"),
    [
        ("git@example.com:Team/skills.git", True),
        ("ssh://git@example.com/team/skills", True),
        ("https://example.com:8443/team/skills", False),
        ("https://example.com/team/skills#part", False),
    ],
)
def test_a_mirror_is_known_by_any_address_of_its_repository(address, is_same):
    known = wire.Mirror(
        id="mirror_1", namespace="up", repository="https://example.com/team/skills", created_at=0
    )
    assert bool(Upstream.locate(address, Fetcher()).mirror_among([known])) == is_same


def test_a_dry_run_says_that_the_namespace_would_be_new(run, repository):
    done = run("mirror", repository.url, "--namespace", "pu", "--dry-run")

    assert "no namespace pu yet" in done.stderr
