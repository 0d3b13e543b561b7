import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skillkit import transaction
from skillkit.bundle.files.paths import INSTALL_RECORD
from skillkit.bundle.files.unpacked import read_contents
from skillkit.errors import BundleError, ConfigError, IntegrityError
from skillkit.install.targets import Goal, Plan, SyncResult, Targets, installing
from skillkit.sources import Fetcher, Pin, path_ref
from tests.support.skills import make_skill, tree

BOTH = ["agents", "claude"]
AGENTS, CLAUDE = Path(".agents/skills"), Path(".claude/skills")


def fetched(parent, name="greeter", body="one\n", files=None):
    files = {"bin/run": "#!/bin/sh\n", **(files or {})}
    folder = make_skill(parent / "sources", name, body=body, files=files)
    return Fetcher().fetch_one(path_ref(folder))


def pin(skill, source="./elsewhere"):
    return Pin(skill.pin.name, skill.pin.digest, path_ref(source))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def sync(root, skills, targets=BOTH, *, files=None, **options):
    goal = Goal(skills={each.pin: read_contents(each.folder).bundle for each in skills}, **options)
    with installing(root) as locked:
        plan = Plan(Targets(locked, targets), goal)
        for obstacle in plan.obstacles.values():
            raise obstacle
        return plan.commit(files or {})


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def one(tmp_path):
    return fetched(tmp_path)


@pytest.fixture
def two(tmp_path):
    return fetched(tmp_path, body="two\n")


def test_skills_are_added_updated_and_removed(root, tmp_path, one, two):
    kept, gone, new = (fetched(tmp_path, name) for name in ("kept", "gone", "new"))
    sync(root, [one, kept, gone])
    changes = sync(root, [two, kept, new], files={root / "skills.lock": b"lock"})
    assert changes == SyncResult(["new"], ["greeter"], ["gone"], ["kept"])
    assert names(root) == [".agents", ".claude", "skills.lock"]
    for target in (AGENTS, CLAUDE):
        assert names(root / target) == [INSTALL_RECORD, "greeter", "kept", "new"]
        assert tree(root / target / "greeter") == tree(two.folder)
        status = (root / target / "greeter/bin/run").lstat()
        assert (status.st_mode, status.st_nlink) == (0o100755, 1)


def test_a_second_install_writes_nothing(root, one):
    files = {root / "skills.lock": b"lock"}
    sync(root, [one], files=files)
    before = {path: path.stat().st_ino for path in root.rglob("*")}
    assert sync(root, [one], files=files).unchanged == ["greeter"]
    assert {path: path.stat().st_ino for path in root.rglob("*")} == before


@pytest.mark.parametrize("path", ["SKILL.md", "bin/run"])
@pytest.mark.parametrize("action", ["update", "remove"])
def test_an_edit_is_lost_only_by_force(root, one, two, path, action):
    sync(root, [one])
    (root / CLAUDE / "greeter" / path).write_text("mine")
    before, skills = tree(root), [two] if action == "update" else []
    with pytest.raises(BundleError, match=f"claude/skills/greeter was edited .*: {path}"):
        sync(root, skills, files={root / "skills.lock": b"new"})
    assert tree(root) == before
    sync(root, skills, force=True)
    assert (b"mine", False) not in tree(root).values()


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("cached", [False, True])
def test_what_was_added_survives_an_update(root, tmp_path, force, cached):
    old = fetched(tmp_path, files={"old/gone.md": "x"})
    sync(root, [old], ["agents"])
    copy = root / AGENTS / "greeter"
    (copy / "node_modules/empty").mkdir(parents=True)
    (copy / "node_modules/link").symlink_to("nowhere")
    (copy / "bin/out.txt").write_text("output")
    (copy / ".env").write_text("KEY=mine")
    (copy / ".env").chmod(0o600)
    assert sync(root, [old], ["agents"], force=force).unchanged == ["greeter"]
    if not cached:
        shutil.rmtree(old.folder)
    new = fetched(tmp_path / "new")  # It only drops a file.
    assert sync(root, [new], ["agents"], force=force).updated == ["greeter"]
    added = {".env": (b"KEY=mine", False), "bin/out.txt": (b"output", False)}
    assert tree(copy) == tree(new.folder) | added
    assert names(copy) == [".env", "SKILL.md", "bin", "node_modules"]
    assert names(copy / "node_modules") == ["empty", "link"]
    assert (copy / ".env").stat().st_mode == 0o100600


@pytest.mark.parametrize("mine", ["notes/new.md", "notes", "notes/new.md/deeper"])
def test_an_added_file_is_not_overwritten_by_a_new_version(root, tmp_path, one, mine):
    sync(root, [one], ["agents"])
    (place := root / AGENTS / "greeter" / mine).parent.mkdir(parents=True, exist_ok=True)
    place.write_text("mine")
    new = fetched(tmp_path / "new", files={"notes/new.md": "theirs"})
    with pytest.raises(BundleError, match=f"files of its own .*: {mine}"):
        sync(root, [new], ["agents"])
    sync(root, [new], ["agents"], force=True)
    assert tree(root / AGENTS / "greeter") == tree(new.folder)


def test_what_was_added_outlasts_the_skill_and_awaits_its_return(root, one):
    sync(root, [one], ["agents"])
    (root / AGENTS / "greeter/.env").write_text("mine")
    assert sync(root, [], ["agents"]).removed == ["greeter"]
    assert names(root / AGENTS / "greeter") == [".env"]
    assert sync(root, [one], ["agents"]).added == ["greeter"]
    assert names(root / AGENTS / "greeter") == [".env", "SKILL.md", "bin"]
    sync(root, [], ["agents"], force=True)
    assert names(root / AGENTS) == []


def test_a_lost_executable_bit_is_put_back_without_force(root, one):
    sync(root, [one])
    (root / AGENTS / "greeter/bin/run").chmod(0o644)
    assert sync(root, [one]).updated == ["greeter"]
    assert tree(root / AGENTS / "greeter") == tree(one.folder)


def test_running_a_script_is_no_edit(root, one, two):
    sync(root, [one])
    (root / AGENTS / "greeter/__pycache__").mkdir()
    (root / AGENTS / "greeter/__pycache__/run.pyc").touch()
    assert sync(root, [two]).updated == ["greeter"]


def test_other_folders_are_left_alone(root, one):
    theirs = make_skill(root / AGENTS, body="theirs")
    before = tree(root)
    with pytest.raises(BundleError, match="not installed by skillkit"):
        sync(root, [one])
    sync(root, [], previous=[pin(one)], force=True)
    assert theirs.exists()
    assert tree(root) == before


def test_committed_folders_are_adopted(root, one, two):
    shutil.copytree(one.folder, root / AGENTS / "greeter")
    assert sync(root, [one], ["agents"]).unchanged == ["greeter"]
    (root / AGENTS / INSTALL_RECORD).unlink()
    assert sync(root, [two], previous=[pin(one)]).updated == ["greeter"]


def test_removing_a_skill_spares_its_source(root, one):
    shutil.copytree(one.folder, root / CLAUDE / "greeter")
    sync(root, [one])
    assert sync(root, [], previous=[pin(one, "./.claude/skills/greeter")]).removed == ["greeter"]
    assert tree(root / CLAUDE / "greeter") == tree(one.folder)
    assert tree(root / AGENTS) == {}


def test_a_dropped_target_is_emptied(root, one):
    sync(root, [one])
    assert sync(root, [one], ["claude"]).removed == []
    assert names(root / AGENTS) == []


@pytest.mark.parametrize(("link", "to"), [(CLAUDE, "../.agents/skills"), (".claude", ".agents")])
def test_one_target_may_link_to_the_other(root, one, two, link, to):
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to(to)
    sync(root, [one])
    sync(root, [two], ["claude"])
    assert (root / link).is_symlink()
    assert tree(root / CLAUDE / "greeter") == tree(two.folder)


@pytest.mark.parametrize("link", [".claude", "skills.lock"])
@pytest.mark.parametrize("to", ["../outside", ".git/config"])
def test_no_link_leads_a_write_out_of_the_project(root, one, link, to):
    (root / link).symlink_to(to)
    with pytest.raises(ConfigError, match="outside the project"):
        sync(root, [one], files={root / "skills.lock": b"lock"}, force=True)
    assert names(root) == [link]
    assert not (root / to).exists()


def test_force_replaces_a_link_and_not_what_it_leads_to(root, tmp_path, one):
    theirs = make_skill(tmp_path, body="theirs")
    (root / AGENTS).mkdir(parents=True)
    (root / AGENTS / "greeter").symlink_to(theirs)
    with pytest.raises(BundleError, match="is a link"):
        sync(root, [one])
    sync(root, [one], force=True)
    assert not (root / AGENTS / "greeter").is_symlink()
    assert (theirs / "SKILL.md").read_text().endswith("theirs")


def test_links_in_the_home_folder_are_followed(user_home, tmp_path, one):
    (user_home / ".claude").symlink_to(tmp_path / "dotfiles")
    sync(user_home, [one], files={tmp_path / "config/skills.lock": b"lock"})
    assert tree(tmp_path / "dotfiles/skills/greeter") == tree(one.folder)
    assert tree(tmp_path / "config") == {"skills.lock": (b"lock", False)}


@pytest.mark.parametrize("place", ["../victim", "link/victim", ".git/victim"])
def test_a_cloned_journal_cannot_reach_outside(root, tmp_path, place):
    (root / "link").symlink_to(tmp_path)
    victim = root / place
    (victim.parent / transaction.SCRATCH).mkdir(parents=True)
    victim.write_text("precious")
    rows = [[place, read_contents(victim).fingerprint, None]]
    (root / transaction.JOURNAL_FILE).write_text(json.dumps({"format": 1, "steps": rows}))
    with pytest.raises(ConfigError, match="not the journal"):
        sync(root, [])
    assert victim.read_text() == "precious"


@pytest.mark.parametrize("text", ["<<<<<<<", "[]", '{"format": 1, "skills": {"../x": ""}}'])
def test_a_damaged_record_is_named(root, one, text):
    sync(root, [one])
    (root / AGENTS / INSTALL_RECORD).write_text(text)
    with pytest.raises(ConfigError, match="is damaged"):
        sync(root, [one])


def test_a_changed_cache_installs_nothing(root, one):
    (one.folder / "SKILL.md").write_text("altered")
    with pytest.raises(IntegrityError):
        sync(root, [one])
    assert names(root) == []


def test_a_file_in_place_of_a_target_installs_nothing(root, one):
    (root / ".claude").touch()
    with pytest.raises(ConfigError, match=r"cannot install at .*\.claude"):
        sync(root, [one])
    assert names(root) == [".claude"]


def test_installs_beside_each_other_take_turns(root, one, two):
    def install(skill):
        sync(root, [skill], files={root / "skills.lock": skill.pin.digest.encode()})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(install, [one, two] * 4))
    digests = {read_contents(root / target / "greeter").fingerprint for target in (AGENTS, CLAUDE)}
    assert digests == {(root / "skills.lock").read_text()}
