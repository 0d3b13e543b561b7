import pytest

from skillkit.errors import BadReferenceError
from skillkit.sources import parse_ref
from skillkit.sources.kinds import kind_of

GITHUB = "https://github.com/o/r"


def is_git(text):
    return kind_of(text.strip()) == "git"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("https://h.test/a.git", ("https://h.test/a.git", None, "")),
        (" git+https://h.test:8/a/@v1#./x/y/\n", ("https://h.test:8/a", "v1", "x/y")),
        ("ssh://git@h.test/a@release/1#subdirectory=x", ("ssh://git@h.test/a", "release/1", "x")),
        ("git@h.test:a/b.git@report@1.0#x/SKILL.md", ("git@h.test:a/b.git", "report@1.0", "x")),
        ("work:a/b.git", ("work:a/b.git", None, "")),
        ("git+work:a/b", ("work:a/b", None, "")),
        (f"file:///a b/@team/c@{'A' * 40}", ("file:///a b/@team/c", "a" * 40, "")),
        (f"{GITHUB}/tree/main/my%20skills/x?tab=readme#top", (GITHUB, "main", "my skills/x")),
        (f"{GITHUB}/blob/v1/x/SKILL.md#L3", (GITHUB, "v1", "x")),
        (f"{GITHUB}/tree/main#skills/x", (GITHUB, "main", "skills/x")),
    ],
)
def test_references_as_people_write_them(text, parts):
    ref = parse_ref(text)
    assert (ref.url, ref.rev, ref.folder) == parts
    assert parse_ref(ref.canonical).location == ref.location


@pytest.mark.parametrize("text", ["report", "a/b@^1.2", "git@1.2.0", "./a.git", "./a@b:c", "a.zip"])
def test_other_references_are_not_git(text):
    assert not is_git(text)


@pytest.mark.parametrize(
    "text",
    [
        "ext::true",
        "git+--upload-pack=true",
        "ssh://-oOption=x/a",
        "git@-oOption:a",
        "git@h.test:-a",
        "ftp://h.test/a",
        "git+../a",
        "file:///a@--all",
        "file:///a@main:refs/x",
        "file:///a@refs/*",
        "file:///a@",
        "file:///a#../b",
        "file:///a\nb",
        "https://me:hunter2@h.test/a",
        "https://me:hunter2/x@h.test/a",
        "https://hunter2@h.test/a",
        "ssh://me:hunter2@h.test/a",
        "https://h.test/a?token=hunter2",
    ],
)
def test_options_and_secrets_are_refused_and_no_secret_is_repeated(text):
    assert is_git(text)
    with pytest.raises(BadReferenceError) as caught:
        parse_ref(text)
    assert "hunter2" not in str(caught.value)
