"""Reading a skill's files in real Chromium: links, images, copying and hidden characters."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.registry.test_web_hidden import ORDINARY, PERSIAN
from tests.registry.uploads import publish, zip_of
from tests.support.accessibility import violations
from tests.support.browser import sign_in
from tests.support.skills import skill_md

pytestmark = pytest.mark.slow

SKILL = "/ui/skills/default/greeter"
GAP = "\n\nFiller." * 60 + "\n\n"
CODE = "\ndef greet():\n\tprint('<a> &amp;')  \n\n\n    # " + "long " * 60
CODE += "\x1b[0m\u200b\n\nend\n"
SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">
<script>window.ran = 1</script><image href="/beacon"/><rect width="9" height="9"/></svg>"""


@pytest.fixture
def read(page, registry, api):
    """Publishes a skill, and opens its page."""

    def open_skill(body, files=None):
        files = {"SKILL.md": skill_md(body=body), **(files or {})}
        publish(api, zip_of({f"greeter/{path}": content for path, content in files.items()}))
        sign_in(page, registry.token, SKILL)

    return open_skill


def click(page, name):
    page.get_by_role("link", name=name, exact=True).last.click()


def copied(page, element):
    """Select an element's content, copy it with the keyboard, and return the clipboard."""
    page.context.grant_permissions(["clipboard-read"])
    element.evaluate("each => getSelection().selectAllChildren(each)")
    page.keyboard.press("Control+C")
    return page.evaluate("navigator.clipboard.readText()")


def picture(kind):
    content = io.BytesIO()
    Image.new("RGB", (40, 20), "teal").save(content, kind)
    return content.getvalue()


def test_section_links_reach_their_place(page, read):
    places = {
        "#set-up": "## Set up\n\nFirst",
        "#set-up-1": "## Set up!\n\nSecond",
        "#gr%C3%B6%C3%9Fe--安装": "## Größe & 安装\n\nThird",
        "#Old-Name": '<a name="Old-Name"></a> Fourth',
        "#notice": "## Notice\n\nFifth",
    }
    links = " ".join(f"[To {number}]({target})" for number, target in enumerate(places))
    read(GAP.join([links, *places.values()]))
    for number, text in enumerate(places.values()):
        place = page.get_by_role("article").get_by_text(text.split()[-1])
        expect(place).not_to_be_in_viewport()
        click(page, f"To {number}")
        expect(place).to_be_in_viewport()
    assert page.locator("#notice").count() == 0


def test_an_address_may_end_in_a_plain_section(page, read):
    places = {"set-up": "## Set up", "Old": '<a name="Old"></a> Before', "source": "## Source"}
    text = GAP + GAP.join(places.values()) + GAP
    read(text, {"notes.md": text})
    for name, place in places.items():
        page.goto(f"{SKILL}#{name}")
        expect(page.get_by_role("article").get_by_text(place.split()[-1])).to_be_in_viewport()
    page.goto(f"{SKILL}/files/notes.md#set-up")
    expect(page.get_by_role("heading", name="Set up")).to_be_in_viewport()
    page.goto(f"{SKILL}/files/notes.md#source")  # The page's own places come first.
    expect(page.locator("#L1")).to_be_in_viewport()


def test_links_lead_through_files_and_folders_of_the_same_version(page, read, api):
    guide = f"---\ntitle: Guide\n---\n{GAP}## Deep\n\n[Folder](../scripts/) [Back](../SKILL.md#end)"
    files = {"docs/a guide.md": guide, "scripts/run.py": "", "scripts.txt": ""}
    read(f"[Guide](<./docs/a guide.md#deep>){GAP}## End", files)
    publish(api, zip_of({"greeter/SKILL.md": skill_md(body="Newer.")}))

    click(page, "Guide")
    expect(page.get_by_role("heading", name="Deep")).to_be_in_viewport()
    expect(page.locator("article pre")).to_have_text("title: Guide")
    click(page, "Folder")
    expect(page.locator("tbody a")).to_have_text(["run.py"])
    page.go_back()
    click(page, "Back")
    expect(page.get_by_role("heading", name="End")).to_be_in_viewport()


def test_a_link_to_a_line_shows_the_source_of_a_rendered_file(page, read):
    read("[Line](notes.md#L125)", {"notes.md": f"# L125{GAP}\n\n**Here** <!-- aside -->{GAP}"})
    click(page, "Line")
    expect(page.locator(":target")).to_have_text("**Here** <!-- aside -->")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.get_by_role("article")).to_be_hidden()
    click(page, "Rendered")
    expect(page.get_by_role("article")).to_contain_text("Here <!-- aside -->")
    expect(page.locator("#L1")).to_be_hidden()
    click(page, "Source")
    expect(page.locator("#L1")).to_be_in_viewport()


def test_own_images_show_and_no_other_is_fetched(page, read, registry):
    images = {f"art/a b.{kind}": picture(kind) for kind in ("png", "jpeg", "gif", "webp")}
    images["art/c.svg"] = SVG
    body = " ".join(f"![A picture](<{path}>)" for path in images)
    body += '\n\n<p align="center">\n  <img src="art/c.svg" width="80" onload="ran=1">\n</p>\n\n'
    body += f'![Far]({registry.url}/beacon.png) <img src="{registry.url}/beacon.png">'
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    read(body, images)

    shown = page.locator("article img")
    expect(shown).to_have_count(6)
    for image in shown.all():
        image.scroll_into_view_if_needed()
        expect(image).to_have_js_property("naturalWidth", 40)
    expect(shown.last).to_have_js_property("width", 80)
    for path in images:
        page.goto(f"{SKILL}/files/{path}")
        expect(page.locator("main img")).to_have_js_property("naturalWidth", 40)
    with page.expect_download():
        page.evaluate("location = document.querySelector('main img').src")
    click(page, "Source")
    expect(page.locator("#L2")).to_contain_text("<script>")
    assert page.evaluate("window.ran") is None
    assert [url for url in requests if "beacon" in url] == []


def test_text_with_the_name_of_an_image_is_shown_as_text(page, read):
    read("Hello.", {"chart.png": "oid sha256:0\nsize 1\n"})
    page.goto(f"{SKILL}/files/chart.png")
    assert page.locator("main img").count() == 0
    expect(page.locator("#L2")).to_be_visible()


def test_copied_code_is_the_text_of_the_file(page, read):
    block = f"```python\n{CODE}```\n"
    read(block, {"greet.py": CODE, "notes.md": block})
    assert copied(page, page.locator("article .code")) == CODE
    page.goto(f"{SKILL}/files/greet.py")
    assert copied(page, page.locator("#source")) == CODE
    page.goto(f"{SKILL}/files/notes.md#source")
    assert copied(page, page.locator("#source")) == block


def test_only_hidden_characters_are_marked(page, read):
    read("\n\n".join([*ORDINARY.values(), "pass\u200bword", f"- `npm` {PERSIAN}."]))
    expect(page.locator("article mark")).to_have_text(["U+200B"])
    expect(page.locator("article li")).to_have_css("direction", "rtl")
    page.goto(f"{SKILL}/files/SKILL.md#source")
    expect(page.locator("#source mark")).to_have_text(["U+200B"])


def test_the_pages_of_files_are_accessible(page, read):
    table = f"| | {'wide' * 60} |\n|---|--:|\n| a | b |\n\n"
    guide = (
        f"# Title\n\n#### Deep\n\n##\n\n{table * 2}- [x] Done\n- [ ] Open\n\n```sh\n{CODE}```\n\n"
        "![](../a.png) [![Logo](../a.png)](../SKILL.md) [](../a.png)\n\n> A [link](#deep).\n"
        "\n## Contents\n\n- [Title](#title)\n- [Deep](#deep)\n- [Contents](#contents)\n"
    )
    read("Hello.", {"docs/guide.md": guide, "a.png": picture("png")})
    for path in ("", "/docs", "/a.png", "/docs/guide.md#L3", "/docs/guide.md"):
        page.goto(f"{SKILL}/files{path}")
        assert violations(page) == [], path
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile("greeter"))
    expect(page.get_by_role("checkbox", name="Done")).to_be_checked()
    expect(page.get_by_role("checkbox", name="To do")).not_to_be_checked()


@pytest.mark.parametrize(("tab", "link"), [("Overview", "Source"), ("Changes", "View")])
def test_links_for_reviewers_open_the_source_of_markdown(page, read, tab, link):
    read("Text.")
    click(page, tab)

    click(page, link)

    expect(page.locator("#L1")).to_be_visible()
