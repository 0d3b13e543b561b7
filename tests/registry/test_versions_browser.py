"""The Versions, Changes and review pages in real Chromium."""

import pytest
from playwright.sync_api import expect

from skillkit.client.registry import version_path
from tests.registry.test_eval_precedence import ONE_TRIAL, WORSE
from tests.registry.test_evaluations import attach, set_rules
from tests.registry.test_predecessors import asking
from tests.registry.test_web_hidden import PERSIAN
from tests.registry.uploads import publish
from tests.support.accessibility import violations
from tests.support.browser import follow, press, sign_in

pytestmark = pytest.mark.slow

SKILL = "/ui/skills/default/greeter"
OLD, NEW = "old.example.com", "new.example.com"


def hue(locator):
    colour = locator.evaluate("each => getComputedStyle(each).color")
    red, green, _ = map(int, colour.strip("rgb()").split(","))
    return "red" if red > green else "green"


@pytest.mark.parametrize("between", ["2.0.0-rc.1", "1.2.0"])
def test_a_host_cannot_hide_in_a_prerelease_or_a_yanked_version(page, registry, api, between):
    publish(api, asking("1.1.0", OLD))
    skipped = publish(api, asking(between, NEW)).version
    if between == "1.2.0":
        api.put(version_path(skipped, "yank"), json={"reason": "Bad"}).raise_for_status()
    publish(api, asking("2.0.0", NEW))
    sign_in(page, registry.token, SKILL)
    follow(page, "Changes")
    notice = page.locator(".notice", has_text="asks for more access")
    expect(notice).to_contain_text(f"added network {NEW}")
    assert hue(notice.get_by_text("added")) == "red"
    assert hue(notice.get_by_text("removed")) == "green"
    assert violations(page) == []


def test_a_backport_names_the_access_that_is_new_to_users_of_the_default(page, registry, api):
    for archive in (asking("1.1.0", OLD), asking("2.0.0"), asking("1.1.1", OLD)):
        publish(api, archive)
    sign_in(page, registry.token, f"{SKILL}/diff")
    expect(page.get_by_text("Compared with 1.1.0")).to_be_visible()
    expect(page.locator(".notice", has_text="more access than 2.0.0")).to_contain_text(OLD)
    assert violations(page) == []
    follow(page, "Compare with 2.0.0")
    expect(page.locator(".notice")).to_contain_text(f"added network {OLD}")
    page.goto(f"{SKILL}/diff?version=2")
    expect(page.locator(".notice.good")).to_contain_text("asks for less access")


@pytest.mark.parametrize("way", ["rollback", "yank"])
def test_going_back_names_the_access_that_returns(page, registry, api, way):
    for label in ("1.0.0", "1.1.0"):
        publish(api, asking(label, OLD))
    undone = publish(api, asking("1.2.0")).version
    if way == "yank":
        api.put(version_path(undone, "yank"), json={"reason": "Bad"}).raise_for_status()
    else:
        api.post(f"/v1/skills/{undone.skill_id}", json={"default_version": "2"}).raise_for_status()
    sign_in(page, registry.token, f"{SKILL}/diff")
    expect(page.locator(".notice", has_text="more access than 1.2.0")).to_contain_text(OLD)


def test_nothing_can_be_the_old_version(page, registry, api):
    for label in ("1.0.0", "1.1.0"):
        publish(api, asking(label, OLD))
    sign_in(page, registry.token, f"{SKILL}/diff")
    page.get_by_label("Old version").select_option(label="Nothing")
    press(page, "Compare")
    expect(page.get_by_label("Old version")).to_have_value("")
    expect(page.locator(".notice")).to_contain_text(f"added network {OLD}")
    expect(page.locator("tr.added").last).to_contain_text("Say hello.")


def test_copied_changes_keep_their_blank_lines_and_hidden_characters(page, registry, api):
    publish(api, asking("1.0.0", body="One.\n\nTwo.\n"))
    publish(api, asking("1.0.1", body="One.\n\nTwo.\n\n\n  Thr\u200bee.\n"))
    sign_in(page, registry.token, f"{SKILL}/diff")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".source").evaluate("each => getSelection().selectAllChildren(each)")
    page.keyboard.press("Control+C")
    copy = page.evaluate("navigator.clipboard.readText()")
    assert " One.\n \n Two.\n+\n+\n+  Thr\u200bee." in copy
    expect(page.locator(".source mark")).to_have_text(["U+200B"])


def test_changes_mark_only_what_the_file_hides(page, registry, api):
    publish(api, asking("1.0.0", body=f"\u202bnpm {PERSIAN}\u202c\n"))
    sign_in(page, registry.token, f"{SKILL}/diff")
    expect(page.locator("tr.added").last).to_contain_text(PERSIAN)
    assert page.locator("mark").count() == 0


def test_a_regression_stands_for_its_version_and_links_to_its_baseline(page, registry, api):
    first = publish(api, asking("1.0.0")).version
    attach(api, first, asking("1.0.0"), baseline_digest="sha256:" + "0" * 64).raise_for_status()
    set_rules(api, require_review=True)
    publish(api, asking("1.0.1"))
    version = publish(api, archive := asking("1.1.0")).version
    for fields in (WORSE, ONE_TRIAL, {"scripted": True}):
        attach(api, version, archive, baseline_digest=first.digest, **fields).raise_for_status()
    sign_in(page, registry.token, f"{SKILL}/versions")
    expect(page.locator("tbody tr").last).to_contain_text("an unpublished or private version")

    for path, place in [(f"{SKILL}/versions", "tbody tr"), ("/ui/review", "section")]:
        page.goto(path)
        top = page.locator(place).first
        expect(top).to_contain_text("worse 1 of 20, against 19 of 20 with 1.0.0")
        assert violations(page) == []
        top.get_by_role("link", name="1.0.0").click()
        page.wait_for_url(f"**{SKILL}?version=1")

    page.goto(f"{SKILL}?version=3")
    evals = page.locator("section", has=page.get_by_role("heading", name="Evals")).last
    expect(evals.locator(".badge")).to_have_text(["worse", "inconclusive", "scripted"])
    expect(evals.get_by_role("link", name="1.0.0")).to_have_count(3)
