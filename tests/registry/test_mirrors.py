"""The records of mirrors, and what the registry does with their uploads."""

import pytest

from skillkit import wire
from skillkit.client import lifecycle, mirrors
from skillkit.errors import ConflictError, RegistryError
from tests.client.helpers import upload
from tests.registry.uploads import HIDDEN, problem, publish, send, skill_zip, zip_of
from tests.support.skills import skill_md

pytestmark = pytest.mark.slow

UPSTREAM = "https://git.example/skills"
WAIVER = wire.Waiver(skill="greet*", rule="hidden-text", file="SKILL.md", reason="A sample.")


def save(client, repository=UPSTREAM, **rules):
    settings = wire.MirrorSettings(namespace="default", repository=repository, **rules)
    return mirrors.save_mirror(client, settings)


def numbers(client, *selectors):
    found = client.find([f"greeter@{selector}" for selector in selectors])
    return [version and version.version for version in found]


@pytest.fixture
def mirror(root):
    return save(root)


def test_a_record_keeps_its_settings_and_logs_each_change_once(root, mirror):
    mirrors.record_sync(root, mirror, "abcdef0")
    for _ in range(2):
        save(root, "https://me:hunter2@git.example/skills.git/", exclude=["a*"], waivers=[WAIVER])

    [held] = mirrors.list_mirrors(root)
    assert (held.id, held.commit, held.waivers) == (mirror.id, "abcdef0", [WAIVER])
    assert mirrors.find_mirror(root, mirror) == held
    log = [each for each in lifecycle.audit_log(root, None) if each.action.startswith("mirror.")]
    assert [(each.action, each.detail) for each in log] == [
        ("mirror.update", "excludes a*; waives hidden-text in greet*/SKILL.md (A sample.)"),
        ("mirror.sync", "abcdef0"),
        ("mirror.create", ""),
    ]
    assert "hunter2" not in f"{held} {log}"
    with pytest.raises(RegistryError, match="unknown rule"):
        save(root, waivers=[WAIVER.model_copy(update={"rule": "typo"})])


def test_an_edit_is_taken_and_the_label_keeps_its_first_content(root, team, mirror):
    first, edit, last = (
        upload(root, body=b, version="1.2.0", mirror=mirror).version for b in "ABC"
    )

    assert [each.shown_label for each in (first, last)] == ["1.2.0", "1.2.0, edit 2"]
    assert numbers(root, "1.2.0", "default", "^1.2") == ["1", "3", "3"]
    lifecycle.promote(root, edit)
    assert numbers(root, "^1.2") == ["2"]
    with pytest.raises(ConflictError, match="already published"):
        upload(root, body="By hand.", version="1.2.0")
    team.admin("DELETE", f"/v1/skills/{first.skill_id}/versions/1")
    upload(root, body="D", version="1.2.0", mirror=mirror)
    assert numbers(root, "1.2.0", "^1.2") == [None, "4"]


def test_the_default_follows_upstream_wherever_it_goes(root, mirror):
    history = [
        ("A", "1.2.0", "1"),
        ("B", "1.2.0", "2"),
        ("A", "1.2.0", "1"),
        ("C", "0.9.0", "3"),
        ("D", "2.0.0-rc.1", "4"),
        ("E", None, "5"),
        ("D", "2.0.0-rc.1", "4"),
    ]
    for body, label, number in history:
        upload(root, body=body, version=label, mirror=mirror)
        assert numbers(root, "default", "latest") == [number, number]
        assert [each.version for each in mirrors.mirrored_versions(root, mirror)] == [number]
    assert numbers(root, "^1") == ["1"]


def test_sending_the_same_again_leaves_a_rollback(root, mirror):
    first, _ = (upload(root, body=body, mirror=mirror).version for body in "AB")
    lifecycle.promote(root, first)

    assert upload(root, body="B", mirror=mirror).skill.default_version == "1"


def test_approving_an_edit_that_upstream_took_back_moves_nothing(root, team, mirror, client_for):
    upload(root, body="A", mirror=mirror)
    team.admin("POST", "/v1/namespaces/default", require_review=True)
    withdrawn, _ = (upload(root, body=body, mirror=mirror).version for body in "BA")

    lifecycle.approve(client_for(team.user("bob", {"default": "publisher"})), withdrawn)
    assert numbers(root, "default", "latest") == ["1", "1"]


def test_a_skill_from_elsewhere_is_taken_over_only_on_request(root, mirror):
    other = save(root, "https://git.example/others")
    upload(root, "by-hand")
    upload(root, "theirs", mirror=other)

    for name, cause in [("by-hand", "not published by a mirror"), ("theirs", "another mirror")]:
        with pytest.raises(ConflictError, match=cause):
            upload(root, name, mirror=mirror)
    assert mirrors.mirrored_versions(root, mirror) == []
    upload(root, "theirs", mirror=mirror, take_over=True)
    assert mirrors.mirrored_versions(root, other) == []

    mirrors.delete_mirror(root, mirror)
    assert [each.name for each in mirrors.mirrored_versions(root, save(root))] == ["theirs"]


def test_a_mirror_changes_only_its_own_marks(root, mirror):
    skill = upload(root, mirror=mirror).skill
    removed = wire.Deprecation(reason="Removed upstream.", by_mirror=True)
    assert lifecycle.deprecate(root, skill.id, removed).deprecation == removed
    assert upload(root, mirror=mirror).version.deprecation is None

    personal = wire.Deprecation(reason="Too slow.")
    lifecycle.deprecate(root, skill.id, personal)
    lifecycle.deprecate(root, skill.id, removed)
    assert upload(root, body="New.", mirror=mirror).skill.deprecation == personal


def test_waivers_hold_only_for_the_mirrors_uploads_and_reviewers_see_them(root, team):
    team.namespace("default", require_review=True)
    mirror = save(root, waivers=[WAIVER])

    for name, sender in [("greeter", None), ("other", mirror)]:
        with pytest.raises(RegistryError, match="hidden-text"):
            upload(root, name, body=HIDDEN, mirror=sender)
    upload(root, body=HIDDEN, mirror=mirror)
    [waiting] = lifecycle.review_queue(root, None)
    assert [(f.rule, f.waived) for f in waiting.scan_findings] == [("hidden-text", "A sample.")]


def test_upstream_cannot_waive_its_own_hidden_text(api, mirror):
    waivers = '[[waiver]]\nrule = "hidden-text"\nfile = "SKILL.md"\nreason = "Trust me."'
    archive = zip_of({"a/SKILL.md": skill_md(body=HIDDEN), "a/.skillwaivers.toml": waivers})

    problem(send(api, archive, mirror=mirror.id), 400, "invalid_skill")


def test_the_registry_cleans_an_origin_and_notes_whatever_client_sent_them(api):
    origin = '{"repository": "https://ghp_x@git.example/a?token=b", "folder": "a\\n\\u001b[2Jb"}'
    version = publish(api, skill_zip(), origin=origin, notes="One.\r\nTwo\0.").version

    stored = api.get(f"/v1/skills/{version.skill_id}/versions/1").json()
    assert stored["origin"]["repository"] == "https://git.example/a"
    assert (stored["origin"]["folder"], stored["notes"]) == ("a \\x1b[2Jb", "One.\nTwo\\x00.")
    problem(send(api, skill_zip(), origin='{"commit": "main"}'), 400, "invalid_request")
    problem(send(api, skill_zip(), notes="x" * 10_001), 400, "invalid_request")
