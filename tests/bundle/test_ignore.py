import os
import shutil
from pathlib import Path

import pytest

from skillkit.bundle import open_bundle, read_folder
from skillkit.errors import BundleError
from tests.support.skills import make_skill

FILES = ["a.log", "keep.log", "out/keep.log", "src/out", "src/é.txt"]


@pytest.mark.parametrize(
    ("patterns", "dropped"),
    [
        ("*.log\n!keep.log\n", ["a.log"]),
        ("\ufeffa.log\r\n\r\n# Why *.*.*\r\n/keep.log  \r\n", ["a.log", "keep.log"]),
        ("out/\r!out/keep.log\r", ["out/keep.log"]),
        ("src/**\n!src/out\n", ["src/é.txt"]),
        ("*\n!/SKILL.md\n!src/\n!out", ["a.log", "keep.log", "out/keep.log", "src/é.txt"]),
        ("e\u0301.txt", ["src/é.txt"]),
        ("*\n!*/\n!*.log\n!/SKILL.md\n!.env", ["src/out", "src/é.txt"]),
    ],
)
def test_a_folder_and_its_zip_leave_out_the_same(tmp_path, patterns, dropped):
    files = dict.fromkeys([*FILES, ".env"], "x") | {".skillignore": patterns}
    bundle = read_folder(make_skill(tmp_path, files=files))
    assert {file.path for file in bundle.files} == {"SKILL.md", *FILES} - set(dropped)
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "greeter")
    with open_bundle(Path(archive)) as zipped:
        assert (zipped.digest, zipped.left_out) == (bundle.digest, bundle.left_out)


def test_a_name_that_is_not_utf8_is_ignored_or_reported(tmp_path):
    names = [os.fsdecode(name.encode("cp1252")) for name in ("café.log", "café.txt")]
    folder = make_skill(tmp_path, files=dict.fromkeys(names, "x") | {".skillignore": "*.log"})
    assert [(each.rule, each.file) for each in read_folder(folder).findings] == [
        ("bad-path", names[1])
    ]


def test_an_ignored_folder_is_not_walked_but_a_link_into_it_is_refused(tmp_path):
    folder = make_skill(tmp_path, files={".skillignore": "private/", "private/key": "x"})
    (folder / "private/broken").symlink_to("nowhere")
    (folder / "key").symlink_to("private/key")
    assert [(each.rule, each.file) for each in read_folder(folder).findings] == [
        ("bad-link", "key")
    ]


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        ("*.md", "leaves out SKILL.md"),
        ("a\n".encode("utf-16"), "not UTF-8"),
        ("a\ncafé".encode("cp1252"), ":2: the file is not UTF-8"),
        ("docs\\notes", "backslash"),
        ("./notes", "matches nothing"),
        ("notes # private", "comment"),
        ("notes\xa0", "blank space"),
        ("notes\\", "not a pattern"),
        ("*a*a*a*a*a*b", "stars"),
        pytest.param("a\n" * 9000, "16 KB", id="large"),
    ],
)
def test_patterns_that_would_mislead_are_refused(tmp_path, patterns, words):
    with pytest.raises(BundleError, match=words):
        read_folder(make_skill(tmp_path, files={".skillignore": patterns}))
