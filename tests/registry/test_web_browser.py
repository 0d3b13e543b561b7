"""The web UI in real Chromium."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from skillkit import wire
from skillkit.client.mirrors import save_mirror
from tests.client.helpers import upload
from tests.registry.uploads import HIDDEN, publish, skill_zip, zip_of
from tests.support.browser import follow, press, sign_in
from tests.support.skills import skill_md
from tests.support.team import Team

pytestmark = pytest.mark.slow

SKILL = "/ui/skills/default/greeter"


def test_an_admin_sets_up_a_team_and_its_member_reviews(page, registry, api):
    sign_in(page, registry.token)
    expect(page.get_by_text("No skills here yet")).to_be_visible()
    follow(page, "Users")
    page.get_by_label("Name", exact=True).fill("ada")
    press(page, "Add user")
    page.get_by_label("Name", exact=True).fill("laptop")
    page.get_by_label("Role").select_option("publisher")
    press(page, "Create token")
    secret = page.locator("#secret").input_value()

    follow(page, "Namespaces")
    page.get_by_label("Name", exact=True).fill("default")
    press(page, "Create namespace")
    publish(api, skill_zip(body="Say hello.\n"))
    page.get_by_label("User").fill("ada")
    page.get_by_label("Role").select_option("publisher")
    press(page, "Add member")
    page.get_by_label("Require review").check()
    press(page, "Save settings")
    press(page, "Sign out")

    asking = skill_md(version="2.0.0", body="Say goodbye.\n").replace(
        "metadata:\n", "metadata:\n  skillkit-network: api.example.com\n"
    )
    publish(api, zip_of({"greeter/SKILL.md": asking}))
    sign_in(page, secret, "/ui/review")
    follow(page, "See the changes")
    expect(page.locator("tr.removed")).to_contain_text("-Say hello.")
    expect(page.locator(".notice", has_text="access")).to_contain_text("api.example.com")
    press(page, "Approve")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    follow(page, "Skills")
    page.get_by_role("searchbox").fill("goodbye")
    press(page, "Search")
    follow(page, "default/greeter")
    expect(page.get_by_role("article")).to_have_text("Say goodbye.")
    expect(page.locator("aside")).to_contain_text("api.example.com")


def test_a_reviewer_decides_on_400_versions_and_on_none_that_came_later(page, root, team):
    team.namespace("default", require_review=True)
    waiver = wire.Waiver(rule="hidden-text", file="SKILL.md", reason="A sample of an attack.")
    settings = wire.MirrorSettings(namespace="default", repository="/upstream", waivers=[waiver])
    mirror = save_mirror(root, settings)
    origin = wire.Origin(repository="/upstream", commit="abcdef0")
    for number in range(400):
        body = HIDDEN if number == 399 else "Fine."
        upload(root, f"skill-{number}", body=body, mirror=mirror, origin=origin)
    upload(root, "by-hand")
    sign_in(page, team.user("ada", {"default": "publisher"}), "/ui/review")
    follow(page, "All from this commit")

    expect(page.get_by_text("400 versions shown. 1 with scan findings")).to_be_visible()
    expect(page.locator("section").first).to_contain_text("waived: A sample of an attack.")
    page.get_by_label("Tick default/skill-399@1").check()
    page.get_by_label("Reason for a batch").fill("Not for us.")
    page.get_by_label("Reason for a batch").press("Enter")  # It must not approve them all.
    press(page, "Reject ticked")
    upload(root, "latecomer", mirror=mirror, origin=origin)
    press(page, "Approve all shown")

    expect(page.locator("section h2")).to_have_text(["default/latecomer"])
    states = Counter(version.review for version in root.defaults("default"))
    assert states == {"approved": 399, "rejected": 1, "pending": 2}


def test_a_skill_runs_nothing_and_loads_nothing(browser, page, registry, api):
    script = "<script>window.ran=1</script><img src=/beacon onerror=window.ran=1>"
    body = f"{script}\n\n[link](javascript:window.ran=1) ![image]({registry.url}/beacon)\n"
    files = {"SKILL.md": skill_md(description=f"Hi {script}", body=body), "page.html": script}
    publish(api, zip_of({f"greeter/{path}": text for path, text in files.items()}))
    sign_in(page, registry.token)

    assert not page.evaluate(
        """() => {
            document.body.append(Object.assign(document.createElement("script"), {text: "ran=1"}))
            return window.ran
        }"""
    ), "the policy must stop a script that got into a page"
    with page.expect_download() as download:
        page.goto(f"{SKILL}/files/page.html")
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "page.html"

    # Without the policy, so that escaping is tested alone.
    signed_in = page.context.storage_state()
    with browser.new_context(
        base_url=registry.url, storage_state=signed_in, bypass_csp=True
    ) as bare:
        page, requests = bare.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for path in ("/", SKILL, f"{SKILL}/files/page.html", f"{SKILL}/diff"):
            page.goto(path)
            expect(page.locator("main")).to_contain_text(script)
            assert page.evaluate("window.ran") is None
            assert page.locator("main :is(script, img, [href^=javascript])").count() == 0
    assert [url for url in requests if "beacon" in url or not url.startswith(registry.url)] == []


def test_pages_fit_a_phone_and_follow_the_colour_scheme(page, registry, api):
    name, long = "n" * 64, "w" * 200
    body = f"{long}\n\n    {long}\n\n| a | b |\n|---|---|\n| {long} | c |\n"
    archive = {
        f"{name}/SKILL.md": skill_md(name, description=long, body=body),
        f"{name}/{long}": "",
    }
    claims = {"notes": long, "origin": wire.Origin(repository=long, folder=long).model_dump_json()}
    publish(api, zip_of(archive), **claims)
    api.post("/v1/collections", json={"name": "k" * 64, "members": [name], "description": long})
    with Team(registry) as team:
        team.user("ada", {"default": "reader"})
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, registry.token)
    paths = [f"/ui/skills/default/{name}{tab}" for tab in ("", "/files", "/versions", "/diff")]
    paths += ["/ui/collections", f"/ui/collections/default/{'k' * 64}"]
    for path in ["/", *paths, "/ui/tokens", "/ui/users", "/ui/namespaces/default", "/ui/audit"]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert min(page.evaluate(background)) > 200
    page.emulate_media(color_scheme="dark")
    assert max(page.evaluate(background)) < 50
