import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillkit.errors import ConfigError
from skillkit.project.lock import LockEntry, read_lock, render_lock
from skillkit.sources import Pin
from skillkit.sources.protocol import Location
from skillkit.sources.registry.ref import RegistryRef


def locked(name="report", source="https://skills.example.com"):
    ref = RegistryRef.from_location(Location(source, f"acme/{name}", "3"))
    pin = Pin(name, "sha256:" + "0" * 64, ref, "1.2.0")
    return LockEntry(pin, f"acme/{name}@^1", ("a", "b"))


def test_the_lock_is_sorted_and_takes_at_most_ten_lines_a_skill():
    a, b = locked("a"), locked("b")
    assert render_lock([b, a]) == render_lock([a, b])
    assert render_lock([a, b]).count(b"\n") - render_lock([a]).count(b"\n") <= 10


@settings(max_examples=40)
@given(text=st.text())
def test_any_source_is_read_back(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any.lock"
    entry = locked(source=f"./{text}/x")
    file.write_bytes(render_lock([entry]))
    assert read_lock(file).entries == {"report": entry}


def test_line_ends_that_git_converted_change_nothing(tmp_path):
    (tmp_path / "lock").write_bytes(render_lock([locked()]).replace(b"\n", b"\r\n"))
    assert read_lock(tmp_path / "lock").entries == {"report": locked()}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 99\nnovel = true", "Upgrade skillkit"),
        ("format = 1", "", "format"),
        ("[[skill]]", "<<<<<<< HEAD\n[[skill]]", "merge conflict"),
        ('name = "other"', 'name = "../other"', "name"),
        ('name = "other"', 'name = "report"', "twice"),
        ("sha256:0", "sha256:../", "digest"),
        ("registry =", 'git = "x"\nregistry =', "exactly one"),
        ('version = "3"', "", "no version"),
        ('version = "3"', "version = 3", "version = 3"),
        ('version = "3"', 'version = "latest"', "no version"),
        ("within =", "inside =", "inside"),
        ("required_by = [", "required_by = 1 #", "required by"),
        ("[[skill]]", "[[skills]]", "nothing else"),
        ('label = "1.2.0"', 'label = "one"', "label"),
    ],
)
def test_a_lock_that_cannot_be_trusted_is_refused(tmp_path, old, new, cause):
    text = render_lock([locked(), locked("other")]).decode()
    (tmp_path / "x").write_text(text.replace(old, new))
    with pytest.raises(ConfigError, match=cause):
        read_lock(tmp_path / "x")


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (b'name = "report"', b'name = "../report"'),
        (b'["a", "b"]', b'["a", "../b"]'),
        (b"sha256:0", b"sha256:../0"),
    ],
)
def test_what_would_become_a_file_name_must_be_well_formed(tmp_path, sound, damaged):
    (file := tmp_path / "skills.lock").write_bytes(render_lock([locked()]).replace(sound, damaged))
    with pytest.raises(ConfigError, match="is damaged"):
        read_lock(file)
