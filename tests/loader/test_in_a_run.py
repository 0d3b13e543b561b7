"""Installed skills in `skillkit run`, with a scripted model and a real sandbox."""

import json
import re

import pytest

from skillkit.agent.prompt.attachments import injected_name
from tests.support import needs
from tests.support.endpoint import call, outputs, say, shell
from tests.support.skills import make_skill


@pytest.fixture(autouse=True)
def _bubblewrap():
    needs.program("bwrap")


def test_the_model_finds_and_reads_a_skill_that_is_not_listed(skillkit, endpoint, user_home):
    installed = user_home / ".agents/skills"
    for number in range(100):
        make_skill(installed, f"filler-{number}")
    make_skill(installed, "zoo", description="Counts zebras.", body="Count the stripes.")

    def read_the_first_match(request):
        path = re.search("<location>(.+)</location>", outputs(request["input"])[-1])[1]
        return [shell(f"cat {path}")]

    endpoint.script([call("search_skills", query="zebra")], read_the_first_match, [say("Done.")])
    skillkit("run", "How many are there?")

    assert "zebras" not in json.dumps(endpoint.requests[0])
    assert "Count the stripes." in outputs(endpoint.requests[-1]["input"])[-1]


def test_a_resumed_thread_keeps_its_skill_and_injects_it_once(skillkit, endpoint, tmp_path):
    make_skill(tmp_path / ".claude/skills", body="Wave.")
    skillkit("run", "Use $greeter")
    make_skill(tmp_path / ".claude/skills", body="Bow.")
    endpoint.script([shell("cat /skills/greeter/SKILL.md")], [say("Done.")])

    skillkit("run", "--resume", "last", "Use $greeter again")

    history = endpoint.requests[-1]["input"]
    assert list(filter(None, map(injected_name, history))) == ["greeter"]
    assert "Wave." in outputs(history)[-1]
    assert "Bow." not in json.dumps(history)
