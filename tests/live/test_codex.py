"""The real Codex CLI finds what `skillkit add` installed. Its model is scripted.

Run as a module, this file is the half that works inside a network with only loopback.
"""

import json
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest
from platformdirs import user_cache_path

from tests.benchmarks import codex
from tests.benchmarks.harness import offline
from tests.live import downloads
from tests.support import needs
from tests.support.command import CHECKOUT
from tests.support.endpoint import USAGE, ScriptedEndpoint, say, sse
from tests.support.skills import make_skill

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]


@pytest.fixture(scope="session")
def program():
    for name in ("npm", "unshare", "ip"):
        needs.program(name)
    return downloads.codex_program()


def first_request(program, project):
    # Codex refuses a home inside the temporary folder.
    homes = user_cache_path("skillkit-live", ensure_exists=True)
    with ScriptedEndpoint() as endpoint, TemporaryDirectory(dir=homes) as home:
        endpoint.script(
            sse(
                {"type": "response.output_item.done", "item": say("Done.")},
                {"type": "response.completed", "response": {"id": "scripted", "usage": USAGE}},
            )
        )
        subprocess.run(
            [program, "exec", "Which skills do you have?"],
            cwd=project,
            env=codex.environment(home, endpoint.url),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            check=True,
        )
    return endpoint.requests[0]


def test_codex_lists_a_skill_from_when_it_is_added_until_it_is_removed(skillkit, program, tmp_path):
    project = tmp_path / "project"
    subprocess.run([needs.program("git"), "init", "--quiet", project], check=True)

    def told_to_the_model():
        command = offline(sys.executable, "-m", "tests.live.test_codex", program, project)
        return subprocess.check_output(command, cwd=CHECKOUT, text=True)

    skillkit("add", make_skill(tmp_path, "greeter"), cwd=project)
    told = told_to_the_model()
    assert "- greeter:" in told
    assert "/greeter/SKILL.md" in told
    assert str(project / ".agents" / "skills") in told

    skillkit("remove", "greeter", cwd=project)
    assert "greeter" not in told_to_the_model()


if __name__ == "__main__":
    print(json.dumps(first_request(*sys.argv[1:])))
