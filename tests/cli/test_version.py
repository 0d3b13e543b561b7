from tests.client.helpers import dead_address, publish
from tests.support.skills import make_skill, skill_md, tree


def test_a_bump_keeps_line_ends_and_the_mode(skillkit, tmp_path):
    before = skill_md(version="1.0.9").replace("\n", "\r\n").encode()
    folder = make_skill(tmp_path, files={"SKILL.md": before})
    (folder / "SKILL.md").chmod(0o600)
    done = skillkit.json("version", "greeter", "patch", "--json")
    assert done == {"path": "greeter", "version": "1.0.10", "previous": "1.0.9"}
    assert tree(folder) == {"SKILL.md": (before.replace(b"1.0.9", b"1.0.10"), False)}
    assert (folder / "SKILL.md").stat().st_mode & 0o777 == 0o600
    assert skillkit("version", "greeter").stdout == "1.0.10\n"


def test_a_version_that_is_not_semantic_can_be_replaced_but_not_bumped(skillkit, tmp_path):
    folder = make_skill(tmp_path, version="soon")
    assert "not a semantic version" in skillkit("version", folder, "minor", code=1).stderr
    skillkit("version", folder, "later", code=2)
    skillkit("version", folder, "2.1")
    assert (folder / "SKILL.md").read_text() == skill_md(version="2.1.0")


def test_suggests_the_bump_from_the_published_version(skillkit, tmp_path, registry):
    folder = make_skill(tmp_path, version="1.2.0")
    assert "default/greeter is not published" in skillkit("version", folder).stderr
    publish(folder)
    make_skill(tmp_path, version="1.2.1", files={"scripts/wave.py": ""})

    done = skillkit("version", "greeter")

    assert done.stdout == "1.2.1\n"
    assert "minor bump: skillkit version greeter 1.3.0\n  minor: scripts/wave.py" in done.stderr
    make_skill(tmp_path, version="2.0.0")
    advice = skillkit.json("version", folder, "--json")
    assert (advice["suggestion"]["part"], advice["suggested_version"]) == ("minor", "2.0.0")


def test_shows_the_version_without_a_registry(skillkit, tmp_path):
    folder = make_skill(tmp_path, version="1.2.0")
    assert "no registry is set" in skillkit("version", folder).stderr
    with dead_address() as url:
        done = skillkit("version", folder, "--registry", url)
    assert done.stdout == "1.2.0\n"
    assert "No suggestion: cannot reach" in done.stderr


def test_version_and_diff_default_to_the_current_folder(skillkit, tmp_path, registry):
    (tmp_path / "SKILL.md").write_text(skill_md(version="1.2.0"))
    publish(make_skill(tmp_path / ".git", version="1.2.0"))  # A place that bundles leave out.

    assert skillkit("version").stdout == "1.2.0\n"
    assert skillkit("version", "minor").stdout == "1.3.0\n"
    assert '"1.2.0" -> "1.3.0"' in skillkit("diff").stdout


def test_advice_knows_of_a_published_prerelease(skillkit, tmp_path, registry):
    publish(make_skill(tmp_path, version="1.0.0"))
    publish(make_skill(tmp_path / "my skills", version="2.0.0-rc.1", body="Wave."))
    advice = skillkit("version", "my skills/greeter").stderr
    assert "nothing changed since default/greeter@2.0.0-rc.1" in advice

    make_skill(tmp_path / "my skills", version="2.0.0-rc.1", body="Bow.")
    advice = skillkit("version", "my skills/greeter").stderr

    assert "2.0.0-rc.1 is taken" in advice
    assert "skillkit version 'my skills/greeter' 2.0.0\n" in advice
