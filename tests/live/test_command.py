"""`skillkit run` against a real server.

The command takes no worked examples, so this model calls no tool and its answer means nothing.
"""

import json
import re

import pytest

from tests.live.conftest import MODEL
from tests.live.errands import VAULT
from tests.support.apis import APIS

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]


def test_run_streams_the_answer_and_reports_the_servers_token_counts(skillkit, server, tmp_path):
    skill = VAULT.write_skill(tmp_path, prints="48213")
    workspace = tmp_path / "workspace"
    workspace.mkdir()

    done = skillkit(
        *("run", *server.flags),
        *("--skill", skill, "--workspace", workspace, "--max-steps", 4),
        VAULT.prompt,
    )
    print(f"\n[{server.profile}] With no examples, the user asks: {VAULT.prompt}\n{done.stderr}")

    answer = done.stdout.strip()
    assert answer
    assert answer in done.stderr
    counts = re.search(r"(?m)^\d steps?, (\S+) tokens \((\S+) in.*; (\S+) out\)", done.stderr)
    assert counts
    total, sent, received = (int(count.replace(",", "")) for count in counts.groups())
    assert sent > 0
    assert received > 0
    assert total == sent + received


def test_one_thread_moves_through_every_api(skillkit, server):
    threads, sent, resume = set(), [], ()
    for api, country in zip(APIS, ("France", "Italy", "Spain"), strict=True):
        question = f"What is the capital of {country}?"
        done = skillkit("run", *server.flags, *resume, "--api", api, "--json", question)
        started, *_, completed = map(json.loads, done.stdout.splitlines())
        threads.add(started["thread_id"])
        sent.append(completed["usage"]["input_tokens"])
        resume = "--resume", started["thread_id"]

    assert len(threads) == 1
    assert sent[0] < sent[1] < sent[2], "each request carries the turns before it"


def test_doctor_finds_that_this_model_calls_no_tool(skillkit, server, registry):
    report = skillkit("doctor", *server.flags, "--call-model", code=1).stdout
    assert f"the endpoint offers {MODEL}" in report
    assert f"{MODEL} called no tool" in report
