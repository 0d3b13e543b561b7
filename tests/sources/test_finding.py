"""A repository gives the same skills as a folder, by its URL and as a zip."""

import json
import shutil
import zipfile

import pytest
from click.testing import CliRunner

from skillkit.bundle import InvalidSkillError, read_folder
from skillkit.bundle.files import limits
from skillkit.cli.main import main
from skillkit.errors import BundleError, LimitError, NotFoundError
from skillkit.loader import load, load_pinned
from skillkit.sources import Cache, Fetcher, Pin, parse_ref
from tests.support.skills import make_skill, skill_md, tree


@pytest.fixture(params=["folder", "git", "zip"])
def source(request, repo):
    """Commits what is in the repository, and returns the text that names it."""

    def committed():
        repo.commit()
        if request.param != "zip":
            return repo.url if request.param == "git" else str(repo.folder)
        repo.git("archive", "--prefix=repo/", "--output", archive := f"{repo.folder}.zip", "HEAD")
        return archive

    return committed


def fetched(text):
    fetcher, ref = Fetcher(), parse_ref(text)
    return {each.pin.name: each for each in fetcher.fetch([ref])[ref]}, "\n".join(fetcher.notices)


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content if isinstance(content, str) else json.dumps(content))


def link(folder, links):
    for path, target in links.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).symlink_to(target)


def restored(pin):
    shutil.rmtree(Cache().root, ignore_errors=True)
    return Fetcher().restore([pin])[0]


def test_skills_lie_anywhere_and_each_can_be_named_alone(repo, source):
    write(
        repo.folder,
        {
            "SKILL.md": skill_md("top"),
            ".hidden/deep/er/one/SKILL.md": skill_md("one"),
            "skills/test/SKILL.md": skill_md("test"),
            "skills/greeter/inner/SKILL.md": skill_md("inner"),
            "skills/greeter/titled/SKILL.md": skill_md("Root Cause"),
            "skills/greeter/assets/sample/SKILL.md": skill_md("sample"),
            "skills/greeter/starter/SKILL.md": skill_md("'{{name}}'"),
            "tests/cases/fixture/SKILL.md": skill_md("fixture"),
            "node_modules/junk/SKILL.md": skill_md("junk"),
        },
    )
    skills, notices = fetched(source())
    assert set(skills) == {"top", "one", "test", "greeter", "inner", "root-cause"}
    assert all(name in notices for name in ("assets/sample", "starter", "cases/fixture"))
    for name, skill in skills.items():
        alone, _ = fetched(skill.asked_as)
        assert {name: skill.pin.digest} == {key: each.pin.digest for key, each in alone.items()}
        assert restored(skill.pin).pin == skill.pin


def test_aliases_count_once(repo, source):
    links = {
        ".codex/skills/hello": "../../skills/greeter",
        ".gemini/skills/greeter/SKILL.md": "../../../skills/greeter/SKILL.md",
        ".gemini/skills/moved/SKILL.md": "../../../moved/SKILL.md",
        ".claude/skills": "../skills",
        "loop": ".",
    }
    link(repo.folder, links)
    write(repo.folder, {"as-text/greeter/SKILL.md": "../../skills/greeter/SKILL.md"})
    shutil.copytree(repo.skill, repo.folder / "a/b/greeter")
    text, digest = source(), read_folder(repo.skill).digest
    with Fetcher().open(parse_ref(text)) as opened:
        [skill] = opened.content.skills
        assert (skill.folder, skill.bundle.digest) == ("skills/greeter", digest)
        aliases = (
            ".codex/skills/hello",
            ".gemini/skills/greeter",
            "a/b/greeter",
            "as-text/greeter",
        )
        assert skill.found.aliases == aliases
        assert not opened.content.skipped
        assert ".gemini/skills/moved" in str(opened.content.notices)
    for alias in (".gemini/skills/greeter", ".codex/skills/hello", ".claude/skills/greeter"):
        assert fetched(f"{text}#{alias}")[0]["greeter"].pin.digest == digest


def test_links_bring_in_the_sources_files_and_no_others(repo, source, tmp_path):
    write(tmp_path, {"private": "key", "repo/docs/api.md": "API", "repo/.env": "key"})
    bad = {"out": "../../../private", "env": "../../.env", "git": "../../.git", "top": "../.."}
    link(repo.skill, {"docs": "../../docs", "absolute": tmp_path / "private", **bad})
    [skill] = fetched(source())[0].values()
    assert tree(skill.folder).keys() == {"SKILL.md", "run.sh", "docs/api.md"}
    assert all(f"{name} is a link" in str(skill.warnings) for name in [*bad, "absolute"])
    assert tree(restored(skill.pin).folder)["docs/api.md"] == (b"API", False)


def test_one_bad_skill_blocks_no_other(repo, source, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    make_skill(repo.folder / "skills", "large", files=dict.fromkeys("abc", ""))
    make_skill(repo.folder / "a/deeper", body="Other.\n")
    write(repo.folder, {"skills/bad/SKILL.md": "# Notes\n"})
    skills, notices = fetched(text := source())
    assert {name: each.skill.body for name, each in skills.items()} == {"greeter": "Say hello.\n"}
    assert "skipped skills/bad: " in notices
    assert "skipped skills/large: the skill has more than the limit" in notices
    other = notices.partition("name it: ")[2].splitlines()[0]
    assert fetched(other)[0]["greeter"].skill.body == "Other.\n"
    with pytest.raises(InvalidSkillError):
        fetched(f"{text}#skills/bad")

    with Fetcher().open(parse_ref(text), exclude=["skills/g*", "large", "absent"]) as opened:
        assert [each.folder for each in opened.content.skills] == ["a/deeper/greeter"]
        assert [(each.folder, each.name, each.cause) for each in opened.content.skipped] == [
            ("skills/bad", None, "invalid"),
            ("skills/greeter", "greeter", "excluded"),
            ("skills/large", "large", "excluded"),
        ]
        assert opened.content.notices == ["the exclusion absent matches no skill"]


def test_names_that_clash_only_as_they_are_read_are_explained(repo):
    for name in ("zoho-mail", "zoho_mail"):
        make_skill(repo.folder / "skills", name)
    assert "zoho_mail is read as zoho-mail, and skills/zoho-mail" in fetched(str(repo.folder))[1]


def test_plugin_manifests_are_read(repo, source):
    remote = {"source": "git-subdir", "url": "team/far", "ref": "v2", "path": "plugin"}
    plugins = [
        {"name": "kit", "source": "./kit", "skills": ["./fixtures/listed", "./absent", "../.."]},
        {"name": "far", "source": remote},
    ]
    write(
        repo.folder,
        {
            ".claude-plugin/marketplace.json": {"plugins": plugins},
            ".claude-plugin/plugin.json": "{",
            "kit/.claude-plugin/plugin.json": {"name": "kit", "mcpServers": {"a": {}}},
            "kit/hooks/hooks.json": {},
            "kit/fixtures/listed/SKILL.md": skill_md("listed"),
            "LICENSE": "Free.",
        },
    )
    skills, notices = fetched(text := source())
    assert set(skills) == {"greeter", "listed"}
    for words in (
        "could not read .claude-plugin/plugin.json",
        "hooks (in kit); MCP servers (in kit)",
        "far (https://github.com/team/far@v2#plugin)",
        "kit/absent",
    ):
        assert words in notices
    with Fetcher().open(parse_ref(f"{text}#skills")) as opened:
        tree, top = opened.content.tree, opened.content.top
        assert tree.read(top, "LICENSE").read() == b"Free."
        assert opened.content.file_names("") == ["LICENSE"]
        assert tree.read(top, "../repo.zip") is None


def test_a_projects_installed_skills_are_not_its_own(repo, source):
    write(
        repo.folder,
        {
            ".agents/skills/.skillkit-installed.json": {"format": 1, "skills": {"ours": ""}},
            "skills-lock.json": {"skills": {"theirs": {}}},
            **{f".agents/skills/{n}/SKILL.md": skill_md(n) for n in ("ours", "theirs", "own")},
        },
    )
    skills, notices = fetched(text := source())
    assert set(skills) == {"greeter", "own"}
    assert "installed from elsewhere: .agents/skills/ours, .agents/skills/theirs" in notices
    assert set(fetched(f"{text}#.agents/skills")[0]) == {"ours", "theirs", "own"}


def test_a_source_has_limits_of_its_own(repo, source, monkeypatch):
    make_skill(repo.folder / "skills", "other")
    write(repo.folder, {f"code/{number}": "" for number in range(9)})
    text = source()
    monkeypatch.setattr(limits, "MAX_ENTRIES", 5)
    assert len(fetched(text)[0]) == 2
    for limit in ("MAX_SOURCE_UNPACKED_BYTES", "MAX_SOURCE_ENTRIES"):
        monkeypatch.setattr(limits, limit, 5)
        with pytest.raises(LimitError, match=r"add up to|the source has more"):
            fetched(text)


def test_a_missing_folder_is_not_found(repo, source):
    make_skill(repo.folder / "skills", "other")
    with pytest.raises(NotFoundError):
        fetched(f"{source()}#skills/gone")


@pytest.mark.parametrize("source", ["folder", "zip"], indirect=True)
def test_every_command_counts_alike(repo, source):
    make_skill(repo.skill, "inner", description="Counts words.", files={"a.md": "A"})
    link(repo.folder, {".codex/hello": "../skills/greeter", "skills/greeter/a.md": "../../a.md"})
    write(repo.folder, {"a.md": "A"})
    text = source()
    for command in ("validate", "scan"):
        done = CliRunner().invoke(main, [command, "--json", text])
        assert [each["findings"] for each in json.loads(done.stdout)["skills"]] == [[], []]
    skills = load(text)
    shutil.rmtree(Cache().root)
    assert [each.name for each in load_pinned(skills.pins())] == ["greeter", "inner"]


@pytest.mark.parametrize("source", ["folder", "git"], indirect=True)
def test_a_pin_made_without_shared_files_still_restores(repo, source):
    write(repo.folder, {"docs/api.md": "API"})
    link(repo.skill, {"docs": "../../docs"})
    [skill] = fetched(source())[0].values()
    pin = Pin("greeter", read_folder(repo.skill).digest, skill.pin.ref)
    assert tree(restored(pin).folder).keys() == {"SKILL.md", "run.sh"}


def test_a_zip_of_one_skill_may_not_link_out(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("SKILL.md", skill_md())
        entry = zipfile.ZipInfo("key")
        entry.external_attr = 0o120777 << 16
        archive.writestr(entry, "../key")
    with pytest.raises(BundleError, match=r"is a link to \.\./key"):
        fetched(str(tmp_path / "a.zip"))


def test_validate_says_how_many_skills_can_be_used(tmp_path):
    make_skill(tmp_path / "a/b", body="Other.\n")
    make_skill(tmp_path / "z")
    write(tmp_path, {"bad/SKILL.md": "# Notes\n"})
    output = CliRunner().invoke(main, ["validate", str(tmp_path)]).output
    assert f"the skill at {tmp_path}/z/greeter is named" in output
    assert "Usable: 1, without 1 that cannot be read and 1 whose name is taken" in output


def test_stage_counts_warnings_past_the_first_thirty(tmp_path):
    skill = make_skill(tmp_path, files={f"{number}.pyc": "" for number in range(32)})
    done = CliRunner().invoke(main, ["stage", str(skill), "--into", str(tmp_path / "out")])
    assert done.stderr.count("left out") == 30
    assert "and 2 more" in done.stderr
