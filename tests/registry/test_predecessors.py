"""Which version a version's changes are shown against."""

import json

import pytest
from click.testing import CliRunner

from skillkit.cli.author.diff.command import diff
from skillkit.client.lifecycle import predecessors_of
from skillkit.client.registry import version_path
from tests.client.helpers import upload
from tests.registry.test_mirrors import save
from tests.registry.uploads import publish, skill_zip, zip_of
from tests.support.skills import skill_md

pytestmark = pytest.mark.slow


def asking(label, *hosts, body="Say hello.\n"):
    network = f"  skillkit-network: {' '.join(hosts)}\n" if hosts else ""
    text = skill_md(version=label, body=body).replace("metadata:\n", f"metadata:\n{network}")
    return zip_of({"greeter/SKILL.md": text})


def play(api, history):
    """Publish each label, or `-` for none, and return the last. A suffix says what befalls it."""
    made = []
    for step in history.split():
        label, _, fate = step.partition(":")
        if fate in ("pending", "reject"):
            api.post("/v1/namespaces/default", json={"require_review": True}).raise_for_status()
        archive = skill_zip(version=label.strip("-") or None, body=f"Take {len(made)}.\n")
        form = {"default": False} if fate == "aside" else {}
        made.append(version := publish(api, archive, **form).version)
        if fate in ("yank", "quarantine"):
            api.put(version_path(version, fate), json={"reason": "Bad"}).raise_for_status()
        elif fate == "reject":
            api.post(version_path(version, fate)).raise_for_status()
        elif fate == "undone":
            before = {"default_version": made[-2].version}
            api.post(f"/v1/skills/{version.skill_id}", json=before).raise_for_status()
    return made[-1]


@pytest.mark.parametrize(
    ("history", "numbers"),
    [
        ("1.0.0", []),
        ("1.0.0 1.1.0 1.2.0", [2]),
        ("1.1.0 2.0.0-rc.1 2.0.0", [1]),
        ("1.1.0 2.0.0-rc.1 2.0.0-rc.2", [1]),
        ("1.0.0-rc.1 1.0.0", [1]),  # A first version is the default, whatever its label.
        ("1.1.0 1.2.0:yank 1.3.0", [1]),
        ("1.1.0:yank 1.2.0", []),
        ("1.1.0 1.2.0:quarantine 1.3.0", [1]),
        ("1.1.0 1.2.0:aside 1.3.0", [1]),
        ("1.1.0 1.2.0:undone 1.3.0", [1]),
        ("1.1.0 1.2.0:reject 1.3.0:pending 1.4.0:pending", [1]),
        ("1.1.0:yank 1.2.0:pending", []),
        ("1.1.0 2.0.0 1.1.1", [1, 2]),
        ("1.1.0 2.0.0 1.1.1:pending", [1, 2]),
        ("1.1.0 2.0.0 1.1.1 2.0.1", [2, 3]),
        ("1.1.0 2.0.0 1.1.1:aside 1.1.2:aside", [3]),
        ("2.0.0 1.0.0", [1]),
        ("- - -:aside -", [2]),
        ("1.0.0 - 1.1.0", [2]),
    ],
)
def test_a_version_follows_what_users_had(api, history, numbers):
    found = api.get(version_path(play(api, history), "predecessors")).json()["data"]
    assert [int(each["version"]) for each in found] == numbers


@pytest.mark.parametrize(
    ("history", "numbers"),
    [
        ("1.0.0 1.1.0 1.2.0:undone", [1, 3]),
        ("1.0.0 1.1.0 1.2.0:yank", [1, 3]),
        ("1.0.0 1.1.0 1.2.0:quarantine", [1]),
        ("1.0.0 1.1.0 1.2.0:aside", [1]),
        ("1.0.0 1.1.0 1.2.0:undone 1.3.0", [1]),
    ],
)
def test_a_default_that_has_returned_also_follows_what_it_undid(api, history, numbers):
    second = play(api, history).model_copy(update={"version": "2"})
    found = api.get(version_path(second, "predecessors")).json()["data"]
    assert [int(each["version"]) for each in found] == numbers


def test_an_edit_follows_the_one_before_it(root):
    mirror = save(root)
    _, second, third = (upload(root, body=b, version="1.2.0", mirror=mirror).version for b in "ABC")
    assert predecessors_of(root, third) == [second]


def test_a_predecessor_is_found_beyond_the_versions_on_offer(api):
    play(api, " ".join(["1.0.0", *(f"2.0.0-rc.{number}" for number in range(201)), "2.0.0"]))
    api.post("/v1/namespaces/default", json={"public": True}).raise_for_status()
    assert '<option value="1" selected>1.0.0' in api.get("/ui/skills/default/greeter/diff").text


def test_the_command_follows_the_same_rule_and_shows_added_access_in_red(api):
    def run(*args):
        result = CliRunner().invoke(diff, args, catch_exceptions=False, color=True)
        assert result.exit_code == 0, result.output
        return result

    publish(api, asking("1.1.0", "old.example.com"))
    for label in ("2.0.0-rc.1", "2.0.0", "1.1.1"):
        publish(api, asking(label, "new.example.com"))
    shown = run("greeter@2.0.0").stdout
    assert "\x1b[31m+ network: new.example.com" in shown
    assert "\x1b[32m- network: old.example.com" in shown
    assert "skillkit diff default/greeter@3 default/greeter@4" in run("greeter@1.1.1").stderr
    assert json.loads(run("greeter@1", "--json").stdout)["old"]["ref"] == "nothing"
