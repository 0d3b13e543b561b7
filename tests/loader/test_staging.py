from concurrent.futures import ThreadPoolExecutor

import pytest

from skillkit import load
from skillkit.errors import BundleError, IntegrityError
from skillkit.loader.staging import RECORD_FILE
from tests.support.skills import make_skill, tree

FILES = {"scripts/run.py": "#!/usr/bin/env python3\r\n", "assets/logo.bin": bytes(range(256))}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def into(tmp_path):
    return tmp_path / "build" / "skills"


@pytest.fixture
def old(tmp_path):
    return make_skill(tmp_path / "old", files=FILES)


@pytest.fixture
def new(tmp_path):
    return make_skill(tmp_path / "new", body="Wave.\n")


def test_stages_real_files_with_their_modes(into, old):
    load(old).stage(into)

    assert tree(into / "greeter") == tree(old)
    assert names(into) == [RECORD_FILE, "greeter"]
    assert (into / "greeter/SKILL.md").lstat().st_nlink == 1
    assert not any(path.is_symlink() for path in into.rglob("*"))


def test_replaces_an_earlier_stage_and_leaves_the_rest(tmp_path, into, old, new):
    other = make_skill(tmp_path, "other")
    load(old, other).stage(into)
    (into / "greeter/scripts/__pycache__").mkdir()
    (into / "greeter/scripts/__pycache__/run.pyc").write_bytes(b"bytecode")

    load(new).stage(into)

    assert tree(into / "greeter") == tree(new)
    assert tree(into / "other") == tree(other)


@pytest.mark.parametrize(
    "edit",
    [
        lambda folder: (folder / "SKILL.md").write_text("mine"),
        lambda folder: (folder / ".env").write_text("mine"),
        lambda folder: (folder / "scripts/run.py").unlink(),
        lambda folder: (folder / "scripts/run.py").chmod(0o644),
        lambda folder: (folder / "link").symlink_to("SKILL.md"),
    ],
    ids=["changed", "added", "removed", "mode", "link"],
)
def test_an_edit_stops_the_whole_stage(tmp_path, into, old, new, edit):
    load(old).stage(into)
    edit(into / "greeter")
    before = tree(into)

    with pytest.raises(BundleError, match="greeter was changed after it was staged"):
        load(make_skill(tmp_path, "first"), new).stage(into)

    assert tree(into) == before


@pytest.mark.parametrize(
    "occupy",
    [
        lambda path: make_skill(path.parent, body="Mine.\n"),
        lambda path: path.write_text("mine"),
        lambda path: path.symlink_to("nowhere"),
    ],
    ids=["folder", "file", "link"],
)
def test_never_replaces_what_it_did_not_write(into, new, occupy):
    into.mkdir(parents=True)
    occupy(into / "greeter")
    before = tree(into)

    with pytest.raises(BundleError, match="greeter was not staged by skillkit"):
        load(new).stage(into)

    assert tree(into) == before
    assert names(into) == ["greeter"]


def test_staging_onto_the_source_does_not_take_it_over(old, new):
    load(old).stage(old.parent)

    with pytest.raises(BundleError, match="not staged by skillkit"):
        load(new).stage(old.parent)


def test_a_cache_changed_since_the_load_stages_nothing(tmp_path, into, old):
    skills = load(make_skill(tmp_path, "first"), old)
    (skills[1].folder / "SKILL.md").write_text("changed")

    with pytest.raises(IntegrityError, match="changed in the cache"):
        skills.stage(into)

    assert names(into) == []


def test_stages_into_one_folder_take_turns(tmp_path, into, old, new):
    batches = [load([old, new][n % 2], make_skill(tmp_path, f"skill-{n}")) for n in range(8)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda skills: skills.stage(into), batches))

    assert tree(into / "greeter") in (tree(old), tree(new))
    # Each of them is still on record, or this would be refused.
    load(*(make_skill(tmp_path, f"skill-{n}", body="New.") for n in range(8))).stage(into)
    assert len(names(into)) == 10


def test_clears_up_after_a_run_killed_between_its_renames(into, old, new):
    load(old).stage(into)
    (into / ".skillkit-staging-killed").mkdir()
    (into / "greeter").rename(into / ".skillkit-staging-killed/greeter")

    load(new).stage(into)

    assert names(into) == [RECORD_FILE, "greeter"]
    assert tree(into / "greeter") == tree(new)


def test_a_record_from_a_later_release_is_refused(into, old):
    into.mkdir(parents=True)
    (into / RECORD_FILE).write_text('{"format": 2}')

    with pytest.raises(BundleError, match="newer skillkit"):
        load(old).stage(into)


def test_a_file_is_no_place_to_stage(old):
    with pytest.raises(BundleError, match="cannot stage into"):
        load(old).stage(old / "SKILL.md")
