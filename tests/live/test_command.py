"""`skillkit run` against a real server.

The command takes no worked examples, so this model calls no tool and its answer means nothing.
"""

import re

import pytest

from tests.live.errands import VAULT

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]


def test_run_streams_the_answer_and_reports_the_servers_token_counts(
    skillkit, model_name, base_url, tmp_path
):
    skill = VAULT.write_skill(tmp_path, prints="48213")
    workspace = tmp_path / "workspace"
    workspace.mkdir()

    done = skillkit(
        *("run", "--model", model_name, "--base-url", base_url),
        *("--skill", skill, "--workspace", workspace, "--max-steps", 4),
        VAULT.prompt,
    )
    print(f"\nWith no examples, the user asks: {VAULT.prompt}\n{done.stderr}")

    *streamed, summary = done.stderr.splitlines()
    answer = done.stdout.strip()
    assert answer
    assert answer in "\n".join(streamed)
    counts = re.fullmatch(r"\d steps?, (\S+) tokens \((\S+) in.*; (\S+) out\)", summary)
    assert counts, summary
    total, sent, received = (int(count.replace(",", "")) for count in counts.groups())
    assert sent > 0
    assert received > 0
    assert total == sent + received
