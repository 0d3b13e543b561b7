"""Reading a patch, and placing its hunks in a file's bytes."""

import codecs
import difflib
import random

import pytest

from skillkit.tools.patch.parser import MAX_CHARACTERS, MAX_SECTIONS, PatchError, parse
from skillkit.tools.patch.update import apply_hunks

TWINS = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"


def envelope(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def updated(data, hunks):
    (section,) = parse(envelope(f"*** Update File: f\n{hunks}"))
    return apply_hunks(data, section.hunks)


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        pytest.param("a\nb\nc\n", " a\n-b\n+B\n c", "a\nB\nc\n", id="no @@"),
        pytest.param("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B", "a\nB\n", id="line numbers"),
        pytest.param("a\nb\n", "@@\n+c", "a\nb\nc\n", id="no context appends"),
        pytest.param("a\nb\n", "@@ a\n+c", "a\nc\nb\n", id="an anchor alone inserts"),
        pytest.param("", "@@\n+a", "a\n", id="empty file"),
        pytest.param("x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n", id="end of file"),
        pytest.param("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n", id="a hunk for each place"),
        pytest.param("a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", "A\nB\n", id="out of order"),
        pytest.param("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n", id="shared"),
        pytest.param("x\na\nx\n", "@@\n a\n@@\n-x\n+y", "x\na\ny\n", id="context leads on"),
        pytest.param(
            TWINS, "@@ class B:\n@@ def f():\n-    x\n+    y", TWINS[:-2] + "y\n", id="@@"
        ),
        pytest.param(TWINS, "@@ class A\n-    x\n+    y", TWINS.replace("x", "y", 1), id="part"),
        pytest.param("a\nb\n", "@@ a\n a\n-b\n+B", "a\nB\n", id="anchor repeated"),
        pytest.param("a  \nb\t\n", "@@\n a\n-b\n+B", "a  \nB\n", id="trailing space"),
        pytest.param("a\n\nb\n", "@@\na\n\n-b\n+B\n \n\n", "a\n\nB\n", id="unmarked context"),
        pytest.param("  a\n  b\n", "@@\n  a\n+  c\n  b", "  a\n  c\n  b\n", id="lost mark"),
        pytest.param("  a\n", "@@\n-a\n+if b:\n+  a", "  if b:\n    a\n", id="outdented"),
        pytest.param("a\n", "@@\n- a\n+ b", "b\n", id="space after the mark"),
        pytest.param("\ta\n", "@@\n-    a\n+    b\n+        c", "\tb\n\t\tc\n", id="tabs"),
        pytest.param("it\u2019s\nb\n", "@@\n it's\n-b\n+B", "it\u2019s\nB\n", id="quotes"),
        pytest.param("a\fb\u2028c\nd\n", "@@\n-d\n+D", "a\fb\u2028c\nD\n", id="odd breaks"),
        pytest.param("a\r\nb\nc\n", "@@\n-a\n+A\n@@\n-c\n+C", "A\r\nb\nC\n", id="mixed endings"),
    ],
)
def test_a_hunk_lands_where_it_was_meant_to(before, hunks, after):
    assert updated(before.encode(), hunks).decode() == after


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("latin-1"),
    ],
)
def test_a_file_stays_as_its_user_saved_it(save):
    hunks = "@@\n-one\n+1\n café\n two\n+three"
    assert updated(save("one\ncafé\ntwo\n"), hunks) == save("1\ncafé\ntwo\nthree\n")


def test_a_stray_byte_survives_the_models_copy_of_its_line():
    assert updated(b"caf\xe9 = 1\n", "@@\n-caf\ufffd = 1\n+caf\ufffd = 2") == b"caf\xe9 = 2\n"


def test_any_diff_gives_its_new_file_or_is_refused():
    chance, applied = random.Random(0), 0
    words = ["", "}", "  }", *(f"{'  ' * (n % 3)}line {n}" for n in range(12))]
    for _ in range(300):
        old = chance.choices(words, k=30)
        new = [word if chance.random() < 0.9 else chance.choice(words) for word in old]
        new.insert(chance.randrange(31), "new")
        diff = list(difflib.unified_diff(old, new, lineterm=""))[2:]
        try:
            result = updated("".join(f"{line}\n" for line in old).encode(), "\n".join(diff))
        except PatchError:
            continue
        assert result.decode().splitlines() == new
        applied += 1
    assert applied > 290


@pytest.mark.parametrize(
    ("before", "hunks", "advice"),
    [
        (TWINS, "@@\n-    x\n+    y", r"fits 2 places \(lines 3, 6\). Add context"),
        (TWINS, "@@ def f():\n-    x\n+    y", "fits 2 places"),
        ("a\nb\nc\n", "@@\n a\n-B\n+x\n c", "line 2 is 'b', not 'B'. Read the file again"),
        ("a\n", "@@\n a\n-b", "the file ends before 'b'"),
        ("a\n", "@@\n-z", "no line is 'z'"),
        ("a\nB\n", "@@\n a\n-b\n+B", "already has its new lines"),
        ("a\nb\n", "@@ b\n-a\n+A", "above its '@@ ' line"),
        ("a\n", "@@ -1,0 +2 @@\n+b", "has no context"),
        ("a\nb\n", "@@\n-a\n-b\n@@\n-b\n+B", "hunk 2 overlaps"),
        ("a\n  b\n", "@@\n-a\n-b\n+c", "indented unlike the file, which has '  b'"),
    ],
)
def test_a_hunk_with_no_single_place_says_what_to_do(before, hunks, advice):
    with pytest.raises(PatchError, match=advice):
        updated(before.encode(), hunks)


def test_wrapping_and_line_endings_do_not_change_a_patch():
    plain = envelope("*** Add File: a b\n+x\n\n+ *** y\n\n*** Delete File: c")
    for wrapped in (
        f"```\n{plain}```",
        f"apply_patch <<'E'\n{plain}E",
        plain.replace("\n", "\r\n"),
    ):
        assert parse(wrapped) == parse(plain)
    assert [line.text for line in parse(plain)[0].hunks[0].lines] == ["x", "", " *** y"]


@pytest.mark.parametrize(
    ("patch", "fault"),
    [
        ("", "first line must be"),
        ("--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b", "line 3 is not between"),
        ("*** Begin Patch\n*** Add File: a\n+cut sho", "and its last"),
        (envelope(""), "between 1 and"),
        (envelope("+a"), "line 2 of the patch, '\\+a': expected"),
        (envelope("*** Add File: a\nx"), "must start with \\+"),
        (envelope("*** Add File: "), "give the path"),
        (envelope("*** Add File: a\n*** Move to: b"), "a move must follow"),
        (envelope("*** Update File: a\n@@\n x"), "no line that starts with"),
        (envelope("*** Update File: a\n*** Rename: b"), "no header"),
        pytest.param(envelope("*** Delete File: a\n" * (MAX_SECTIONS + 1)), "between", id="many"),
        pytest.param(envelope("+" * MAX_CHARACTERS), "split it", id="long"),
    ],
)
def test_a_malformed_patch_is_refused(patch, fault):
    with pytest.raises(PatchError, match=fault):
        parse(patch)
