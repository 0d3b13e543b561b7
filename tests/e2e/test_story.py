"""From a published skill to a spreadsheet. Only the model's turns are scripted."""

import json
import re
import secrets

import openpyxl
import pytest

from tests.examples.skills import EXAMPLES
from tests.support.endpoint import outputs, say, shell
from tests.support.github import FORMULA, REPO, serve_issues
from tests.support.wheels import repack

pytestmark = pytest.mark.slow


def following_the_skill(api_url):
    """A model that knows only the catalog, the SKILL.md that it reads, and the user's words."""

    def reply(request):
        location = re.search(r"<location>([^<]*github-issues)/SKILL\.md<", json.dumps(request))[1]
        results = outputs(request["input"])
        if not results:
            return [shell(f"cat {location}/SKILL.md")]
        if steps := re.findall(r"(?s)```sh\n(.*?)```", results[0])[len(results) - 1 :]:
            variables = f"SKILL={location} REPO={REPO} GITHUB_API_URL={api_url}"
            return [shell(f"export {variables}; env > env.txt; {steps[0]}")]
        return [say("\n".join(results[1:]))]

    return reply


def test_the_agent_fetches_with_a_secret_queries_and_leaves_a_spreadsheet(
    skillkit, registry, endpoint, upstreams, wheels, isolation, tmp_path, skillkit_home
):
    token = secrets.token_hex(16)
    api = serve_issues(upstreams.start(), token)
    for package in ("openpyxl", "et_xmlfile"):
        repack(wheels, package)
    skillkit("publish", EXAMPLES / "github-issues", EXAMPLES / "release-notes")
    endpoint.script(following_the_skill(api.url))

    done = skillkit(
        *("run", *isolation.flags, "--skill", "release-notes", "--skill", "github-issues"),
        *("--install-deps", "--secret", f"GITHUB_TOKEN@{api.domain}"),
        f"Make a spreadsheet of the issues of {REPO}, which is at {api.url}.",
        env={"GITHUB_TOKEN": token},
    )

    assert "state,issues\nclosed,1\nopen,2\n" in done.stdout, done.stderr
    assert [each.headers["Authorization"] for each in api.requests] == [f"Bearer {token}"] * 2
    sheet = openpyxl.load_workbook(tmp_path / "issues.xlsx")["Issues"]
    assert [cell.value for cell in sheet["B"]][2:] == [FORMULA, "Crash on start"]

    assert "GITHUB_TOKEN=" in (tmp_path / "env.txt").read_text()
    assert token not in done.stdout + done.stderr + json.dumps(endpoint.requests)
    files = [path for root in (tmp_path, skillkit_home) for path in root.rglob("*")]
    assert not [path for path in files if path.is_file() and token.encode() in path.read_bytes()]
    assert "Crash on start" not in json.dumps(endpoint.requests), "the data stays out of the prompt"
