"""What must hold wherever a skill comes from."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skillkit.bundle import read_folder
from skillkit.client.demands import Wanted
from skillkit.client.fetcher import Fetcher
from skillkit.errors import ConfigError, SkillkitError
from tests.client.helpers import publish, zipped
from tests.support.skills import make_skill, tree

FILES = {"scripts/run.sh": "#!/bin/sh\r\n", "notes/café.bin": bytes(range(256)), "empty": b""}


def as_zip(folder):
    folder.with_suffix(".zip").write_bytes(zipped(folder))
    return f"{folder}.zip"


@pytest.fixture(params=["folder", "zip", "registry"])
def kind(request):
    return request.param


@pytest.fixture
def fetch(kind, request):
    url = request.getfixturevalue("registry").url if kind == "registry" else None

    def fetch(refs):
        found = Fetcher(registry_for=lambda _: url, base=Path()).fetch(list(map(Wanted, refs)))
        return [each.fetched for ref in refs for each in found[Wanted(ref)]]

    return fetch


@pytest.fixture
def offer(kind, fetch):
    """Makes a folder's skill available from the source, and gives its reference."""
    return {"folder": str, "zip": as_zip, "registry": lambda f: f"{publish(f).name}@1"}[kind]


@pytest.fixture
def folder(tmp_path):
    return make_skill(tmp_path, files=FILES)


def test_gives_each_skills_own_files_in_order(tmp_path, fetch, offer, folder):
    folders = [make_skill(tmp_path, "zebra"), folder, folder]
    refs = [offer(each) for each in folders]

    fetched = fetch(refs)

    assert [each.ref for each in fetched] == refs
    assert [each.skill.name for each in fetched] == ["zebra", "greeter", "greeter"]
    assert [each.digest for each in fetched] == [read_folder(each).digest for each in folders]
    assert [tree(each.folder) for each in fetched] == [tree(each) for each in folders]


def test_a_later_edit_does_not_reach_what_was_fetched(fetch, offer, folder):
    before = tree(folder)
    [fetched] = fetch([offer(folder)])

    (folder / "SKILL.md").write_text("edited")

    assert tree(fetched.folder) == before


def test_an_intact_copy_is_never_replaced(fetch, offer, folder):
    ref = offer(folder)
    first = fetch([ref])[0].folder.stat()

    assert os.path.samestat(fetch([ref])[0].folder.stat(), first)


def test_anyone_can_read_the_copy_whatever_the_umask(fetch, offer, folder):
    ref = offer(folder)
    umask = os.umask(0o077)
    try:
        [fetched] = fetch([ref])
    finally:
        os.umask(umask)

    modes = {path.stat().st_mode & 0o777 for path in [fetched.folder, *fetched.folder.rglob("*")]}
    assert modes == {0o644, 0o755}


@pytest.mark.parametrize(
    "damage",
    [
        lambda copy: (copy / "scripts/run.sh").write_bytes(b"#!/bin/sx\r\n"),
        lambda copy: (copy / "scripts/run.sh").chmod(0o644),
        lambda copy: (copy / "scripts/planted.pyc").write_bytes(b"code"),
        lambda copy: (copy / "link").symlink_to("nowhere"),
        lambda copy: (copy / "SKILL.md").unlink(),
        shutil.rmtree,
    ],
    ids=["changed", "mode", "junk", "link", "removed", "gone"],
)
def test_a_damaged_copy_is_mended(fetch, offer, folder, damage):
    ref = offer(folder)
    damage(fetch([ref])[0].folder)

    [fetched] = fetch([ref])

    assert tree(fetched.folder) == tree(folder)
    assert not (fetched.folder / "link").is_symlink()


def test_fetches_at_the_same_time_share_one_copy(fetch, offer, folder):
    ref = offer(folder)

    with ThreadPoolExecutor(6) as pool:
        copies = list(pool.map(lambda _: fetch([ref])[0].folder, range(6)))

    assert set(copies) == set(copies[0].parent.iterdir())
    assert tree(copies[0]) == tree(folder)


def test_an_unknown_reference_is_named(fetch, offer, folder):
    with pytest.raises(SkillkitError, match="absent"):
        fetch([offer(folder).replace("greeter", "absent")])


def test_a_cache_that_cannot_be_written_says_so(skillkit_home, fetch, offer, folder):
    (skillkit_home / "cache").write_text("in the way")

    with pytest.raises(ConfigError, match="cannot write to the cache"):
        fetch([offer(folder)])
