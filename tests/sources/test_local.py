"""What a folder's links may reach, and checkouts that were made on other systems."""

import shutil

import pytest

from skillkit.bundle import find_skills, open_bundle
from skillkit.errors import IntegrityError
from skillkit.sources import Fetcher, path_ref
from tests.sources.test_finding import fetched, link, restored, write
from tests.support.skills import make_skill, tree


def files_of(path):
    with open_bundle(path) as bundle:
        return {file.path for file in bundle.files} - {"SKILL.md", "run.sh"}


def test_without_git_the_named_folder_is_the_source_and_stays_so(tmp_path):
    skill = make_skill(tmp_path / "set")
    write(tmp_path, {"set/api.md": "API"})
    link(skill, {"api.md": "../api.md"})
    assert files_of(skill) == set()
    [found] = fetched(str(tmp_path / "set"))[0].values()
    assert found.pin.ref.canonical == f"{tmp_path}/set#greeter"
    assert "api.md" in tree(restored(found.pin).folder)


def test_a_hash_may_follow_the_current_folder_or_be_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    link(make_skill(tmp_path / "C#"), {"api.md": "../api.md"})
    write(tmp_path, {"C#/api.md": "API"})
    for text, own in ((".", "./#C#/greeter"), ("./C#", "./C##greeter")):
        [found] = fetched(text)[0].values()
        assert found.pin.ref.canonical == own
        assert "api.md" in tree(restored(found.pin).folder)
    assert set(fetched("./C#/greeter")[0]) == {"greeter"}


def test_only_a_tracked_link_reaches_beyond_the_named_folder(repo):
    write(repo.folder, {"docs/a.md": "", ".gitignore": "*.key\nvendor\n"})
    link(repo.skill, {"docs": "../../docs", "key": "../../docs/b.key"})
    repo.commit()
    write(repo.folder, {"docs/b.key": "", "docs/draft.md": ""})
    assert files_of(repo.skill) == {"docs/a.md"}
    assert files_of(repo.folder / "#skills/greeter") == {"docs/a.md", "docs/draft.md"}

    downloaded, ignored = make_skill(repo.folder, "new"), make_skill(repo.folder / "vendor")
    link(downloaded, {"a": "../docs/a.md"})
    link(ignored, {"a": "../../docs/b.key"})
    assert files_of(downloaded) == files_of(repo.folder / "#vendor/greeter") == set()


def test_a_checkouts_own_settings_run_no_program(repo, tmp_path):
    write(repo.folder, {"a.md": ""})
    link(repo.skill, {"a.md": "../../a.md"})
    repo.commit()
    repo.git("config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert files_of(repo.skill) == {"a.md"}
    assert not (tmp_path / "ran").exists()


def test_the_home_folder_is_no_source(user_home):
    write(user_home, {".ssh/key": ""})
    link(make_skill(user_home), {"key": "../.ssh/key"})
    assert files_of(user_home / "#greeter") == set()


def test_only_the_users_own_link_leads_to_a_skill_elsewhere(repo, tmp_path):
    private = make_skill(tmp_path, "private")
    link(repo.folder, {"skills/linked": private, "skills/greeter/skills/inner": private})
    assert find_skills(repo.folder) == [repo.skill, repo.folder / "skills/linked"]
    repo.commit()
    skills, notices = fetched(str(repo.folder))
    assert set(skills) == {"greeter"}
    assert "skills/linked: it is a link to a skill that is outside the source" in notices


def test_a_checkout_without_links_reads_like_one_with_them(repo, tmp_path):
    write(repo.folder, {"docs/a.md": "A"})
    link(repo.folder, {"skills/greeter/docs": "../../docs", ".codex/hi": "../skills/greeter"})
    repo.commit()
    repo.git("clone", "--config", "core.symlinks=false", ".", clone := tmp_path / "clone")
    assert not (clone / ".codex/hi").is_symlink()
    [ours], [theirs] = fetched(str(clone))[0].values(), fetched(repo.url)[0].values()
    assert ours.pin.digest == theirs.pin.digest


@pytest.mark.parametrize("attributes", ["", "*.sh eol=lf\n"])
@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_a_checkout_with_other_line_ends_and_modes_matches_its_pin(repo, attributes, mode):
    files = {f"{number}.py": "#!/bin/python\n" for number in range(12)}
    make_skill(repo.skill.parent, files={**files, "a.png": b"\0\r\n\n"})
    (repo.skill / "3.py").chmod(0o644)
    write(repo.folder, {".gitattributes": attributes})
    repo.commit()
    pin, original = Fetcher().fetch_one(path_ref(repo.skill)).pin, tree(repo.skill)
    shutil.rmtree(repo.skill)
    repo.git("-c", "core.autocrlf=true", "checkout", "--", ".")
    for file in repo.skill.iterdir():
        file.chmod(mode)
    assert b"\r\n" in (repo.skill / "SKILL.md").read_bytes()
    assert Fetcher().source_matches(pin)
    assert tree(restored(pin).folder) == original

    (repo.skill / "0.py").write_text("edited")
    assert not Fetcher().source_matches(pin)
    with pytest.raises(IntegrityError, match="Windows line ends"):
        restored(pin)


def test_a_pin_made_on_windows_matches_a_checkout_with_lf(tmp_path):
    file = make_skill(tmp_path) / "SKILL.md"
    lf = file.read_bytes()
    file.write_bytes(crlf := lf.replace(b"\n", b"\r\n"))
    pin = Fetcher().fetch_one(path_ref(file.parent)).pin
    file.write_bytes(lf)
    assert (restored(pin).folder / "SKILL.md").read_bytes() == crlf


@pytest.mark.slow
def test_a_repository_without_its_scheme_is_recognised(skillkit, tmp_path):
    def refusal():
        return skillkit("add", "example.com/acme/skills", code=1).stderr

    assert refusal().endswith("write https://example.com/acme/skills\n")
    (tmp_path / "example.com").mkdir()
    assert "https://" not in refusal()
