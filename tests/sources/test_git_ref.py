import pytest

from skillkit.errors import BadReferenceError
from skillkit.sources import parse_ref
from skillkit.sources.kinds import kind_of

HOST = "https://h.test"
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
        (f"{GITHUB}?tab=readme-ov-file#usage", (GITHUB, None, "")),
        (f"{GITHUB}#readme", (GITHUB, None, "")),
        (f"{GITHUB}#./readme", (GITHUB, None, "readme")),
        (f"{GITHUB}/blob/main/x/README.md", (GITHUB, "main", "x")),
        (f"{GITHUB}/releases/tag/v1", (GITHUB, "v1", "")),
        ("https://raw.githubusercontent.com/o/r/refs/heads/a/x/SKILL.md", (GITHUB, "a", "x")),
        (f"{HOST}/o/r/tree/fix%2Fone/x", (f"{HOST}/o/r", "fix/one", "x")),
        (f"{HOST}/g/sub/r/-/blob/v1/x/SKILL.md?ref_type=tags", (f"{HOST}/g/sub/r", "v1", "x")),
        (f"{HOST}/g/sub/tree/r.git#x", (f"{HOST}/g/sub/tree/r.git", None, "x")),
        (f"{HOST}/o/r/src/main/x/", (f"{HOST}/o/r", "main", "x")),
        (f"{HOST}/git/o/r/src/branch/main/x", (f"{HOST}/git/o/r", "main", "x")),
        (f"{HOST}/projects/P/repos/r/browse/x?at=a%2Fb", (f"{HOST}/scm/P/r.git", "a/b", "x")),
        (f"{HOST}/o/p/_git/r?path=/x&version=GBa/b", (f"{HOST}/o/p/_git/r", "a/b", "x")),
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


@pytest.mark.parametrize(
    ("parent", "written", "url"),
    [
        (f"{HOST}/o/r.git", "../s.git", f"{HOST}/o/s.git"),
        ("git@h.test:o/r", "../../p/s", "git@h.test:p/s"),
        (f"{HOST}/o/r", "https://me@h.test/s", f"{HOST}/s"),
        ("file:///o/r", "/p/s", "file:///p/s"),
    ],
)
def test_a_submodules_url(parent, written, url):
    assert parse_ref(parent).submodule(written, "a" * 40).url == url


@pytest.mark.parametrize(
    "url", ["/a", "file:///a", "FILE:///a", "C:\\a", "a", "ext::true", "-u", "https://a:b@h.test/a"]
)
def test_a_remote_repositorys_submodule_meets_the_same_guards(url):
    with pytest.raises(BadReferenceError):
        parse_ref(GITHUB).submodule(url, "a" * 40)
