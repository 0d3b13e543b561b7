"""What stands in for executable bits on Windows, and which paths are refused there."""

import os
import shutil

import pytest

from skillkit import files
from skillkit.bundle import BundleFile, from_files, read_folder
from skillkit.bundle.files import unpacked
from skillkit.bundle.files.paths import windows_fault
from skillkit.bundle.files.unpacked import read_contents, unpack
from skillkit.errors import BundleError
from skillkit.install import copies
from skillkit.transaction import skill_step
from tests.support.skills import make_skill, skill_md

SCRIPT = b"#!/bin/sh\n"
BUNDLE = from_files(
    [
        BundleFile.from_bytes("SKILL.md", skill_md().encode()),
        BundleFile.from_bytes("library.sh", SCRIPT),
        BundleFile.from_bytes("café", b"\0", executable=True),
    ]
)


@pytest.fixture
def on_windows(monkeypatch):
    for module in (files, unpacked, copies):
        monkeypatch.setattr(module, "ON_WINDOWS", True)


@pytest.mark.parametrize(
    "path",
    ["CON", "a/nul.txt", "Aux /b", "com1.tar.gz", "LPT²", "conout$", "a:b", "a?", "a./b", "a "],
)
def test_windows_cannot_hold(path):
    assert windows_fault(path)


@pytest.mark.parametrize("path", ["icon", "console.md", "a.con", "com10", ".a/b c.md", "nul-x/a"])
def test_windows_can_hold(path):
    assert windows_fault(path) is None


def test_such_a_path_is_refused_before_anything_is_written(on_windows, tmp_path):
    bundle = from_files([*BUNDLE.files, BundleFile.from_bytes("z/c:x", b"")])
    with pytest.raises(BundleError, match="Windows cannot hold the path 'z/c:x'"):
        unpack(bundle, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(BundleError, match="name of a device"):
        skill_step(tmp_path / "nul", None, tmp_path, bundle.digest)


def test_other_systems_take_such_a_path(tmp_path):
    bundle = from_files([*BUNDLE.files, BundleFile.from_bytes("z/c:x", b"")])
    assert unpack(bundle, tmp_path / "out") == bundle.digest


def test_in_an_authors_folder_a_shebang_makes_a_file_executable(on_windows, tmp_path):
    folder = make_skill(tmp_path, files={"a.sh": SCRIPT, "b.bat": "rem", "c.rs": "#![no_std]"})
    (folder / "a.sh").chmod(0o644)
    (folder / "b.bat").chmod(0o755)
    assert [file.path for file in read_folder(folder).files if file.executable] == ["a.sh"]


def test_an_unpacked_skill_keeps_its_modes_through_a_copy(on_windows, tmp_path):
    assert unpack(BUNDLE, tmp_path / "first") == BUNDLE.digest
    assert not (tmp_path / "first/café").stat().st_mode & 0o100
    copy = shutil.copytree(tmp_path / "first", tmp_path / "second")
    assert read_contents(copy).fingerprint == read_folder(copy).digest == BUNDLE.digest


def test_an_edit_is_found_even_if_it_keeps_the_time(on_windows, tmp_path):
    unpack(BUNDLE, tmp_path / "out")
    before = (file := tmp_path / "out/café").stat()
    file.write_bytes(b"\1")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_contents(tmp_path / "out").fingerprint != BUNDLE.digest


@pytest.mark.parametrize(
    ("path", "content", "is_intact"),
    [("café", b"\0", True), ("café", b"\1", False), ("cafe\u0301", b"\0", False)],
)
def test_a_checkout_may_lose_only_its_modes(on_windows, tmp_path, path, content, is_intact):
    unpack(BUNDLE, tmp_path / "out")
    for name, data in (("café", b"\0"), (path, content)):
        (tmp_path / "out" / name).write_bytes(data)
    found = read_contents(tmp_path / "out")
    assert found.fingerprint != BUNDLE.digest
    assert copies.compare(BUNDLE, found).is_intact is is_intact


def test_a_program_is_never_taken_from_the_current_folder(on_windows, tmp_path, monkeypatch):
    (tmp_path / "git.exe").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f".{os.pathsep}")
    with pytest.raises(FileNotFoundError):
        files.find_program("git")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert files.find_program("git") == str(tmp_path / "git.exe")
