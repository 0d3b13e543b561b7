"""What every `SkillSource` must do."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillkit.bundle import read_folder
from skillkit.client.cache import Cache
from skillkit.client.registry_source import RegistrySource
from skillkit.client.sources import LocalSource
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
def source(kind, request):
    if kind != "registry":
        return LocalSource(Cache())
    registry = request.getfixturevalue("registry")
    return RegistrySource(Cache(), registry.url, token=registry.token)


@pytest.fixture
def offer(kind, source):
    """Makes a folder's skill available from the source, and gives its reference."""
    return {"folder": str, "zip": as_zip, "registry": lambda f: f"{publish(f).name}@1"}[kind]


@pytest.fixture
def folder(tmp_path):
    return make_skill(tmp_path, files=FILES)


def test_gives_each_skills_own_files_in_order(tmp_path, source, offer, folder):
    folders = [make_skill(tmp_path, "zebra"), folder, folder]
    refs = [offer(each) for each in folders]

    fetched = source.fetch(refs)

    assert [each.ref for each in fetched] == refs
    assert [each.skill.name for each in fetched] == ["zebra", "greeter", "greeter"]
    assert [each.digest for each in fetched] == [read_folder(each).digest for each in folders]
    assert [tree(each.folder) for each in fetched] == [tree(each) for each in folders]


def test_a_later_edit_does_not_reach_what_was_fetched(source, offer, folder):
    before = tree(folder)
    [fetched] = source.fetch([offer(folder)])

    (folder / "SKILL.md").write_text("edited")

    assert tree(fetched.folder) == before


def test_an_intact_copy_is_never_replaced(source, offer, folder):
    ref = offer(folder)
    first = source.fetch([ref])[0].folder.stat()

    assert os.path.samestat(source.fetch([ref])[0].folder.stat(), first)


def test_anyone_can_read_the_copy_whatever_the_umask(source, offer, folder):
    ref = offer(folder)
    umask = os.umask(0o077)
    try:
        [fetched] = source.fetch([ref])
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
def test_a_damaged_copy_is_mended(source, offer, folder, damage):
    ref = offer(folder)
    damage(source.fetch([ref])[0].folder)

    [fetched] = source.fetch([ref])

    assert tree(fetched.folder) == tree(folder)
    assert not (fetched.folder / "link").is_symlink()


def test_fetches_at_the_same_time_share_one_copy(source, offer, folder):
    ref = offer(folder)

    with ThreadPoolExecutor(6) as pool:
        copies = list(pool.map(lambda _: source.fetch([ref])[0].folder, range(6)))

    assert set(copies) == set(copies[0].parent.iterdir())
    assert tree(copies[0]) == tree(folder)


def test_an_unknown_reference_is_named(source, offer, folder):
    with pytest.raises(SkillkitError, match="absent"):
        source.fetch([offer(folder).replace("greeter", "absent")])


def test_a_cache_that_cannot_be_written_says_so(skillkit_home, source, offer, folder):
    (skillkit_home / "cache").write_text("in the way")

    with pytest.raises(ConfigError, match="cannot write to the cache"):
        source.fetch([offer(folder)])
