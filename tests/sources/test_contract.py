"""What must hold for every kind of source, from a reference to an installed skill."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from click.testing import CliRunner

from skillkit import load
from skillkit.bundle import read_folder
from skillkit.cli.main import main
from skillkit.errors import ConfigError, IntegrityError, SkillkitError
from skillkit.loader import load_pinned, load_project
from skillkit.project.lock import LockEntry, read_lock, render_lock
from skillkit.sources import Cache, Fetcher, parse_ref, resolve
from skillkit.sources.kinds import KINDS
from skillkit.sources.signing.signers import Signers
from tests.sources.publishers import PUBLISHERS
from tests.support.command import CHECKOUT
from tests.support.signing import make_key
from tests.support.skills import make_skill, tree

FILES = {"scripts/run.sh": "#!/bin/sh\r\n", "notes/café.bin": bytes(range(256)), "empty": b""}


@pytest.fixture(params=PUBLISHERS)
def source(request, tmp_path):
    (tmp_path / "source").mkdir()
    return PUBLISHERS[request.param](tmp_path / "source", request)


@pytest.fixture
def fetch(source):
    def fetch(*texts, **options):
        refs = list(map(parse_ref, texts))
        return resolve(refs, Fetcher(**options), lambda _: os.environ["SKILLKIT_REGISTRY"])

    return fetch


@pytest.fixture
def first(tmp_path):
    return make_skill(tmp_path / "first", files=FILES)


@pytest.fixture
def second(tmp_path):
    return make_skill(tmp_path / "second", body="Wave.\n")


@pytest.fixture
def ref(source, first):
    return source.publish(first)


def test_every_kind_is_held_to_the_contract():
    assert {each.kind for each in PUBLISHERS.values()} == KINDS.keys()


def test_only_two_files_tell_the_kinds_apart():
    names = "|".join(KINDS)
    by_name = re.compile(rf'(kind(_of\(.*\))? [!=]=|source_type\(|_parse_as\() ?"({names})"')
    package = CHECKOUT / "skillkit"
    knowing = [path for path in package.rglob("*.py") if by_name.search(path.read_text("utf-8"))]

    assert sorted(knowing) == [package / "loader/convert.py", package / "sources/kinds.py"]


def test_gives_each_skills_own_files_in_order(tmp_path, source, fetch, first):
    folders = [make_skill(tmp_path, "zebra"), first]
    refs = list(map(source.publish, folders))

    fetched = fetch(*refs, refs[0])

    assert [(each.asked_as, each.pin.ref.kind) for each in fetched] == [
        (ref, source.kind) for ref in refs
    ]
    assert [each.pin.name for each in fetched] == ["zebra", "greeter"]
    assert [each.pin.digest for each in fetched] == [read_folder(each).digest for each in folders]
    assert [tree(each.folder) for each in fetched] == [tree(each) for each in folders]


def test_a_reference_follows_the_source_and_a_pin_does_not(source, fetch, ref, first, second):
    [old] = fetch(ref)
    source.publish(second)
    [new] = fetch(ref)

    assert tree(new.folder) == tree(second)
    assert tree(Fetcher().restore([old.pin])[0].folder) == tree(first)
    assert load(ref)[0].source == load_pinned(load(ref).pins())[0].source
    assert old.pin.ref.place == new.pin.ref.place


def test_a_pin_comes_back_through_a_lock_and_through_a_thread(tmp_path, fetch, ref, first):
    [fetched], skills = fetch(ref), load(ref)
    (tmp_path / "lock").write_bytes(render_lock([LockEntry(fetched.pin)]))
    pin = read_lock(tmp_path / "lock").entries["greeter"].pin
    assert pin == fetched.pin

    shutil.rmtree(Cache().root)
    assert tree(Fetcher().restore([pin])[0].folder) == tree(first)
    shutil.rmtree(Cache().root)
    again = load_pinned(json.loads(json.dumps(skills.pins())))
    assert (again.pins(), tree(again[0].folder)) == (skills.pins(), tree(first))


def test_a_pin_never_gives_other_content(source, fetch, ref, first, second):
    [old] = fetch(ref)
    source.publish(second)
    shutil.rmtree(Cache().root)

    if source.keeps_history:
        assert tree(Fetcher().restore([old.pin])[0].folder) == tree(first)
    else:
        with pytest.raises(IntegrityError, match="is locked to"):
            Fetcher().restore([old.pin])


@pytest.mark.parametrize("edit", [{"digest": f"sha256:{'0' * 64}"}, {"name": "other"}])
def test_an_altered_pin_is_refused(fetch, ref, edit):
    with pytest.raises(IntegrityError, match="is locked to"):
        Fetcher().restore([replace(fetch(ref)[0].pin, **edit)])


def test_what_was_fetched_once_serves_offline(source, fetch, ref, second):
    [fetched] = fetch(ref)

    assert fetch(ref, offline=True)[0].pin == fetched.pin
    source.publish(second)
    assert Fetcher(offline=True).restore([fetched.pin])[0].folder == fetched.folder


def test_an_unsigned_skill_is_refused_even_from_the_cache(tmp_path, fetch, ref):
    signers = Signers.parse(make_key(tmp_path).public)
    [fetched] = fetch(ref)

    with pytest.raises(IntegrityError, match="sign"):
        fetch(ref, signers=signers)
    with pytest.raises(IntegrityError, match="sign"):
        Fetcher(signers=signers).restore([fetched.pin])


def test_a_project_adds_locks_and_updates_it(tmp_path, monkeypatch, source, ref, first, second):
    def skillkit(*words):
        done = CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    installed = project / ".agents/skills/greeter"

    assert skillkit("add", ref)["skills"][0]["kind"] == source.kind
    source.publish(second)
    assert skillkit("install", "--frozen")["changes"] == []
    assert tree(installed) == tree(load_project()[0].folder) == tree(first)
    assert [row["name"] for row in skillkit("outdated")["skills"]] == ["greeter"]
    assert skillkit("update")["written"]["updated"] == ["greeter"]
    assert tree(installed) == tree(second)
    assert skillkit("verify")["ok"]


def test_an_intact_copy_is_never_replaced(fetch, ref):
    before = fetch(ref)[0].folder.stat()

    assert os.path.samestat(fetch(ref)[0].folder.stat(), before)


def test_anyone_can_read_the_copy_whatever_the_umask(fetch, ref):
    umask = os.umask(0o077)
    try:
        [fetched] = fetch(ref)
    finally:
        os.umask(umask)

    modes = {path.stat().st_mode & 0o777 for path in [fetched.folder, *fetched.folder.rglob("*")]}
    assert modes == {0o644, 0o755}


def test_a_damaged_copy_is_mended(fetch, ref, first):
    for damage in [
        lambda copy: (copy / "scripts/run.sh").write_bytes(b"#!/bin/sx\r\n"),
        lambda copy: (copy / "scripts/run.sh").chmod(0o644),
        lambda copy: (copy / "scripts/planted.pyc").write_bytes(b"code"),
        lambda copy: (copy / "link").symlink_to("nowhere"),
        lambda copy: (copy / "SKILL.md").unlink(),
        shutil.rmtree,
    ]:
        damage(fetch(ref)[0].folder)

        [fetched] = fetch(ref)

        assert tree(fetched.folder) == tree(first)
        assert not (fetched.folder / "link").is_symlink()


def test_fetches_at_the_same_time_share_one_copy(fetch, ref, first):
    with ThreadPoolExecutor(6) as pool:
        copies = list(pool.map(lambda _: fetch(ref)[0].folder, range(6)))

    assert set(copies) == set(copies[0].parent.iterdir())
    assert tree(copies[0]) == tree(first)


def test_an_unknown_reference_is_named(fetch, ref):
    with pytest.raises(SkillkitError, match="absent"):
        fetch(ref.replace("greeter", "absent"))


def test_a_cache_that_cannot_be_written_says_so(skillkit_home, fetch, ref):
    (skillkit_home / "cache").write_text("in the way")

    with pytest.raises(ConfigError, match="cannot write to the cache"):
        fetch(ref)
