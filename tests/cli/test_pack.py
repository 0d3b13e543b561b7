import os

from skillkit.bundle import open_bundle, read_folder
from tests.support.skills import make_skill, tree


def test_packing_twice_in_place_gives_the_same_zip(skillkit, tmp_path):
    folder = make_skill(tmp_path, files={".env": "KEY=1", "run.sh": "#!"})
    assert "Left out .env: may hold secrets" in skillkit("pack", ".", cwd=folder).stderr
    first = (folder / "greeter.zip").read_bytes()
    os.utime(folder / "run.sh", (1e9, 1e9))
    done = skillkit.json("pack", ".", "--json", cwd=folder)
    assert (folder / "greeter.zip").read_bytes() == first
    assert done["files"] == ["SKILL.md", "run.sh"]
    with open_bundle(folder / "greeter.zip") as bundle:
        assert (bundle.digest, bundle.folder_name) == (done["digest"], "greeter")


def test_a_refusal_writes_nothing(skillkit, tmp_path):
    make_skill(tmp_path, "good")
    make_skill(tmp_path, "bad", description="Use when: asked")
    before = tree(tmp_path)
    assert "unquoted-colon" in skillkit("pack", "bad", "-o", "out.zip", code=1).stderr
    assert "not a zip" in skillkit("pack", "good", "-o", "good/SKILL.md", code=1).stderr
    assert tree(tmp_path) == before


def test_many_omissions_are_told_briefly(skillkit, tmp_path):
    logs = {f"{number}.log": "" for number in range(9)}
    make_skill(tmp_path, files={".skillignore": "*.log", **logs})
    done = skillkit("pack", "greeter")
    assert "4.log and 4 more: listed in .skillignore" in done.stderr
    assert "Packed 1 file " in done.stdout


def test_the_default_path_is_the_current_folder(skillkit, tmp_path):
    folder = make_skill(tmp_path)

    assert skillkit.json("pack", "--json", cwd=folder)["digest"] == read_folder(folder).digest
    assert (folder / "greeter.zip").is_file()
