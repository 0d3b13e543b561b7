import re

import pytest

from skillkit import wire
from skillkit.bundle import Bundle, BundleFile
from skillkit_registry.web.contents import view_file
from skillkit_registry.web.links import LinkResolver
from skillkit_registry.web.markdown import render

PAGE = "/ui/skills/team/greeter"
VERSION = wire.Version.model_construct(namespace="team", name="greeter", version="2")
PATHS = ["SKILL.md", "a.png", "docs/a b.md", "docs/é.md", "docs/deep/c.md"]
BUNDLE = Bundle(tuple(BundleFile.from_bytes(path, b"") for path in PATHS))


def rendered(source, path="SKILL.md"):
    return render(source, LinkResolver(VERSION, BUNDLE, path))


@pytest.mark.parametrize(
    "source",
    [
        "<!-- unseen -->",
        "<div hidden>unseen</div>",
        "[//]: # (unseen)",
        "[a]: b\n[a]: b 'unseen'",
        "[a](b 'unseen')",
        "![unseen](a.png)",
        "![a](a.png 'unseen')",
        "<img src=a.png data-note=unseen>",
        "<a name=unseen></a>",
        "[a](../unseen)",
        "[](https://host.invalid/unseen)",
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
        ("../a%20b.md#Set-Up", f"{PAGE}/files/docs/a%20b.md?version=2#user-content-set-up"),
        ("<../a b.md>", f"{PAGE}/files/docs/a%20b.md?version=2"),
        ("../e\u0301.md#é", f"{PAGE}/files/docs/%C3%A9.md?version=2#user-content-%C3%A9"),
        ("../../SKILL.md#L3-L5", f"{PAGE}/files/SKILL.md?version=2#L3"),
        ("../../../greeter/SKILL.md", f"{PAGE}/files/SKILL.md?version=2"),
        ("docs/é.md", f"{PAGE}/files/docs/%C3%A9.md?version=2"),
        ("{baseDir}/a.png", f"{PAGE}/files/a.png?version=2"),
        ("#L10", f"{PAGE}/files/docs/deep/c.md?version=2#L10"),
        ("./", f"{PAGE}/files/docs/deep?version=2"),
        ("../..", f"{PAGE}/files?version=2"),
        ("#", "#top"),
        ("#missing", None),
        ("missing.md", None),
        ("../../../other/SKILL.md", None),
        ("//[", None),
        ("https://host.invalid/a", "https://host.invalid/a"),
        ("../outside", None),
        ("/ui/tokens", None),
        ("//host.invalid/a", None),
        ("http:/ui/tokens", None),
        ("HTTPS:tokens", None),
        ("mailto:a@host.invalid", "mailto:a@host.invalid"),
        ("javascript:alert(1)", None),
        ("data:image/png;base64,AA", None),
    ],
)
def test_a_link_leads_to_a_file_of_the_skill_or_to_the_web(target, href):
    page = rendered(f"[text]({target})", "docs/deep/c.md")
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
    assert rendered(source) is None


@pytest.mark.parametrize(
    ("source", "anchors"),
    [
        ("# A\n# A\n# A 1\n# A", ["a", "a-1", "a-1-1", "a-2"]),
        ("# What's `new_here`? *Q&amp;A* / [more](b)", ["whats-new_here-qa--more"]),
        ("# \U0001f680 Größe ½\n# 安装、设置\n# हिन्दी", ["-größe-", "安装设置", "हिन्दी"]),
        ('# <a name="Old"></a>New <!-- note -->', ["new-", "old"]),
        ("# Title {#short}", ["title-short", "short"]),
        ('<p id="notice"><a name="notice"><input name=q>\n\n`<a name=code>`', ["notice"]),
    ],
)
def test_anchors_are_those_of_github(source, anchors):
    found = re.findall(r'<\w+[^<>]* id="([^"]*)"', rendered(source))
    assert found == [f"user-content-{it}" for it in anchors]


@pytest.mark.parametrize("target", ["#-set-up", "#\ufe0f-set-up"])
def test_a_link_to_a_heading_need_not_spell_the_selector_of_its_emoji(target):
    assert 'href="#user-content--set-up"' in rendered(f"# \u2699\ufe0f Set up\n[text]({target})")


def test_an_anchor_does_not_break_the_link_around_it():
    assert re.search(r"<a href[^>]*>((?!</a>).)*text</a>", rendered("[<b id=x>text](a.png)"))


def test_headings_nest_under_the_title_of_the_page():
    page = rendered("### a\n# b\n#### c\n## d\n### e\n#\n# f")
    assert re.findall(r"<h(\d)", page) == list("223342")


def test_an_image_from_elsewhere_does_not_break_the_link_around_it():
    page = rendered("[![build](https://host.invalid/badge.svg)](https://host.invalid/ci)")
    assert re.findall(r'(?:href|src)="([^"]*)"', page) == ["https://host.invalid/ci"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_frontmatter_of_a_file_is_shown_as_code(end):
    file = BundleFile.from_bytes("a.md", end.join(["\ufeff---", "a: b", "---", "Text"]).encode())
    assert "<code>a: b\n</code>" in view_file(BUNDLE, VERSION, file).html
