import json
import shutil

import pytest

from skillkit import load
from skillkit.errors import IntegrityError, NotFoundError
from skillkit.loader import load_pinned
from skillkit.sources.cache import Cache
from tests.support.skills import make_skill


def saved(skills):
    return json.loads(json.dumps(skills.pins()))


def test_an_edit_does_not_reach_a_pinned_skill(tmp_path):
    skills = load(make_skill(tmp_path, body="Before."))
    make_skill(tmp_path, body="After.")

    again = load_pinned(saved(skills))

    assert list(again) == list(skills)
    assert again.pins() == skills.pins()
    assert again[0].read_text().endswith("Before.")


def test_a_skill_keeps_the_name_that_its_folder_gave_it(tmp_path):
    folder = make_skill(tmp_path, files={"SKILL.md": "---\ndescription: Greets.\n---\n"})

    assert load_pinned(saved(load(folder)))[0].name == "greeter"


def test_a_damaged_copy_is_mended_from_its_path_in_any_folder(tmp_path, monkeypatch):
    make_skill(tmp_path, body="Intact.")
    monkeypatch.chdir(tmp_path)
    skills = load("./greeter")
    (skills[0].folder / "SKILL.md").write_text("Damaged.")
    monkeypatch.chdir("/")

    assert load_pinned(saved(skills))[0].read_text().endswith("Intact.")


@pytest.mark.parametrize("change", [shutil.rmtree, lambda folder: (folder / "new.txt").touch()])
def test_lost_content_is_an_error_and_nothing_stands_in(tmp_path, change):
    folder = make_skill(tmp_path)
    pins = saved(load(folder))
    shutil.rmtree(Cache().root)
    change(folder)

    with pytest.raises(NotFoundError, match=r"greeter as it was .* no longer in the cache"):
        load_pinned(pins)


def test_the_registry_gives_back_the_old_version(tmp_path, registry, skillkit):
    skillkit("publish", str(make_skill(tmp_path, body="First.")))
    pins = saved(load("greeter"))
    skillkit("publish", str(make_skill(tmp_path, body="Second.")))
    shutil.rmtree(Cache().root)

    with pytest.raises(NotFoundError, match="cannot get back greeter@1"):
        load_pinned(pins, offline=True)
    again = load_pinned(pins)

    assert again.pins() == pins
    assert again[0].read_text().endswith("First.")
    assert load("greeter")[0].read_text().endswith("Second.")


@pytest.mark.parametrize("damage", [{"digest": "sha256:../.."}, {"name": "../x"}, {"ref": None}])
def test_a_damaged_pin_is_refused(tmp_path, damage):
    [pin] = saved(load(make_skill(tmp_path)))

    with pytest.raises(IntegrityError, match="damaged"):
        load_pinned([pin | damage])
