"""Version labels, and editing them in SKILL.md."""

from itertools import product

import pytest
import semantic_version

from skillkit.bundle import is_prerelease, normalise_label
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.frontmatter.version import with_version
from skillkit.bundle.version import bump
from skillkit.errors import BundleError


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("1", "1.0.0"),
        ("1.10", "1.10.0"),
        ("v1.2.3", "1.2.3"),
        ("1.2-rc.1+b", "1.2.0-rc.1+b"),
        *((text, None) for text in ["", "soon", "1.2.3.4", "01.2", "2025-12-11", "9" * 5000]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_normalise_label(text, label):
    assert normalise_label(text) == label


def test_bump():
    assert [bump("1.2.3", part) for part in ("major", "minor", "patch")] == [
        "2.0.0",
        "1.3.0",
        "1.2.4",
    ]
    assert bump(None, "minor") == "0.1.0"
    assert bump("2.0.0-rc.1", "patch") == "2.0.0"


def test_is_prerelease():
    assert is_prerelease("2.0.0-rc.1")
    assert not is_prerelease("2.0.0+build-1")


def saved(lines, start="", newline="\n"):
    text = f"{start}---\nname: a\ndescription: Café 日本 🙂\n{lines}---\nversion: 1.0.0\n"
    return text.replace("\n", newline).encode()


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("metadata:\n  version: '1.0' # note\n", "metadata:\n  version: '2.0.0' # note\n"),
        ("version: 1.10\n", "version: 2.0.0\n"),
        ("version:\n", 'version: "2.0.0"\n'),
        ("version: >-\n  1.0\nlicense: MIT\n", "version: 2.0.0\nlicense: MIT\n"),
        ("version: 1\nmetadata: {version: 1}\n", "version: 2.0.0\nmetadata: {version: 2.0.0}\n"),
        ("# last\n", '# last\nmetadata:\n  version: "2.0.0"\n'),
        (
            "metadata: # note\nlicense: MIT\n",
            'metadata: # note\n  version: "2.0.0"\nlicense: MIT\n',
        ),
        ("metadata:\n    a: b\n", 'metadata:\n    version: "2.0.0"\n    a: b\n'),
        ("metadata:\n  # on a\n  a: b\n", 'metadata:\n  version: "2.0.0"\n  # on a\n  a: b\n'),
        ("metadata: {a: b}\n", 'metadata: {version: "2.0.0", a: b}\n'),
        ("metadata: {}\n", 'metadata: {version: "2.0.0"}\n'),
    ],
)
def test_an_edit_changes_only_the_version(before, after, start, newline):
    document = read_document("SKILL.md", saved(before, start, newline))
    assert with_version(document, "2.0.0") == saved(after, start, newline)


@pytest.mark.parametrize(
    "lines",
    ["metadata: text\n", "a: &v 1.0\nversion: *v\n", "version: &v 1.0\na: *v\n", "a: b: c\n"],
)
def test_an_edit_that_could_change_more_is_refused(lines):
    document = read_document("SKILL.md", saved(lines))
    with pytest.raises(BundleError):
        with_version(document, "2.0.0")


@pytest.mark.parametrize("core", ["0.1.20", "1.02.3"])
def test_a_label_is_what_the_library_that_orders_labels_accepts(core):
    suffixes = ("".join(each) for size in range(6) for each in product("01a.-+_", repeat=size))
    for text in (core + suffix for suffix in suffixes):
        assert normalise_label(text) == (text if semantic_version.validate(text) else None)
