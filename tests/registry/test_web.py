"""The web UI over plain HTTP: sessions, forms, and what each visitor is shown."""

import html
import re

import httpx
import pytest

from skillkit import wire
from skillkit.client.collections import create_collection
from skillkit.client.lifecycle import deprecate
from skillkit_registry.store import schema
from skillkit_registry.web import contents
from skillkit_registry.web.context import PAGE_SIZE
from tests.client.helpers import upload
from tests.registry.uploads import publish, skill_zip, unzip, zip_of
from tests.support.registry import running_registry
from tests.support.skills import skill_md

SKILL = "/ui/skills/default/greeter"


def test_signing_in_trades_a_pasted_token_for_a_new_cookie(visitor, registry):
    guest = visitor()
    assert guest.get("/").headers["location"] == "/ui/sign-in"
    refused = guest.submit("/ui/sign-in", token="mistyped")
    assert refused.status_code == 401
    assert "does not accept the token" in refused.text
    assert "mistyped" not in refused.text
    before = guest.cookies["skillkit"]

    cookie = guest.submit("/ui/sign-in", token=f" {registry.token}\n").headers["set-cookie"]

    assert guest.signed_in
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert registry.token not in cookie
    assert before not in cookie


@pytest.mark.parametrize("ending", ["sign-out", "revoked", "disabled", "expired"])
def test_a_session_ends_on_the_server(ending, team, visitor, registry):
    team.user("ada")
    token = team.token("ada")
    ada, copy = visitor(token["secret"]), visitor()
    copy.cookies.update(ada.cookies)
    assert copy.signed_in
    if ending == "sign-out":
        ada.submit("/ui/sign-out")
    elif ending == "revoked":
        visitor(registry.token).submit(f"/ui/tokens/{token['id']}/revoke")
    elif ending == "disabled":
        visitor(registry.token).submit("/ui/users/ada", disabled="True")
    else:
        with registry.store.database.write() as connection:
            connection.execute(schema.sessions.update().values(expires_at=1))
    assert not copy.signed_in


def test_signing_in_leads_back_only_to_the_registry(admin):
    for wanted in ("//host.invalid", "https://host.invalid", "/\\host.invalid", "/ui/\n"):
        assert admin.get("/ui/sign-in", params={"next": wanted}).headers["location"] == "/"
    assert admin.get("/ui/sign-in?next=/ui/audit").headers["location"] == "/ui/audit"


def test_a_forged_form_changes_nothing(admin, visitor, registry):
    guest = visitor()
    for csrf, headers in [
        ("", {}),
        ("é", {}),
        (guest.csrf(), {}),
        (admin.csrf(), {"sec-fetch-site": "cross-site"}),
        (admin.csrf(), {"sec-fetch-site": "same-site"}),
    ]:
        reply = admin.post("/ui/users", data={"name": "eve", "csrf": csrf}, headers=headers)
        assert reply.status_code == 403
    assert "eve " not in admin.read("/ui/users")
    assert guest.post("/ui/sign-in", data={"token": registry.token}).status_code == 403
    assert admin.get("/v1/me").status_code == 401, "the API must not take the cookie"


def test_a_private_skill_looks_like_a_missing_one(api, team, visitor):
    outsider, guest = visitor(team.user("ada")), visitor()
    paths = [SKILL + page for page in ("", "/files", "/raw/SKILL.md", "/diff", "/download")]
    paths += ["/", "/?q=greeter", "/ui/namespaces", "/ui/namespaces/default", "/ui/audit"]

    def seen():
        replies = [each.get(path) for each in (outsider, guest) for path in paths]
        return [(reply.status_code, reply.text) for reply in replies]

    before = seen()
    publish(api, skill_zip())
    assert seen() == before

    team.admin("POST", "/v1/namespaces/default", public=True)
    assert "skillkit add default/greeter" in guest.read(SKILL)
    assert "default/greeter" in guest.read("/?q=greet")
    assert "greeter/SKILL.md" in unzip(guest.get(f"{SKILL}/download").content)


def test_versions_are_promoted_yanked_and_quarantined(api, admin, team, visitor):
    publish(api, skill_zip(version="1.0.0", body="First words."))
    publish(api, skill_zip(version="2.0.0", body="Second words."))
    reader = visitor(team.user("ada", {"default": "reader"}))
    assert "skillkit add default/greeter@1.0.0" in reader.read(f"{SKILL}?version=1")
    assert "Manage" not in reader.read(SKILL)
    assert reader.submit(f"{SKILL}/versions/1/promote").status_code == 403

    admin.submit(f"{SKILL}/versions/1/promote")
    assert "First words." in reader.read(SKILL)
    admin.submit(f"{SKILL}/versions/2/yank", reason="Too slow")
    assert "Too slow" in reader.read(f"{SKILL}?version=2")

    admin.submit(f"{SKILL}/versions/1/quarantine", reason="Leaks")
    blocked = reader.read(SKILL)
    assert "Leaks" in blocked
    assert "First words." not in blocked
    assert "skillkit add" not in blocked
    for page in ("files/SKILL.md", "raw/SKILL.md", "download", "diff?version=2&base=1"):
        reader.read(f"{SKILL}/{page}", 403)
    assert "First words." in admin.read(SKILL)

    admin.submit(f"{SKILL}/versions/1/release")
    admin.submit(f"{SKILL}/versions/2/restore")
    assert not re.search("yanked|quarantined", reader.read(f"{SKILL}/versions"))


def test_a_change_cannot_hide_in_a_rejected_version(api, admin, team):
    publish(api, skill_zip(body="Safe.\n"))
    team.admin("POST", "/v1/namespaces/default", require_review=True)
    publish(api, skill_zip(body="Safe.\nSneaky.\n"))
    admin.submit(f"{SKILL}/versions/2/reject", reason="No")
    publish(api, skill_zip(body="Safe.\nSneaky.\nHarmless.\n"))
    assert "+Sneaky." in admin.read(f"{SKILL}/diff?version=3")
    assert "+Sneaky." not in admin.read(f"{SKILL}/diff?version=3&base=2")
    assert "someone else must approve" in admin.read("/ui/review")


def test_files_of_every_kind_have_a_page(api, admin):
    files = {
        "SKILL.md": skill_md(body="word " * (contents.MAX_MARKDOWN_BYTES // 4)),
        "é #%.txt": "\ufeffone\r\ntwo\rthree\r\n",
        "picture.png": b"\x89PNG\xff",
        "data.bin": b"\xff",
        "empty": "",
    }
    publish(api, zip_of({f"greeter/{path}": content for path, content in files.items()}))
    assert "too long to render" in admin.read(SKILL)
    link = re.search(r'href="([^"]*\.txt[^"]*)"', admin.get(f"{SKILL}/files").text)[1]
    assert admin.read(link).endswith("one two U+000Dthree")
    assert "not text" in admin.read(f"{SKILL}/files/data.bin")
    assert "is empty" in admin.read(f"{SKILL}/files/empty")
    assert "not text" in admin.read(f"{SKILL}/diff")
    assert admin.get(f"{SKILL}/raw/picture.png").content == files["picture.png"]


def test_a_long_list_is_paged_and_keeps_its_filter(api, admin):
    for number in range(PAGE_SIZE + 1):
        publish(api, skill_zip(f"skill-{number}"))
    for start in ("/?namespace=default", "/?q=greets"):
        first = admin.get(start).text
        link = html.unescape(re.search(r'rel="next" href="([^"]*)"', first)[1])
        assert link.startswith(start)
        names = re.findall(r"/default/(skill-\d+)", first + admin.get(link).text)
        assert len(names) == len(set(names)) == PAGE_SIZE + 1


def test_bad_input_gets_a_page_that_names_the_cause(api, admin):
    publish(api, skill_zip())
    assert "has no version '9'" in admin.read(f"{SKILL}?version=9", 404)
    assert "has no file" in admin.read(f"{SKILL}/files/%00", 404)
    assert "does not name a version" in admin.read(f"{SKILL}/diff?base=%00", 400)
    assert "is not the ID" in admin.read("/ui/collections?after=%00", 400)
    assert "No user matches" in admin.read("/ui/users?group=%00&after=%00")
    assert "There is no user" in admin.read("/ui/users/%00", 404)
    assert "No active tokens" in admin.read("/ui/tokens?after=%00")
    assert admin.get(f"{SKILL}/versions/1/yank").headers["location"] == "/"
    for path, fields, status, cause in [
        ("/ui/namespaces", {"name": "A B"}, 400, "cannot be a namespace"),
        ("/ui/tokens", {"name": "ci", "role": "reader", "days": "x"}, 400, "days: "),
        ("/ui/namespaces/default/members", {"user": "\0", "role": "admin"}, 404, "no user"),
        ("/ui/users", {"name": "?", "page": "/ui/users/gone"}, 400, "cannot be a user"),
        ("/ui/users", {"name": "a" * 70_000}, 413, "larger than 64 KB"),
        (f"{SKILL}/versions/1/yank", {"reason": " "}, 400, "reason must be"),
    ]:
        reply = admin.submit(path, **fields)
        assert reply.status_code == status
        assert reply.headers["content-type"].startswith("text/html")
        assert cause in reply.text


def test_behind_a_tls_proxy_the_cookie_is_secure(storage):
    with running_registry(storage, env={"SKILLKIT_TRUSTED_PROXIES": "127.0.0.1"}) as server:
        reply = httpx.get(f"{server.url}/ui/sign-in", headers={"x-forwarded-proto": "https"})
    assert reply.headers["set-cookie"].startswith("__Host-skillkit=")
    assert "Secure" in reply.headers["set-cookie"]


@pytest.mark.parametrize(
    ("repository", "is_link"), [("https://git.example/a", True), ("javascript:alert(1)", False)]
)
def test_a_publishers_claims_are_shown_as_text(root, admin, repository, is_link):
    origin = wire.Origin(repository=repository, commit="abcdef0", folder="<b>f", license="MIT")
    old = upload(root, origin=origin, notes="<b>Fixes sums.").skill
    upload(root, "周报")
    deprecate(root, old.id, wire.Deprecation(reason="<b>Slow.", successor="周报"))

    words, source = admin.read(SKILL), admin.get(SKILL).text
    for shown in (repository, "abcdef0", "<b>f", "MIT", "<b>Fixes sums.", "<b>Slow."):
        assert shown in words
    assert "<b>" not in source
    assert (f'href="{repository}"' in source) == is_link
    assert "deprecated Use default/周报." in admin.read("/")
    assert "skillkit add default/周报" in admin.read("/ui/skills/default/周报")


def test_a_collections_page_shows_only_what_its_visitor_may_read(root, team, visitor):
    team.namespace("default", public=True)
    members = ["greeter", "gone", "vault/dossier"]
    upload(root, "greeter")
    upload(root, "dossier", namespace="vault")
    gone = upload(root, "gone").skill
    create_collection(root, "kit", members, description="The basics.")
    team.admin("DELETE", f"/v1/skills/{gone.id}")

    words = visitor().read("/ui/collections/default/kit")
    for shown in (
        "The basics.",
        "default/greeter Version 1",
        "missing",
        "1 skill that you may not",
    ):
        assert shown in words
    assert "dossier" not in words


def test_a_batch_says_which_versions_it_refused(root, team, admin):
    team.namespace("default", require_review=True)
    mine = upload(root).version

    reply = admin.submit("/ui/review", action="approve-shown", shown=mine.id)
    assert "You published default/greeter@1" in reply.text
    assert "no version is ticked" in admin.submit("/ui/review", action="reject-ticked").text


def test_a_command_is_shown_as_requested_access_and_stays_text(api, admin):
    publish(api, skill_zip())
    publish(api, skill_zip(body="Today: !`date <b>`\n"))

    assert "Requested access Commandsdate <b>" in admin.read(SKILL)
    assert "This version asks for more access added commands date <b>" in admin.read(
        f"{SKILL}/diff"
    )


def test_an_action_says_what_it_did_once(admin):
    reply = admin.submit("/ui/users", name="newcomer")

    assert "Added the user newcomer." in admin.read(reply.headers["location"])
    assert "Added the user" not in admin.read(reply.headers["location"])


def test_a_refused_form_is_shown_again_only_if_it_was_not_forged(admin):
    fields = {"name": "Not <valid>", "form": "/ui/users", "page": "/ui/users"}

    reply = admin.submit("/ui/users", **fields)
    assert reply.status_code == 400
    assert 'value="Not &lt;valid&gt;"' in reply.text
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "valid" not in admin.post("/ui/users", data=fields).text
