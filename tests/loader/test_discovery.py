import json
import shutil

import pytest

from skillkit import load
from skillkit.loader import discover, discovery, load_pinned
from tests.support.skills import make_skill


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def installed(project):
    (project / ".agents/skills").mkdir(parents=True)
    return project / ".agents/skills"


def names(skills):
    return [skill.name for skill in skills]


def test_looks_from_the_workspace_up_to_the_repository_then_at_home(project, user_home):
    make_skill(project / "app/.agents/skills", "near")
    make_skill(project / ".agents/skills/group/inner", "grouped")
    make_skill(project / ".claude/skills", "claude")
    make_skill(user_home / ".agents/skills", "mine")
    make_skill(user_home / ".claude/skills", "my-claude")
    make_skill(project.parent / ".agents/skills", "above")
    make_skill(project / "other/.agents/skills", "beside")

    skills = discover(project / "app")

    assert names(skills) == ["near", "grouped", "claude", "mine", "my-claude"]
    assert not skills.warnings


def test_outside_a_repository_only_the_workspace_counts(tmp_path):
    make_skill(tmp_path / ".agents/skills", "above")
    make_skill(tmp_path / "work/.agents/skills", "here")

    assert names(discover(tmp_path / "work")) == ["here"]


def test_the_home_folder_can_be_the_workspace(user_home, tmp_path):
    (user_home / ".agents/skills").mkdir(parents=True)
    (user_home / ".agents/skills/greeter").symlink_to(make_skill(tmp_path))

    skills = discover(user_home)

    assert (names(skills), skills.warnings) == (["greeter"], ())


def test_a_named_skill_beats_the_projects_which_beats_the_users(project, installed, user_home):
    named = make_skill(project, body="Named.")
    ours = make_skill(installed, body="Project.")
    users = make_skill(user_home / ".agents/skills", body="User.")

    skills = load(named) | discover(project)

    assert [skill.path for skill in skills] == [str(named)]
    assert skills.warnings == (
        f"skipped {users}: {ours} is also named greeter",
        f"skipped {ours}: {named} is also named greeter",
    )


def test_links_and_copies_of_one_skill_load_once_and_quietly(project, installed, user_home):
    folder = make_skill(installed)
    (project / ".claude/skills").mkdir(parents=True)
    (project / ".claude/skills/greeter").symlink_to("../../.agents/skills/greeter")
    (installed / "again").symlink_to(".")
    shutil.copytree(folder, user_home / ".claude/skills/greeter")

    skills = discover(project)

    assert (names(skills), skills.warnings) == (["greeter"], ())


@pytest.mark.parametrize("link", [".agents", ".agents/skills", ".agents/skills/greeter"])
def test_a_projects_link_cannot_bring_in_files_from_outside(project, tmp_path, link):
    make_skill(tmp_path / "private/.agents/skills")
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(tmp_path / "private" / link)

    skills = discover(project)

    [warning] = skills.warnings
    assert not skills
    assert "outside the project" in warning


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("bad/SKILL.md", b"---\nname: bad\n---\n", "description"),
        ("bad/SKILL.md", b"# No frontmatter", "---"),
        ("bad/SKILL.md", "---\nname: bad\n---\n".encode("utf-16"), "UTF-16"),
        ("bad/scripts/run.py", b"", "no SKILL.md"),
        ("bad/SKILL.md.txt", b"", "no SKILL.md"),
        ("bad.zip", b"", "must be a folder"),
        ("SKILL.md", b"", "must be a folder"),
        ("bad/2/3/4/5/6/7/SKILL.md", b"", "6 folders deep"),
    ],
)
def test_what_cannot_load_is_one_warning(project, installed, path, content, cause):
    make_skill(installed)
    (installed / "README.md").touch()
    (installed / path).parent.mkdir(parents=True, exist_ok=True)
    (installed / path).write_bytes(content)

    skills = discover(project)

    [warning] = skills.warnings
    assert names(skills) == ["greeter"]
    assert str(installed / path.split("/")[0]) in warning
    assert cause in warning


@pytest.mark.parametrize("target", ["nowhere", "bad"])
def test_a_broken_link_is_a_warning(project, installed, target):
    (installed / "bad").symlink_to(target)

    [warning] = discover(project).warnings

    assert warning.startswith(f"skipped {installed / 'bad'}: ")


def test_only_folders_that_are_not_skills_are_limited(project, installed, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_OTHER_FOLDERS", 3)
    (installed / "clutter/1/2/3").mkdir(parents=True)
    for number in range(5):
        make_skill(installed, f"skill-{number}")

    skills = discover(project)

    [warning] = skills.warnings
    assert len(skills) == 5
    assert "may have missed skills" in warning


def test_forgiven_faults_do_not_flood(project, installed):
    for number in range(9):
        make_skill(installed, f"skill-{number}").rename(installed / f"other-{number}")

    skills = discover(project)

    assert (len(skills), len(skills.warnings)) == (9, 6)
    assert skills.warnings[-1].startswith("4 more warnings")


def test_a_folders_name_need_not_be_utf8(project, installed):
    make_skill(installed / "caf\udce9")

    skills = discover(project)

    assert names(load_pinned(json.loads(json.dumps(skills.pins())))) == ["greeter"]


@pytest.mark.parametrize(
    ("key", "policy", "implicit"),
    [
        ("disable-model-invocation: true", "", False),
        ('disable-model-invocation: "True"', "", False),
        ("disable-model-invocation: false", "", True),
        ("", "policy:\n  allow_implicit_invocation: false\n", False),
        ("", "\ufeffpolicy:\r\n  allow_implicit_invocation: No\r\n", False),
        ("", "policy: {allow_implicit_invocation: true}", True),
        ("", "interface: {display_name: Greeter}", True),
        ("", "policy: [", False),
    ],
)
def test_an_author_can_keep_a_skill_from_the_model(tmp_path, key, policy, implicit):
    files = {"agents/openai.yaml": policy}

    skills = load(make_skill(tmp_path, description=f"Greets.\n{key}", files=files))

    assert bool(skills.catalog()) == bool(skills.search("greeter")) == implicit
    assert any("$greeter" in warning for warning in skills.warnings) != implicit
    assert len(skills.mounts()) == 1
