import pytest

from skillkit_registry.web.markdown import render


def rendered(source):
    return str(render(source, file_url=lambda path: f"/files/{path}"))


@pytest.mark.parametrize(
    "source",
    [
        "<!-- unseen -->",
        "<div hidden>unseen</div>",
        "[//]: # (unseen)",
        "[a]: b\n[a]: b 'unseen'",
        "[a](b 'unseen')",
        "![unseen](a.png)",
        "```sh unseen\nls\n```",
    ],
)
def test_what_markdown_would_hide_is_shown(source):
    assert any("unseen" in part.partition(">")[2] for part in rendered(source).split("<"))


@pytest.mark.parametrize("source", ["a\u202eb", "`a\u202eb`", "    a\u202eb", "a&#x202e;b"])
def test_invisible_characters_are_spelled_out(source):
    assert ">U+202E</mark>b" in rendered(source)


@pytest.mark.parametrize(
    ("target", "href"),
    [
        ("./docs/a%20b.md#top", "/files/docs/a b.md"),
        ("https://host.invalid/a", "https://host.invalid/a"),
        ("../outside", None),
        ("/ui/tokens", None),
        ("//host.invalid/a", None),
        ("javascript:alert(1)", None),
        ("data:image/png;base64,AA", None),
    ],
)
def test_a_link_leads_to_a_file_of_the_skill_or_to_the_web(target, href):
    page = rendered(f"[text]({target})")
    assert f'href="{href}"' in page if href else "href" not in page


@pytest.mark.parametrize(
    "source",
    [
        f"[a]: {'b' * 2000}\n\n{'[a] ' * 2000}",
        f"{'|a' * 250}\n{'|-' * 250}\n" + "b\r" * 500,
    ],
    ids=["references", "table"],
)
def test_text_that_would_expand_without_bound_is_not_rendered(source):
    assert render(source, file_url=str) is None
