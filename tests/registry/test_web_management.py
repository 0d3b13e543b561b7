"""The management pages in real Chromium: old pages, second clicks, errors and narrow windows."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import insert

from skillkit.client import lifecycle
from skillkit_registry.access import OPERATOR
from skillkit_registry.store import accounts, schema
from tests.client.helpers import upload
from tests.support.browser import follow, press, settle, sign_in
from tests.support.registry import running_registry

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["sqlite"], indirect=True)]

SKILL = "/ui/skills/default/greeter"
SETTINGS = "/ui/namespaces/default"


@pytest.fixture
def author(team, client_for):
    """A publisher's client, in a namespace that requires review."""
    team.namespace("default", require_review=True)
    return client_for(team.user("author", {"default": "publisher"}))


def row(page, text):
    return page.get_by_role("row").filter(has=page.get_by_text(text, exact=True))


def says(page, *texts):
    for text in texts:
        expect(page.locator("#notice")).to_contain_text(text)


def manage(page, action, reason=None):
    if not page.locator("details[open]").count():
        page.get_by_text("Manage this version").click()
    if reason:
        page.get_by_label(f"Reason to {action.lower()}").fill(reason)
    press(page, action)


def roles(team):
    members = team.admin("GET", "/v1/namespaces/default/members")["data"]
    return {each["id"]: each["role"] for each in members}


def tokens_of(team, user):
    tokens = team.admin("GET", f"/v1/tokens?user={user}")["data"]
    return [each for each in tokens if not each["revoked_at"]]


def add_provider_users(registry, names, group):
    with registry.store.database.write() as connection:
        for name in names:
            accounts.add_user(connection, OPERATOR, name)
            pk = accounts.user_pk(connection, name)
            identity = {"issuer": "https://id.example", "subject": f"subject-of-{name}"}
            identity |= {"email": f"{name}@corp.example", "admin": False, "confirmed_until": 0}
            connection.execute(insert(schema.identities).values(user_pk=pk, **identity))
            connection.execute(insert(schema.user_groups).values(user_pk=pk, group_name=group))


def click_twice(page, button):
    """Click, and half a second into the next page click the same place, then on every button.

    The page's clock is held at that moment, so a slow machine gives the same result.
    """
    button.scroll_into_view_if_needed()
    places = [button.bounding_box()]
    with page.expect_navigation():
        page.mouse.click(places[0]["x"] + 5, places[0]["y"] + 5)
    page.evaluate(
        """() => {
            const style = document.body.classList
            if (style.replace("settling", "held")) {  // Restart it, in case it has ended.
                document.body.getAnimations({subtree: true})
                style.replace("held", "settling")
            }
            document.getAnimations().forEach(each => { each.pause(); each.currentTime = 500 })
            window.submitted = 0
            addEventListener("submit", event => { window.submitted++; event.preventDefault() })
        }"""
    )
    places += [each.bounding_box() for each in page.locator("button:visible").all()]
    for place in places:
        page.mouse.click(place["x"] + 5, place["y"] + 5)
    assert page.evaluate("window.submitted") == 0


def test_a_rejection_is_shown_to_its_author_and_can_be_overruled(page, registry, author, team):
    upload(author)
    sign_in(page, team.user("reviewer", {"default": "publisher"}), "/ui/review")
    page.get_by_label("Reason to reject").fill("It asks for a <secret>.")
    press(page, "Reject")
    says(page, "Rejected default/greeter@1.")
    press(page, "Sign out")

    sign_in(page, team.token("author")["secret"])
    for path in (SKILL, f"{SKILL}/versions", f"{SKILL}/diff", "/ui/review"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("Rejected by reviewer")
        expect(page.locator("main")).to_contain_text("It asks for a <secret>.")
        assert page.get_by_role("button", name="Approve").count() == 0
    press(page, "Sign out")

    sign_in(page, registry.token, "/ui/review")
    follow(page, "Rejected")
    press(page, "Approve anyway")
    says(page, "Approved default/greeter@1.")
    assert author.resolve(["greeter"])[0].rejection is None


@pytest.mark.parametrize("path", ["/ui/review", SKILL, f"{SKILL}/diff"])
def test_an_old_page_does_not_overrule_a_rejection(page, registry, root, author, path):
    version = upload(author).version
    sign_in(page, registry.token, path)
    lifecycle.reject(root, version, "Unsafe.")

    press(page, "Approve")

    says(page, "is now rejected by admin: Unsafe.", "nothing was changed")
    assert lifecycle.exact(root, "greeter@1").review == "rejected"


def test_an_old_page_undoes_no_later_decision_on_a_version(page, registry, root):
    first, second, _ = (upload(root, body=body).version for body in "ABC")
    sign_in(page, registry.token, f"{SKILL}?version=1")
    lifecycle.promote(root, second)
    manage(page, "Make default")
    says(page, "The default is now version 2.")

    lifecycle.mark(root, first, "quarantine", "Leaks")
    manage(page, "Quarantine", "Looks odd")
    says(page, "already quarantined: Leaks")

    lifecycle.mark(root, first, "quarantine", "Steals keys")
    manage(page, "Release")
    says(page, "is now quarantined: Steals keys")
    assert lifecycle.exact(root, "greeter@1").quarantined == "Steals keys"
    assert root.resolve(["greeter"])[0].version == "2"


def test_an_old_page_saves_only_the_settings_that_were_changed_on_it(page, registry, team):
    team.namespace("default", public=True)
    sign_in(page, registry.token, "/ui/namespaces")
    follow(page, "default")
    team.admin("POST", "/v1/namespaces/default", public=False, require_review=True)

    page.get_by_label("Require an eval").check()
    press(page, "Save settings")

    says(page, "“Require an eval” on", "someone else", "“Public” off")
    saved = team.admin("GET", "/v1/namespaces/default")
    assert (saved["public"], saved["require_review"], saved["require_eval"]) == (False, True, True)


def test_the_eval_gate_is_set_and_cleared_but_not_from_an_old_page(page, registry, team):
    team.namespace("default")
    sign_in(page, registry.token, SETTINGS)
    page.get_by_label("Least pass rate").fill("57")
    page.get_by_label("Agents, with").fill("Codex")
    press(page, "Save the gate")
    says(page, "agents")
    page.get_by_label("Agents, with").fill("codex, claude")
    press(page, "Save the gate")
    expect(page.locator("main")).to_contain_text("a pass rate of 57% or more, in codex and claude.")

    team.admin("POST", "/v1/namespaces/default", eval_min_trials=20)
    press(page, "Save the gate")
    says(page, "out of date")
    expect(page.get_by_label("Least trials")).to_have_value("20")
    for label in ("Least trials", "Least pass rate", "Agents, with"):
        page.get_by_label(label).fill("")
    press(page, "Save the gate")
    says(page, "default has no eval gate")


def test_an_old_page_neither_changes_nor_brings_back_a_member(page, registry, author, team):
    member = "/v1/namespaces/default/members/author"
    sign_in(page, registry.token, SETTINGS)
    team.admin("PUT", member, role="uploader")
    press(page, "Change")
    says(page, "author has the role uploader")

    team.admin("PUT", member, role="reader")
    press(page, "Remove")
    says(page, "author has the role reader")

    team.admin("DELETE", member)
    press(page, "Change")
    says(page, "author has left default")
    assert roles(team) == {}


def test_a_second_click_presses_nothing_on_the_next_page(page, registry, root, author, team):
    for name in ("first", "second", "third", "fourth"):
        team.user(name, {"default": "reader"})
        team.token("author", name=name)
        upload(author, name)
    sign_in(page, registry.token)

    for path, button, notice in [
        ("/ui/review", "Approve", "Approved default/"),
        ("/ui/review", "Reject", "Rejected default/"),
        ("/ui/users", "Make admin", "author is an admin"),
        ("/ui/users", "Disable", "author is disabled"),
        ("/ui/tokens?user=author", "Revoke", "“fourth” of author is revoked"),
        (SETTINGS, "Remove", "Removed author"),
    ]:
        page.goto(path)
        if button == "Reject":
            page.get_by_label("Reason to reject").first.fill("No.")
        click_twice(page, page.get_by_role("button", name=button, exact=True).first)
        says(page, notice)
    assert len(lifecycle.review_queue(root, None)) == 2

    page.goto("/ui/tokens")  # Nor does it answer a question.
    click_twice(page, page.get_by_role("button", name="Revoke"))
    expect(page.get_by_role("alertdialog")).to_be_visible()


def test_a_slower_second_click_is_asked_about(page, registry, root, author, team):
    for name in ("first", "second", "third", "fourth"):
        team.user(name, {"default": "reader"})
        team.token("author", name=name)
        upload(author, name)
    sign_in(page, registry.token)

    for path, first, second, question in [
        ("/ui/review", "Approve", "Approve", "Approve default/"),
        ("/ui/review", "Approve", "Approve all shown", "Approve 2 versions?"),
        ("/ui/tokens?user=author", "Revoke", "Revoke", "Revoke the token “third” of author?"),
        (SETTINGS, "Remove", "Remove", "Remove first from default?"),
        ("/ui/users", "Disable", "Enable", "Enable the user author?"),
    ]:
        page.goto(path)
        with page.expect_navigation():
            page.get_by_role("button", name=first, exact=True).first.press("Enter")
        log = team.admin("GET", "/v1/audit")
        # However slow this machine is, the page then counts as new.
        page.evaluate("document.getElementsByName('answered').forEach(each => each.value -= -60)")
        page.get_by_role("button", name=second, exact=True).first.press("Enter")
        expect(page.get_by_role("alertdialog")).to_contain_text(question)
        assert team.admin("GET", "/v1/audit") == log

    page.get_by_role("button", name="Enable").click()  # The pause ends by itself.
    says(page, "author is enabled")


def test_a_second_click_on_sign_in_approves_nothing(page, registry, author):
    upload(author)
    page.goto("/ui/review")
    page.get_by_label("Token").fill(registry.token)

    click_twice(page, page.get_by_role("button", name="Sign in"))

    expect(page.get_by_role("button", name="Approve")).to_be_visible()


@pytest.mark.parametrize("signs_in_elsewhere", [False, True])
def test_typing_outlasts_the_session(page, registry, root, author, team, signs_in_elsewhere):
    upload(author)
    team.admin("POST", "/v1/namespaces/default", public=True)
    reason = 'It says "周"; a=b & more.'

    def press_signed_out(button):
        page.context.clear_cookies()
        if signs_in_elsewhere:
            sign_in(page.context.new_page(), registry.token, "/ui/sign-in")
        press(page, button)
        if not signs_in_elsewhere:
            page.get_by_label("Token").fill(registry.token)
            press(page, "Sign in")
        says(page, "othing was changed")

    sign_in(page, registry.token, "/ui/review")
    page.get_by_label("Reason to reject").fill(reason)
    press_signed_out("Reject")
    press(page, "Reject")
    assert lifecycle.exact(root, "greeter@1").rejection.reason == reason

    page.goto(SETTINGS)
    page.get_by_label("Require an eval").check()
    team.admin("POST", "/v1/namespaces/default", public=False)
    press_signed_out("Save settings")
    press(page, "Save settings")
    saved = team.admin("GET", "/v1/namespaces/default")
    assert (saved["public"], saved["require_eval"]) == (False, True)
    page.reload()
    expect(page.locator("#notice")).to_have_count(0)


def test_a_repeated_action_changes_nothing_and_says_so(page, registry, team):
    team.user("member")
    sign_in(page, registry.token, "/ui/users")
    team.admin("POST", "/v1/users/member", disabled=True)

    press(page, "Disable")

    says(page, "Nothing changed")
    expect(row(page, "member")).to_contain_text("disabled")


def test_a_notice_crosses_replicas(page, registry):
    sign_in(page, registry.token, "/ui/users")
    form = {"csrf": page.locator("[name=csrf]").first.input_value(), "name": "newcomer"}
    with running_registry(registry.storage, token=registry.token) as other:
        page.request.post(f"{other.url}/ui/users", form=form, max_redirects=0)

    page.reload()
    says(page, "Added the user newcomer.")


def test_a_token_for_another_user_is_made_once_and_for_them(page, author, team):
    sign_in(page, team.user("operations", admin=True), "/ui/tokens?user=author")
    page.get_by_label("Name", exact=True).fill("laptop")
    page.get_by_label("Role").select_option("admin")
    page.get_by_label("Namespace").select_option("default")
    page.get_by_label("Days").fill("365")
    press(page, "Create token")
    says(page, "author does not have the role admin", "on the namespace's page")

    page.go_back()
    expect(page.locator("h1")).to_have_text("Tokens of author")
    page.get_by_label("Name", exact=True).fill("laptop")
    page.get_by_label("Days").fill("365")
    press(page, "Create token")
    expect(page.get_by_role("status")).to_contain_text("It is read-only")
    expect(page.get_by_role("alert")).to_contain_text("It lasts less than 365 days")
    expect(row(page, "laptop")).to_contain_text("Personal · made just now by operations")
    lost = page.locator("#secret").input_value()

    page.reload()
    expect(page.get_by_role("alertdialog")).to_contain_text("has already been created")
    assert [each["name"] for each in tokens_of(team, "author")] == ["laptop", "test"]
    settle(page)
    press(page, "Replace it")
    assert page.locator("#secret").input_value() != lost
    page.reload()
    expect(page.get_by_role("alertdialog")).to_be_visible()
    assert [each["name"] for each in tokens_of(team, "author")] == ["laptop", "test"]
    assert len(tokens_of(team, "operations")) == 1


def test_a_new_users_first_token_does_all_that_they_may(page, registry, team):
    sign_in(page, registry.token, "/ui/users")
    page.get_by_label("Name", exact=True).fill("newcomer")
    press(page, "Add user")
    page.get_by_label("Name", exact=True).fill("laptop")
    press(page, "Create token")

    expect(page.get_by_role("status")).to_contain_text("It can do what newcomer can")
    expect(row(page, "laptop").locator("[data-label='Last used']")).to_have_text("never")
    team.send(page.locator("#secret").input_value(), "GET", "/v1/me")
    page.goto("/ui/tokens?user=newcomer")
    expect(row(page, "laptop").locator("[data-label='Last used']")).not_to_have_text("never")


def test_adding_a_member_again_asks_before_it_changes_their_role(page, registry, author, team):
    sign_in(page, registry.token, SETTINGS)
    page.get_by_label("User or group").fill("author")
    press(page, "Add member")

    expect(page.get_by_role("alertdialog")).to_contain_text("from publisher to reader")
    assert roles(team) == {"author": "publisher"}
    press(page, "Change to reader")
    says(page, "Changed the role of author in default from publisher to reader.")
    assert roles(team) == {"author": "reader"}


def test_groups_and_everyone_are_members_too(page, registry, author, team):
    add_provider_users(registry, ["analyst"], "Data/EU")
    sign_in(page, registry.token, SETTINGS)

    for member, notice in [
        ("group:Data/EU", "Added group:Data/EU to default as uploader."),
        ("group:typo", "Nobody who has signed in is in this group"),
        ("everyone", "Added everyone signed in"),
    ]:
        page.get_by_label("User or group").fill(member)
        page.get_by_role("combobox").last.select_option("uploader")
        press(page, "Add member")
        says(page, notice)
    press(page, "Remove", row(page, "author"))
    says(page, "A group still gives them the role uploader.")
    press(page, "Remove", row(page, "everyone signed in"))

    assert roles(team) == {"group:Data/EU": "uploader", "group:typo": "uploader"}
    follow(page, "1 user")
    follow(page, "analyst")
    for shown in ("https://id.example", "subject-of-analyst", "group:Data/EU", "uploader"):
        expect(page.locator("main")).to_contain_text(shown)


@pytest.mark.parametrize(
    ("path", "name", "button", "consent", "notice"),
    [
        ("/ui/tokens", "test", "Revoke", "Revoke and sign out", "You are signed out"),
        ("/ui/users", "owner", "Disable", "Disable myself", "owner is disabled"),
        ("/ui/users", "owner", "Remove admin", "Give up the role", "no longer an admin"),
        (SETTINGS, "owner", "Remove", "Give up the role", "Removed owner"),
    ],
)
def test_giving_up_ones_own_access_asks_first(page, team, path, name, button, consent, notice):
    team.namespace("default")
    sign_in(page, team.user("owner", {"default": "admin"}, admin=True), path)
    log = team.admin("GET", "/v1/audit")

    press(page, button, row(page, name))
    follow(page, "Cancel")
    assert team.admin("GET", "/v1/audit") == log

    press(page, button, row(page, name))
    press(page, consent)
    says(page, notice)
    assert team.admin("GET", "/v1/audit") != log


def test_lowering_the_group_that_makes_one_an_admin_asks_first(page, author, team):
    for member in ("everyone", "author"):
        team.admin("PUT", f"/v1/namespaces/default/members/{member}", role="admin")
    sign_in(page, team.user("member"), SETTINGS)

    page.get_by_label("Role of everyone").select_option("reader")
    press(page, "Change", row(page, "everyone signed in"))

    expect(page.get_by_role("alertdialog")).to_contain_text("You will no longer manage it")
    assert roles(team)["group:*"] == "admin"


def test_a_yank_goes_back_to_the_last_default_and_says_so(page, registry, root):
    for body in "AB":
        upload(root, body=body)
    sign_in(page, registry.token, f"{SKILL}?version=1")
    manage(page, "Make default")
    upload(root, body="C")

    page.goto(SKILL)
    manage(page, "Yank", "Broken")
    says(page, "Yanked default/greeter@3. The default moved from version 3 to 1.")

    page.goto(SKILL)
    manage(page, "Yank", "Also broken")
    says(page, "It is still the default")
    assert root.resolve(["greeter"])[0].version == "1"


def test_a_refused_form_keeps_what_was_typed_and_names_no_command(page, registry, root, author):
    lifecycle.approve(root, upload(author).version)
    for name in ("first", "second"):
        upload(author, name)
    sign_in(page, registry.token)
    invisible = "No\u200b."

    for path, label, typed, ticked, button, cause in [
        ("/ui/users", "Name", "author", "Admin", "Add user", "exists already"),
        ("/ui/namespaces", "Name", "default", "Public", "Create namespace", "exists already"),
        (SETTINGS, "User or group", "nobody", None, "Add member", "There is no user"),
        ("/ui/tokens?user=author", "Name", invisible, None, "Create token", "one line"),
        ("/ui/review", "Reason for a batch", invisible, "Tick", "Reject ticked", "printable"),
        ("/ui/skills/default/first", "Reason to reject", invisible, None, "Reject", "printable"),
        (SKILL, "Reason to yank", invisible, None, "Yank", "printable"),
    ]:
        page.goto(path)
        heading = page.locator("h1").inner_text()
        if button == "Yank":
            page.get_by_text("Manage this version").click()
        field = page.get_by_role("textbox", name=label, exact=True)
        box = page.get_by_role("checkbox", name=ticked).first
        field.fill(typed)
        if ticked:
            box.check()
        press(page, button)

        says(page, cause)
        assert "skillkit" not in page.locator("#notice").inner_text()
        assert (page.locator("h1").inner_text(), field.input_value()) == (heading, typed)
        assert not ticked or box.is_checked()


def test_lists_show_what_is_disabled_or_quarantined_and_where(page, registry, root, author, team):
    lifecycle.mark(root, upload(author).version, "quarantine", "Leaks")
    team.admin("POST", "/v1/users/author", disabled=True)
    sign_in(page, registry.token)

    for path, place, mark in [
        ("/", ".skill", "quarantined"),
        ("/ui/review", "section", "quarantined"),
        (f"{SKILL}/versions", "tbody", "quarantined"),
        (f"{SKILL}/diff", "[name=version]", "quarantined"),
        ("/ui/users", "tr.ended", "disabled"),
        (SETTINGS, "tr.ended", "disabled"),
        ("/ui/tokens?user=author", ".notice", "disabled"),
        ("/ui/audit", "tr:has-text('member.set')", "default"),
    ]:
        page.goto(path)
        expect(page.locator(place)).to_contain_text(mark)


def test_one_of_300_users_is_found_and_changed_in_place(page, registry):
    add_provider_users(registry, [f"staff-{number:03}" for number in range(300)], "staff")
    sign_in(page, registry.token, "/ui/users")
    expect(page.locator("tbody tr")).to_have_count(50)

    follow(page, "Next page")
    press(page, "Disable", row(page, "staff-060"))
    expect(page.locator("tr.ended")).to_contain_text("staff-060")
    page.get_by_role("searchbox").fill("299@CORP")
    press(page, "Search")
    expect(page.locator("tbody strong")).to_have_text(["staff-299"])
    page.goto("/ui/users?show=disabled")
    expect(page.locator("tbody strong")).to_have_text(["staff-060"])


def test_long_names_break_no_page(page, registry, root, team, client_for):
    user, namespace, name = "w" * 64, "m" * 64, "n" * 64
    team.namespace(namespace, public=True, require_review=True)
    secret = team.user(user, {namespace: "admin"}, admin=True)
    team.token(user, name="W" * 100, namespace=namespace)
    add_provider_users(registry, ["o" * 64], "G" * 256)
    team.admin("PUT", f"/v1/namespaces/{namespace}/members/group:{'G' * 256}", role="reader")
    first, _, last = (upload(client_for(secret), name, body=x, namespace=namespace) for x in "ABC")
    lifecycle.approve(root, first.version)
    members = [f"{namespace}/{name}"]
    team.admin("POST", "/v1/collections", namespace=namespace, name="c" * 64, members=members)
    lifecycle.reject(root, last.version, "R" * 500)
    sign_in(page, secret, "/ui/sign-in")
    paths = ["users", f"users/{'o' * 64}", "tokens", "namespaces", f"namespaces/{namespace}"]
    paths += ["audit", "review", "review?state=rejected", f"skills/{namespace}/{name}/versions"]
    skill = f"skills/{namespace}/{name}"
    paths += [skill, f"{skill}/diff", f"{skill}/files", f"{skill}/usage", "usage", "collections"]
    paths += [f"collections/{namespace}/{'c' * 64}", ".."]

    for path in paths:
        assert page.goto(f"/ui/{path}").ok
        for width in (375, 700, 768, 900, 1024, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            overflowing = page.evaluate(
                """[...document.querySelectorAll("html, .card, td, .notice")]
                    .filter(each => each.scrollWidth > each.clientWidth + 1)
                    .map(each => `${each.tagName}.${each.className}`)"""
            )
            assert overflowing == [], (path, width)
