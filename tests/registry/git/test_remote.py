"""A namespace as a git remote: what it holds, who may read it, and how it treats requests."""

import gzip
import io
import json
import re
import shutil
from pathlib import Path

import pytest

from skillkit.bundle import read_folder, write_zip
from skillkit_registry.git import marketplace, protocol
from skillkit_registry.git.cache import CacheFolder, remove_abandoned
from tests.registry.git.remotes import Git
from tests.registry.uploads import publish
from tests.support.registry import running_registry
from tests.support.skills import make_skill, tree
from tests.support.team import Team

slow = pytest.mark.slow

REFS = "/git/team.git/info/refs?service=git-upload-pack"
PACK = "/git/team.git/git-upload-pack"
FILES = {
    "scripts/run.sh": "#!/bin/sh\necho hello\n",
    "notes/café 表.txt": b"one\r\ntwo\n$Id$\n",
    "notes.bin": bytes(range(256)),
    "empty": b"",
}


def upload(namespace, folder):
    archive = io.BytesIO()
    write_zip(read_folder(folder), archive, folder=folder.name)
    publish(namespace.api, archive.getvalue(), namespace="team")


def plugins_of(clone):
    listed = json.loads((clone.folder / ".claude-plugin/marketplace.json").read_text())
    return {each["name"]: clone.folder / each["source"] for each in listed["plugins"]}


@slow
@pytest.mark.parametrize("protocol", [0, 2])
def test_every_kind_of_clone_has_the_exact_files(namespace, tmp_path, protocol):
    namespace.publish("First.")
    namespace.clone()
    upload(namespace, source := make_skill(tmp_path, files=FILES))

    for options in ([], ["--depth=1"], ["--filter=blob:none"], ["--filter=tree:0"]):
        clone = namespace.clone("--config=core.autocrlf=true", *options, protocol=protocol)

        assert tree(clone.folder / "skills/greeter") == tree(source)
        assert tree(plugins_of(clone)["greeter"] / "dist/greeter") == tree(source)
        assert clone("rev-list", "--count", "HEAD") == ("1" if "--depth=1" in options else "2")


@slow
def test_a_skill_cannot_configure_git_or_a_plugin(namespace):
    inert = {"hooks/check.sh": "true", ".mcp.json": "{}", ".gitignore": "out", "crlf": "a\n"}
    refused = {
        ".gitattributes": "* text eol=crlf",
        "lib/.GitModules": '[submodule "../x"]\npath = -x\nurl = -y\n',
        "git~1/config": "",
        ".g\u200cit/config": "",
        ".claude-plugin/plugin.json": "{}",
        ".codex-plugin/plugin.json": "{}",
        "hooks/hooks.json": "{}",
        "apm.yml": "name: x",
        "aux.txt": "",
    }
    namespace.publish("Hello.", files=inert | refused)

    clone = namespace.clone("--config=transfer.fsckObjects=true", "--config=core.protectHFS=true")

    clone("fsck", "--strict")
    plugin = plugins_of(clone)["greeter"]
    files = tree(plugin / "dist/greeter")
    assert files.keys() == {"SKILL.md", *inert}
    assert files["crlf"] == (b"a\n", False)
    assert {each.name for each in plugin.iterdir()} == {
        ".claude-plugin",
        "dist",
        "LEFT-OUT.txt",
        "skillkit-pins.json",
    }
    notes = (plugin / "LEFT-OUT.txt").read_text().splitlines()
    assert {line.partition(": ")[0] for line in notes} == refused.keys()


@slow
def test_every_name_gets_a_plugin_of_its_own(namespace):
    names = ["team", "aux", "café", marketplace.plugin_name("team", "café").replace("_", "-")]
    for name in names:
        namespace.publish(f"I am {name}.", name)

    clone = namespace.clone()

    clone("fsck", "--strict")
    counts = [len(list(each.glob("*/*/SKILL.md"))) for each in plugins_of(clone).values()]
    assert counts == [4, 1, 1, 1, 1]
    assert not list(clone.folder.rglob("aux"))


@slow
def test_a_plugin_has_the_skills_that_it_requires(namespace):
    def plugin():
        clone = namespace.clone()
        folder = plugins_of(clone)["report"]
        pins = json.loads((folder / "skillkit-pins.json").read_text())
        assert pins.keys() == {each.name for each in (folder / "dist").iterdir()}
        version = json.loads((folder / ".claude-plugin/plugin.json").read_text())["version"]
        unmet = re.findall(r"(\S+): it is required", (folder / "LEFT-OUT.txt").read_text())
        assert f"Also install: {', '.join(unmet)}" in clone(
            "show", "HEAD:.claude-plugin/marketplace.json"
        )
        return set(pins.values()), unmet, version

    fonts = namespace.publish("Fonts.", "fonts")
    namespace.publish_requiring("chart", f"{fonts.skill_id} team/report")
    namespace.publish_requiring("report", "team/chart@^1 other/tables")
    pins, unmet, first = plugin()
    assert (pins, unmet) == ({"team/report@1", "team/chart@1", "team/fonts@1"}, ["other/tables"])

    namespace.publish("More fonts.", "fonts")
    pins, _, second = plugin()
    assert "team/fonts@2" in pins
    assert second != first

    namespace.publish_requiring("chart", "team/fonts", label="2.0.0")
    assert plugin() == ({"team/report@1"}, ["team/chart@^1", "other/tables"], "0.0.1")


@slow
def test_it_holds_only_the_defaults_that_are_in_use(namespace):
    assert list(plugins_of(namespace.clone())) == ["team"]
    namespace.publish("Approved.")
    namespace.send("PUT", namespace.publish("Yanked.", "waver"), "/yank")
    namespace.team.admin("POST", "/v1/namespaces/team", require_review=True)
    namespace.publish("Pending edit.")
    namespace.publish("Pending skill.", "newcomer")

    clone = namespace.clone()

    assert list(plugins_of(clone)) == ["team", "greeter"]
    assert clone.body() == "Approved."
    assert "Pending" not in clone.everything()


@slow
def test_access_is_checked_at_every_request(namespace, team):
    git, bare = namespace.git, f"{team.registry.url}/git/team.git"
    outsider = team.user("outsider")

    assert "could not read Username" in git("ls-remote", bare, ok=False)
    assert "does not accept the token" in git("ls-remote", namespace.url("wrong"), ok=False)
    assert "no namespace 'team'" in git("ls-remote", namespace.url(outsider), ok=False)
    assert team.http.get(REFS, auth=(namespace.token, "")).status_code == 200

    clone = namespace.clone("--filter=blob:none", "--no-checkout")
    team.admin("DELETE", "/v1/namespaces/team/members/reader")
    clone("checkout", "main", ok=False)

    team.admin("POST", "/v1/namespaces/team", public=True)
    assert namespace.clone(url=bare).head == clone.head


@slow
def test_the_namespaces_page_names_the_remote_and_its_plugin(namespace, team):
    team.admin("POST", "/v1/namespaces/team", public=True)
    catalog = json.loads(namespace.clone()("show", "HEAD:.claude-plugin/marketplace.json"))

    page = team.http.get("/ui/namespaces/team").text

    lines = re.split("[<>\n]", page)
    assert f"claude plugin marketplace add {team.registry.url}/git/team.git" in lines
    assert f"claude plugin install {catalog['plugins'][0]['name']}@{catalog['name']}" in lines


@slow
def test_a_push_is_refused_with_the_way_out(namespace, registry):
    clone = namespace.clone(url=namespace.url(registry.token))

    assert "skillkit publish" in clone("push", "origin", "HEAD:other", ok=False)


@slow
def test_requests_may_be_compressed_and_are_limited(namespace, api):
    def post(content, **headers):
        return api.post(PACK, content=content, headers={"git-protocol": "version=2"} | headers)

    listing = protocol.packet("command=ls-refs\n") + protocol.FLUSH
    huge, zipped = bytes(protocol.MAX_REQUEST_BYTES + 1), {"content-encoding": "gzip"}

    assert "refs/heads/main" in post(gzip.compress(listing), **zipped).text
    assert post(huge).status_code == post(gzip.compress(huge), **zipped).status_code == 413
    assert post(listing, **zipped).status_code == 400
    assert post(b"want").status_code == post(b"0010a").status_code == 400
    assert api.get("/git/team.git/info/refs").status_code == 403


@slow
def test_without_git_the_server_starts_and_says_what_is_missing(tmp_path):
    with running_registry(tmp_path, env={"PATH": str(tmp_path)}) as server, Team(server) as team:
        team.namespace("team", public=True)

        said = Git(tmp_path)("ls-remote", f"{server.url}/git/team.git", ok=False)

    assert "git is not installed on the registry's server" in said


@slow
def test_the_cache_is_private_and_disposable(namespace, registry, tmp_path):
    namespace.publish("Hello.")
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / ".gitconfig").write_text("[transfer]\nhideRefs = refs/\nhideRefs = HEAD\n")
    env = {"TMPDIR": scratch, "HOME": tmp_path, "GIT_CONFIG_GLOBAL": tmp_path / ".gitconfig"}

    with running_registry(registry.storage, token=registry.token, env=env) as replica:
        first = namespace.clone(url=namespace.url(server=replica))
        [cache] = scratch.iterdir()
        assert cache.stat().st_mode & 0o077 == 0
        for clean in (remove_files, replace_folder):
            [cache] = scratch.iterdir()
            clean(cache)
            assert namespace.clone(url=namespace.url(server=replica)).head == first.head
            assert not list(cache.glob("*"))

    assert not list(scratch.iterdir())


@slow
def test_adding_a_remote_without_the_helper_says_how_to_get_it(
    namespace, registry, skillkit, user_home, monkeypatch
):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    namespace.publish("Hello.")
    remote = f"{registry.url}/git/team.git#skills/greeter"

    advice = skillkit("add", remote, code=1).stderr.rpartition("run: skillkit ")[2]
    skillkit(*advice.split())

    assert "greeter" in skillkit("add", remote).stdout


def remove_files(folder):
    for file in filter(Path.is_file, list(folder.rglob("*"))):
        file.unlink()


def replace_folder(folder):
    """Do what another user can once a cleaner has removed the folder."""
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "in-use").touch()


def test_only_the_cache_of_a_killed_server_is_swept_away(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    live = CacheFolder()
    shutil.copytree(live.new_folder().parent, abandoned := tmp_path / "skillkit-remotes-killed")

    remove_abandoned()

    assert live.is_intact()
    assert not abandoned.exists()


@pytest.mark.parametrize(
    "path", [".gitignore", ".github/a.yml", "git/a", "gi.md", "a/plugin.json", "my.git/a", "café"]
)
def test_ordinary_files_are_kept(path):
    assert marketplace.reason_to_leave_out(path) is None


@pytest.mark.parametrize(
    "path", [".GIT/a", "a/GITMOD~1", "gi7eba~1", ".git\ufeffmodules", ".git /a", ".git::$X/a"]
)
def test_the_other_names_of_gits_files_are_left_out(path):
    assert marketplace.reason_to_leave_out(path)


@pytest.mark.parametrize(
    ("version", "lines"),
    [(0, ["want a", "", "done"]), (0, ["want a", "", ""]), (2, ["command=fetch", "want a", ""])],
)
def test_lines_after_the_end_of_a_request_count_for_nothing(version, lines):
    packets = [protocol.packet(each) if each else protocol.FLUSH for each in lines]
    body = b"".join([*packets, protocol.packet("filter blob:none"), protocol.packet("have a")])

    assert protocol.parse(body, version) == protocol.FetchRequest(wants={"a"})
