"""What holds for any input. Packing and arbitrary SKILL.md bytes are tested with their readers."""

import io
import zipfile

import yaml
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import read_zip, validate_path
from skillkit.bundle.fix.repairs import repair
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.frontmatter.version import with_version
from tests.support.skills import skill_md

KEYS = st.text("abc", min_size=1, max_size=3)
TEXTS = st.text("ab1é😀 :#'\"\\[]{}&*-\n", max_size=12)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)
FIELDS = st.dictionaries(KEYS, VALUES, min_size=1, max_size=4)
NEWLINES = st.sampled_from(["\n", "\r\n", "\r"])
PIECES = st.sampled_from(
    [
        "\nname:",
        "\ndescription:",
        "\nmetadata:",
        "\n  a:",
        "\n",
        " ",
        " B",
        " #",
        *":#'\"\\[]{}|é-",
        "\nDescription\uff1a",
        "\n\t",
        "\n- ",
        "\n--",
        *"“”\xa0!",
        " &x",
        " *x",
    ]
)


def page(first, fields, newline):
    rest = yaml.safe_dump(fields, allow_unicode=True)
    return f"---\n{first}\n# A comment.\n{rest}---\nBody\n".replace("\n", newline).encode()


@given(FIELDS, NEWLINES, st.text("aé😀 :#'\"\\[]", max_size=12), st.sampled_from([": ", " #"]))
def test_fixing_keeps_every_other_value(fields, newline, tail, fault):
    description = f"Use it{fault}a{tail}".strip()
    before = page(f"name: My Skill\ndescription: {description}", fields, newline)
    after, _ = repair("SKILL.md", before, folder_name=None, skip=["line-ends"])
    meant = {"name": "my-skill", "description": description, **fields}
    assert next(yaml.safe_load_all(after)) == meant
    assert after.partition(b"# A comment.")[2] == before.partition(b"# A comment.")[2]


@given(st.lists(PIECES, max_size=14))
def test_fixing_anything_twice_changes_nothing_more(pieces):
    once, _ = repair("SKILL.md", f"---\nk:{''.join(pieces)}\n---\n".encode(), folder_name="a")
    assert repair("SKILL.md", once, folder_name="a") == (once, [])


@given(FIELDS, NEWLINES, st.sampled_from(["", "\nmetadata:\n  version: '1.0'", "\nmetadata: {}"]))
def test_setting_the_version_keeps_every_other_value(fields, newline, metadata):
    document = read_document("SKILL.md", page(f"name: a{metadata}", fields, newline))
    after = next(yaml.safe_load_all(with_version(document, "2.1.0")))
    assert after == {"name": "a", "metadata": {"version": "2.1.0"}, **fields}


def zipped(entries, prefix="", year=1980, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, content in entries:
            archive.writestr(zipfile.ZipInfo(prefix + path, (year, 1, 1, 0, 0, 0)), content, method)
    return read_zip(out)


@given(
    st.dictionaries(KEYS, st.binary(max_size=20), max_size=5),
    st.randoms(),
    st.sampled_from(["", "./", "wrapper/"]),
    st.integers(1980, 2100),
)
def test_the_digest_ignores_order_time_and_layout(contents, random, prefix, year):
    entries = [("SKILL.md", skill_md()), *contents.items()]
    digest = zipped(entries).digest
    random.shuffle(entries)
    assert zipped(entries, prefix, year, zipfile.ZIP_DEFLATED).digest == digest
    assert zipped([*entries, ("more", b"")]).digest != digest


@given(
    st.lists(st.binary(max_size=30) | st.sampled_from([b"PK\3\4", b"PK\1\2", b"PK\5\6", bytes(18)]))
)
def test_any_bytes_as_a_zip_give_an_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.zip"
    path.write_bytes(b"".join(pieces))
    assert validate_path(path).errors
