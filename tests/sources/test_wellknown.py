"""What is particular to well-known indexes. test_contract.py has the rest."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from skillkit import load
from skillkit.bundle.files import limits
from skillkit.client.accounts import open_accounts
from skillkit.errors import BadReferenceError, SkillkitError
from skillkit.sources import Cache, parse_ref
from tests.client.helpers import publish
from tests.sources.website import FOLDER, Website, flat_zip, tar_gz
from tests.support.skills import make_skill, skill_md, tree

HOST = "https://h.test"


@pytest.fixture
def site(impostor):
    return Website(impostor)


@pytest.fixture
def folder(tmp_path):
    return make_skill(tmp_path, files={"scripts/run.sh": "#!/bin/sh\n", "a b/é.md": "Text."})


@pytest.mark.parametrize(
    ("text", "location"),
    [
        (HOST, (HOST, "", "")),
        (f"{HOST}/#report", (HOST, "report", "")),
        (f"index+{HOST}/docs/", (f"{HOST}/docs", "", "")),
        (f"index+{HOST}/a/.well-known/skills/index.json", (f"{HOST}/a", "", "")),
        (f"index+{HOST}/.well-known/agent-skills/report/SKILL.md", (HOST, "report", "")),
        (f"{HOST}#report@report/3.zip", (HOST, "report", "report/3.zip")),
    ],
)
def test_references_as_people_write_them(text, location):
    ref = parse_ref(text)
    assert (ref.kind, ref.location) == ("index", location)
    assert parse_ref(ref.canonical).location == location


@pytest.mark.parametrize(
    "text",
    [
        "https://me:hunter2@h.test/",
        "https://h.test?token=hunter2",
        "index+file:///etc",
        f"{HOST}/#../a",
        f"{HOST}/#a@../../other.zip",
        f"{HOST}/#a@//other.test/a.zip",
    ],
)
def test_secrets_and_escapes_are_refused(text):
    with pytest.raises(BadReferenceError) as caught:
        parse_ref(text)
    assert "hunter2" not in str(caught.value)


def test_every_type_of_download_is_read(site, folder, tmp_path):
    site.offer("greeter", tar_gz(folder))
    site.offer("zipped", flat_zip(make_skill(tmp_path, "zipped")))
    site.offer("plain", skill_md("plain").encode(), type="skill-md")

    skills = load(site.url)

    assert [each.ref for each in skills] == [f"{site.url}/#{name}" for name in site.entries]
    assert tree(skills["greeter"].folder) == tree(folder)
    assert skills["plain"].read_text() == skill_md("plain")
    assert site.server.requests.count(f"{FOLDER}/index.json") == 1
    assert load(site.url, offline=True).pins() == skills.pins()


def test_the_older_format_is_read_behind_a_catch_all_page(site, folder):
    site.serve("index.json", b"<html>Welcome</html>")
    site.folder = "/.well-known/skills"
    entry = {"name": "greeter", "description": "Greets.", "files": list(tree(folder))}
    site.serve("index.json", json.dumps({"skills": [entry]}).encode())
    for path, address in [
        ("SKILL.md",) * 2,
        ("scripts/run.sh",) * 2,
        ("a b/é.md", "a%20b/%C3%A9.md"),
    ]:
        site.serve(f"greeter/{address}", (folder / path).read_bytes())

    assert tree(load(site.url)[0].folder) == tree(folder)


def linked(folder):
    (folder / "passwords").symlink_to("/etc/passwd")
    return tar_gz(folder)


@pytest.mark.parametrize(
    ("content", "claims", "cause"),
    [
        (flat_zip, {"digest": f"sha256:{'0' * 64}"}, "listed digest"),
        (flat_zip, {"digest": None}, "listed digest"),
        (flat_zip, {"type": "hologram"}, "unknown type"),
        (flat_zip, {"url": "nowhere.zip"}, "is missing"),
        (flat_zip, {"url": "file:///etc/passwd"}, "not https"),
        (flat_zip, {"url": "http://127.0.0.1:port/"}, "not a URL"),
        (linked, {}, "is a link"),
        (lambda folder: tar_gz(folder)[:-20], {}, "damaged"),
        (lambda _: gzip.compress(bytes(3 * limits.MB)), {}, "more than the limit"),
        (lambda _: b"<html></html>", {}, "frontmatter"),
    ],
)
def test_a_bad_entry_is_reported_and_blocks_no_other(
    site, folder, tmp_path, monkeypatch, content, claims, cause
):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MB)
    monkeypatch.setattr(limits, "MAX_ENTRIES", 100)
    site.offer("greeter", content(folder), **claims)
    site.offer("sound", flat_zip(make_skill(tmp_path, "sound")))

    skills = load(site.url)

    assert [each.name for each in skills] == ["sound"]
    assert "skipped 'greeter'" in skills.warnings[0]
    with pytest.raises(SkillkitError, match=cause):
        load(f"{site.url}/#greeter")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, b""), "has no index.json"),
        ((401, b""), "must be public"),
        ((200, b'{"skills": []}'), "lists no skill"),
        ((200, b'{"skills": [7, {"name": "../a"}]}'), "not a skill's name"),
        ((200, b'{"skills": [{"name": "a", "files": ["../../b"]}]}'), "the path"),
        ((200, b'{"$schema": "later", "skills": []}'), "Upgrade skillkit"),
        ((200, bytes(11 * limits.MB)), "larger than the limit"),
        ((302, b"", ("Location", "mailto:x")), "cannot reach"),
        ((500, b""), "Try again later"),
        ((302, b"", ("Location", f"{FOLDER}/index.json")), "redirects too often"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_index_that_cannot_be_used_says_why(site, reply, cause):
    site.server.replies[f"{FOLDER}/index.json"] = reply
    with pytest.raises(SkillkitError, match=cause):
        load(site.url)


def test_a_redirect_is_followed(site, folder):
    site.offer("greeter", flat_zip(folder), url="moved")
    site.serve("there", flat_zip(folder))
    site.server.replies[f"{FOLDER}/moved"] = (307, b"", ("Location", "there"))

    assert tree(load(site.url)[0].folder) == tree(folder)


def test_links_are_relative_to_where_the_index_has_moved(site, folder):
    site.server.replies[f"{FOLDER}/index.json"] = (301, b"", ("Location", "/moved/index.json"))
    site.folder = "/moved"
    site.offer("greeter", flat_zip(folder))

    assert tree(load(site.url)[0].folder) == tree(folder)


def test_a_version_cannot_be_asked_for(site, folder):
    site.offer("greeter", flat_zip(folder), "1.0.0", digest="wrong")

    with pytest.raises(BadReferenceError, match="has no versions"):
        load(f"{site.url}/#greeter@1.0.0")


def test_add_downloads_once_and_says_what_it_skipped(site, folder, skillkit):
    site.offer("greeter", flat_zip(folder), "greeter.zip")
    site.offer("broken", b"PK", "broken.zip")

    assert "skipped 'broken'" in skillkit("add", site.url).stderr
    assert len(site.server.requests) == 3
    assert load(f"{site.url}/#greeter", offline=True)[0].name == "greeter"


def test_the_index_says_what_it_lacks_after_git_has_failed(impostor, folder):
    (site := Website(impostor, "/docs")).offer("greeter", flat_zip(folder))

    with pytest.raises(SkillkitError, match="does not list absent"):
        load(f"{site.url}#absent")
    with pytest.raises(SkillkitError, match="git ls-remote"):
        load(f"{impostor.url}/nothing")


def test_a_download_that_was_replaced_in_place_fails_a_frozen_install(site, folder, skillkit):
    site.offer("greeter", flat_zip(folder), "greeter.zip")
    skillkit("add", site.url)
    site.offer("greeter", skill_md("greeter").encode(), "greeter.zip")
    shutil.rmtree(Cache().root)

    assert "is locked to" in skillkit("install", "--frozen", code=1).stderr


def test_a_public_namespace_is_added_by_its_bare_address(registry, folder, skillkit):
    namespace = "open-to-all"
    with open_accounts() as accounts:
        accounts.create_namespace(namespace, public=True)
    publish(folder, namespace=namespace)

    skillkit("add", f"{registry.url}/{namespace}")

    project = Path(skillkit.cwd)
    assert f'"index+{registry.url}/{namespace}#greeter"' in (project / "skills.toml").read_text()
    assert "format = 2" in (project / "skills.lock").read_text()
    assert tree(project / ".claude/skills/greeter") == tree(folder)
    skillkit("remove", "greeter")
    assert "format = 1" in (project / "skills.lock").read_text()
