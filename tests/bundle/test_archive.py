import io
import random
import stat
import struct
import tempfile
import tracemalloc
import warnings
import zipfile
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import (
    BundleFile,
    from_files,
    read_folder,
    read_zip,
    unpack,
    validate,
    write_zip,
)
from skillkit.bundle.files import limits
from skillkit.errors import BundleError, LimitError
from tests.support.skills import make_skill, skill_md, tree

SKILL = ("SKILL.md", skill_md().encode())
FILES = [SKILL, ("docs/café.md", b"text")]


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(out, "w", method) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return out


def entry(name, **attributes):
    info = zipfile.ZipInfo(name)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info


def altered(archive, offset, layout, value):
    """The zip with one field of its last directory entry overwritten."""
    data = bytearray(archive.getvalue())
    struct.pack_into(layout, data, data.rindex(b"PK\x01\x02") + offset, value)
    return io.BytesIO(data)


def loose(entries):
    return from_files(BundleFile.from_bytes(name, data) for name, data in entries)


def packed(bundle, folder):
    out = io.BytesIO()
    write_zip(bundle, out, folder=folder)
    return out


def under(folder):
    return [(f"{folder}{name}", data) for name, data in FILES]


LINK = (stat.S_IFLNK | 0o777) << 16


@pytest.mark.parametrize(
    "entries",
    [
        FILES[::-1],
        [("./", b""), *under("./")],
        [("g/", b""), *under("g/"), ("__MACOSX/g/._SKILL.md", b"x"), (".DS_Store", b"x")],
        [*under("g/"), ("g/.env", b"x"), (entry("g/node_modules/a", external_attr=LINK), b"b")],
        [(entry(name.replace("/", "\\"), create_system=0), data) for name, data in under("g/")],
        [SKILL, ("docs/cafe\u0301.md", b"text")],
        under("node_modules/"),
    ],
)
def test_the_digest_ignores_the_layout(entries):
    assert read_zip(zipped(entries, zipfile.ZIP_STORED)).digest == loose(FILES).digest


@pytest.mark.parametrize("read", [loose, lambda entries: read_zip(zipped(entries))])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("../a", '".."'),
        ("__MACOSX/../../a", '".."'),
        ("/a", "absolute"),
        ("C:a", "absolute"),
        ("..\\a", '".."|backslash'),
        ("a//b", "empty part"),
        ("a\x1bb", "control character"),
        ("a" * 256, "too long"),
        ("a/" * 64 + "a", "levels deep"),
        ("SKILL.md", "twice"),
        ("docs/cafe\u0301.md", "twice"),
        ("docs", "both a file and a folder"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_unsafe_paths_are_refused(read, name, words):
    with pytest.raises(BundleError, match=words):
        read([*FILES, (name, b"")])


@pytest.mark.parametrize(
    ("archive", "words"),
    [
        (zipped([SKILL, (entry("a", external_attr=LINK), b"b")]), "is a link"),
        (zipped([SKILL, (entry("..\\a", create_system=0), b"")]), '".."'),
        (zipped([SKILL, (entry("a", filename="a\0b"), b"")]), "control character"),
        (zipped(FILES, zipfile.ZIP_BZIP2), "other than deflate"),
        (altered(zipped(FILES), 8, "<H", 1), "encrypted"),
        (altered(zipped(FILES), 24, "<I", 2), "cannot read docs"),
        (altered(zipped(FILES), 24, "<I", 9), "cannot read docs"),
        (altered(zipped(FILES), 16, "<I", 0), "CRC"),
        (io.BytesIO(b"text"), "not a zip"),
    ],
)
def test_unsafe_or_damaged_zips_are_refused(archive, words):
    with pytest.raises(BundleError, match=words):
        read_zip(archive)


def test_limits_are_applied_before_anything_is_inflated():
    with pytest.raises(LimitError, match="25 MB"):
        read_zip(altered(zipped(FILES), 24, "<I", 2**31))
    with pytest.raises(LimitError, match="50 MB"):
        read_zip(io.BytesIO(bytes(limits.MAX_ARCHIVE_BYTES + 1)))
    with pytest.raises(LimitError, match="50,000"):
        read_zip(io.BytesIO(b"PK\x01\x02" * 50_001))


def test_damage_anywhere_is_an_error_or_harmless():
    data, chance = zipped(FILES).getvalue(), random.Random(1)
    refused = 0
    for position in list(range(len(data))) * 3:
        damaged = bytearray(data)
        damaged[position] ^= chance.randrange(1, 256)
        try:
            bundle = read_zip(io.BytesIO(damaged))
        except BundleError:
            refused += 1
        else:
            assert {(file.path, file.read()) for file in bundle.files} <= set(FILES)
    assert refused > len(data)


def test_content_is_streamed(tmp_path):
    folder = make_skill(tmp_path)
    with (folder / "large").open("wb") as large:
        large.truncate(limits.MAX_FILE_BYTES)
    tracemalloc.start()
    unpack(read_zip(packed(read_folder(folder), None)), tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (tmp_path / "out/large").stat().st_size == limits.MAX_FILE_BYTES
    assert peak < 4 * limits.MB


def test_two_skills_in_one_zip_are_not_taken_for_one():
    bundle = read_zip(zipped(under("a/") + under("b/")))
    assert [error.rule for error in validate(bundle).errors] == ["missing-skill-file"]
    with pytest.raises(BundleError, match=r"no SKILL\.md"):
        packed(bundle, None)


@given(
    st.dictionaries(
        st.from_regex(r"([aé]/){0,2}[xy日 ]{1,3}", fullmatch=True),
        st.tuples(st.binary(), st.booleans()),
        max_size=5,
    ),
    st.sampled_from([None, "greeter"]),
)
def test_packing_is_reproducible_and_keeps_bytes_and_modes(contents, folder):
    contents = {**contents, "SKILL.md": (SKILL[1], False)}
    files = [BundleFile.from_bytes(p, data, executable=x) for p, (data, x) in contents.items()]
    archive = packed(from_files(files), folder)
    bundle = read_zip(archive)
    assert (bundle.digest, bundle.folder_name) == (from_files(files).digest, folder)
    assert archive.getvalue() == packed(from_files(files[::-1]), folder).getvalue()
    with tempfile.TemporaryDirectory() as scratch:
        unpack(bundle, Path(scratch, "out"))
        assert tree(Path(scratch, "out")) == contents


@pytest.mark.parametrize("system", [0, 3, 11])
def test_backslashes_part_folders_whichever_system_a_zip_claims(system):
    entries = [
        (entry(f"a\\{name}", create_system=system), b"") for name in ("b\\", "b\\c", "SKILL.md")
    ]
    assert [file.path for file in read_zip(zipped(entries)).files] == ["SKILL.md", "b/c"]


@pytest.mark.parametrize(("page", "name"), [("cp437", "café"), ("cp866", "план")])
def test_a_name_in_a_legacy_code_page(page, name):
    stored, wide = name.encode(page), name.encode()
    field = struct.pack("<2sHBI", b"up", 5 + len(wide), 1, zlib.crc32(stored)) + wide
    member = entry("????", extra=b"" if page == "cp437" else field)
    data = zipped([SKILL, (member, b"")]).getvalue().replace(b"????", stored)
    assert read_zip(io.BytesIO(data)).files[1].path == name
