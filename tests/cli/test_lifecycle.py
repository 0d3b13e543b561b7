import pytest

from tests.client.helpers import publish
from tests.support.skills import make_skill
from tests.support.team import Team


@pytest.fixture
def two_versions(tmp_path, registry):
    for label in ("1.0.0", "1.1.0"):
        publish(make_skill(tmp_path / label, version=label))


def test_roll_back_yank_and_quarantine(skillkit, two_versions):
    back = skillkit("promote", "greeter@1.0.0")
    assert back.stdout == "Promoted default/greeter@1 (1.0.0). The default is @1.\n"
    assert "skillkit promote default/greeter@2" in back.stderr

    yanked = skillkit.json("yank", "greeter@2", "--reason", "Wrong sums", "--json")
    assert (yanked["version"]["yanked"], yanked["skill"]["latest_version"]) == ("Wrong sums", "1")
    assert "will not load" in skillkit("quarantine", "greeter@1", "--reason", "Leaks").stderr
    shown = skillkit("show", "greeter").stdout
    assert "State    quarantined: Leaks" in shown
    assert "yanked: Wrong sums" in shown
    assert skillkit("quarantine", "greeter@1", "--undo").stdout.startswith("Released")

    entries = skillkit.json("audit", "--limit", 2, "--json")["entries"]
    assert [each["action"] for each in entries] == ["version.unquarantine", "version.quarantine"]


def test_yanking_the_oldest_default_names_a_way_out_and_no_way_back(skillkit, two_versions):
    skillkit("promote", "greeter@1")
    yanked = skillkit("yank", "greeter@1", "--reason", "Wrong sums")
    assert "skillkit promote default/greeter@VERSION" in yanked.stderr
    assert "To go back" not in skillkit("promote", "greeter@2").stderr


def test_a_quarantined_default_can_be_replaced(skillkit, two_versions):
    skillkit("quarantine", "greeter@2", "--reason", "Leaks")
    assert "To go back" not in skillkit("promote", "greeter@1").stderr


def test_a_decision_needs_an_exact_version_and_a_reason(skillkit, two_versions):
    assert "greeter@3" in skillkit("yank", "greeter@latest", "--reason", "No", code=1).stderr
    assert "--reason TEXT or --undo" in skillkit("yank", "greeter@1", code=2).stderr


def test_a_review_from_publishing_to_approval(skillkit, tmp_path, registry):
    with Team(registry) as team:
        team.namespace("team", require_review=True)
        ann = {"SKILLKIT_TOKEN": team.user("ann", {"team": "publisher"})}
    publish_it = ("publish", make_skill(tmp_path), "--namespace", "team")

    assert "Published team/greeter@1 (waiting for review)" in skillkit(*publish_it, env=ann).stdout
    assert "Unchanged team/greeter@1 (waiting for review)" in skillkit(*publish_it, env=ann).stdout
    assert "team/greeter@1  -      ann" in skillkit("review", "list").stdout
    assert "No differences" in skillkit("diff", "team/greeter@1", "./greeter").stdout
    whole = skillkit("diff", "team/greeter", "team/greeter@1")
    assert "+name: greeter" in whole.stdout
    assert whole.stderr == "team/greeter has no approved version, so every file is shown as new.\n"
    own = skillkit("review", "approve", "team/greeter@1", env=ann, code=1)
    assert "you cannot approve it" in own.stderr
    assert skillkit("review", "reject", "team/greeter@1").stdout == "Rejected team/greeter@1.\n"
    approved = skillkit.json("review", "approve", "team/greeter@1", "--json")
    assert approved["version"]["review"] == "approved"


def test_a_dry_run_foresees_review(skillkit, tmp_path, registry):
    with Team(registry) as team:
        team.namespace("team", require_review=True)
    dry_run = ("publish", make_skill(tmp_path), "--namespace", "team", "--dry-run")

    assert "(waits for review, the default once approved)" in skillkit(*dry_run).stdout
    [step] = skillkit.json(*dry_run, "--json")["plan"]
    assert (step["needs_review"], step["becomes_default"]) == (True, False)


def test_the_audit_table_says_where_a_role_was_given(skillkit, registry):
    with Team(registry) as team:
        team.user("ann", {team.namespace("team"): "reader"})

    rows = [line.split()[-4:] for line in skillkit("audit").stdout.splitlines()]
    assert ["member.set", "team", "ann", "reader"] in rows
