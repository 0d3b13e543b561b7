import hashlib
import os

import pytest

from skillkit.bundle import find_skills, open_bundle, read_folder, unpack, validate
from skillkit.bundle.files import limits
from skillkit.errors import BundleError, LimitError
from tests.support.skills import make_skill, skill_md, tree


def paths(items):
    return [item.path for item in items]


def test_the_digest_is_the_documented_one(tmp_path):
    folder = make_skill(tmp_path, files={"cafe\u0301.sh": "#!"})
    listing = (
        f"644 {hashlib.sha256(skill_md().encode()).hexdigest()} SKILL.md\n"
        f"755 {hashlib.sha256(b'#!').hexdigest()} caf\u00e9.sh\n"
    )
    assert read_folder(folder).digest == f"sha256:{hashlib.sha256(listing.encode()).hexdigest()}"


def test_junk_and_pipes_are_left_out_and_named(tmp_path):
    names = [".env", ".env.local", ".env.example", ".git/HEAD", "a/node_modules/b/c", "a/SKILL.md"]
    folder = make_skill(tmp_path, files=dict.fromkeys(names, ""))
    os.mkfifo(folder / "pipe")
    bundle = read_folder(folder)
    assert paths(bundle.files) == [".env.example", "SKILL.md", "a/SKILL.md"]
    assert paths(bundle.left_out) == [".env", ".env.local", ".git", "a/node_modules", "pipe"]
    assert validate(bundle).findings == ()


def test_links_inside_the_skill_become_real_files(tmp_path):
    folder = make_skill(tmp_path, files={"bin/run": "#!"})
    (folder / "run").symlink_to("bin/run")
    (folder / "tools").symlink_to("bin")
    unpack(read_folder(folder), tmp_path / "out")
    assert tree(tmp_path / "out")["run"] == tree(tmp_path / "out")["tools/run"] == (b"#!", True)
    assert not (tmp_path / "out/run").is_symlink()


@pytest.mark.parametrize("target", ["../outside", "..", ".", "absent", "link", ".env"])
def test_other_links_are_errors_and_are_not_followed(tmp_path, target):
    (tmp_path / "outside").write_text("private")
    folder = make_skill(tmp_path, files={".env": "private"})
    (folder / "link").symlink_to(target)
    bundle = read_folder(folder)
    assert [(error.rule, error.file) for error in validate(bundle).errors] == [("bad-link", "link")]
    assert paths(bundle.files) == ["SKILL.md"]


@pytest.mark.parametrize(
    ("names", "rule"),
    [
        (["a.md", "A.md"], "path-collision"),
        (["Docs/a", "docs/b", "docs/c"], "path-collision"),
        (["\u00e9", "e\u0301"], "path-collision"),
        (["a\\b"], "bad-path"),
        (["a\nb"], "bad-path"),
        (["caf\udce9"], "bad-path"),
    ],
)
def test_paths_that_do_not_travel_are_errors(tmp_path, names, rule):
    bundle = read_folder(make_skill(tmp_path, files=dict.fromkeys(names, "")))
    assert [error.rule for error in validate(bundle).errors] == [rule]


@pytest.mark.parametrize(
    ("count", "size", "words"),
    [
        (1, limits.MAX_FILE_BYTES + 1, "25 MB"),
        (8, limits.MAX_FILE_BYTES, "200 MB"),
        (2000, 0, "2,000"),
    ],
)
def test_limits(tmp_path, count, size, words):
    folder = make_skill(tmp_path)
    for number in range(count):
        with (folder / str(number)).open("wb") as file:
            file.truncate(size)
    with pytest.raises(LimitError, match=words):
        read_folder(folder)


def test_unpack_gives_the_digest_of_what_it_wrote(tmp_path):
    folder = make_skill(tmp_path, files={"z": "short"})
    bundle = read_folder(folder)
    assert unpack(bundle, tmp_path / "same") == bundle.digest
    (folder / "z").write_text("other")
    assert unpack(bundle, tmp_path / "edited") == read_folder(folder).digest != bundle.digest
    (folder / "z").write_text("longer than it was")
    with pytest.raises(BundleError, match="cannot read z"):
        unpack(bundle, tmp_path / "out")


def test_unpack_never_overwrites(tmp_path):
    other = make_skill(tmp_path, "other")
    before = tree(other)
    with pytest.raises(FileExistsError):
        unpack(read_folder(make_skill(tmp_path)), other)
    assert tree(other) == before


def test_open_bundle_takes_a_skill_file_and_never_waits_on_a_pipe(tmp_path):
    folder = make_skill(tmp_path, files={"a": ""})
    with open_bundle(folder / "SKILL.md") as bundle:
        assert bundle.digest == read_folder(folder).digest
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BundleError, match="not a file or a folder"), open_bundle(tmp_path / "pipe"):
        pass


def test_find_skills(tmp_path):
    hidden = make_skill(tmp_path / ".claude/skills")
    outer = make_skill(tmp_path, "outer", files={"template/SKILL.md": ""})
    make_skill(tmp_path / "node_modules")
    (tmp_path / "linked").symlink_to(outer)
    (tmp_path / "loop").symlink_to(".")
    assert find_skills(tmp_path) == [hidden, outer]
