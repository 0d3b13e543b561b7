"""Which skills a trigger run takes as competitors."""

import pytest

from skillkit.errors import BundleError, NotFoundError
from skillkit.evals.triggers.competitors import load_competitors
from skillkit.loader import load
from tests.compatibility.sources import commit
from tests.support.skills import make_skill, skill_md


def competitors(folder, *among, offline=False):
    found = load_competitors(
        load(folder), folder, [*map(str, among)], registry=None, offline=offline
    )
    return sorted(each.name for each in found), "\n".join(found.warnings)


def with_key(name, line):
    return {"SKILL.md": skill_md(name).replace("description:", f"{line}\ndescription:")}


def test_the_default_is_the_repository_and_the_project_but_not_the_user(tmp_path, user_home):
    (tmp_path / ".git").mkdir()
    make_skill(tmp_path / "plugins/kit/skills", "cousin")
    make_skill(tmp_path / "tests/fixtures", "fixture")
    make_skill(tmp_path / ".claude/skills", "installed")
    (tmp_path / "skills-lock.json").write_text('{"skills": {"installed": {}}}')
    make_skill(user_home / ".claude/skills", "personal")

    assert competitors(make_skill(tmp_path / "skills")) == (["cousin", "installed"], "")


def test_outside_a_repository_only_the_folders_beside_it_compete(tmp_path):
    make_skill(tmp_path, "sibling")
    make_skill(tmp_path / "downloads/old", "stranger")

    assert competitors(make_skill(tmp_path)) == (["sibling"], "")


def test_a_skill_never_competes_with_itself(tmp_path):
    skill = make_skill(tmp_path / "new")
    copy, older = make_skill(tmp_path / "copy"), make_skill(tmp_path / "old", description="Waves.")

    assert competitors(skill, copy) == ([], "")
    assert competitors(skill, older) == ([], f"skipped {older}: {skill} is also named greeter")


@pytest.mark.parametrize("in_repository", [True, False])
def test_a_neighbour_that_cannot_compete_is_a_warning(tmp_path, in_repository):
    if in_repository:
        (tmp_path / ".git").mkdir()
    make_skill(tmp_path, "sound")
    make_skill(tmp_path, "broken", files={"SKILL.md": "No frontmatter."})
    make_skill(
        tmp_path, "needy", files=with_key("needy", "metadata:\n  skillkit-requires: team/absent")
    )
    make_skill(tmp_path, "manual", files=with_key("manual", "disable-model-invocation: true"))
    names, warnings = competitors(make_skill(tmp_path), offline=True)

    assert names == ["sound"]
    assert f"skipped {tmp_path}/broken" in warnings
    assert f"skipped {tmp_path}/needy" in warnings
    assert "may not choose: manual" in warnings


def test_a_reference_that_gives_nothing_is_an_error(tmp_path):
    with pytest.raises(BundleError, match="does not exist"):
        competitors(make_skill(tmp_path), tmp_path / "typo")


@pytest.mark.slow
def test_a_git_repository_gives_all_its_skills(tmp_path):
    for name in ("one", "two"):
        make_skill(tmp_path / "remote/skills", name)
    commit(tmp_path / "remote")

    assert competitors(make_skill(tmp_path), (tmp_path / "remote").as_uri()) == (["one", "two"], "")


@pytest.mark.slow
def test_published_skills_collections_and_namespaces_compete(tmp_path, registry, skillkit):
    skill = make_skill(tmp_path)
    published = [make_skill(tmp_path / "team", name, version="1.0.0") for name in ("one", "two")]
    skillkit("publish", *published, "--namespace", "team")
    skillkit("collection", "create", "team/kit", "team/two")

    assert competitors(skill, "team/one") == (["one"], "")
    assert competitors(skill, "team/kit") == (["two"], "")
    assert competitors(skill, "team/*") == (["one", "two"], "")
    with pytest.raises(NotFoundError, match="typo"):
        competitors(skill, "team/typo")
