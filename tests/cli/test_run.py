"""`skillkit run`, with a scripted model behind a real endpoint and a real sandbox."""

import json
import re
import signal
import socket
import subprocess
from itertools import pairwise

import pytest

from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import call, outputs, say, shell
from tests.support.skills import make_skill


@pytest.fixture(autouse=True)
def _bubblewrap():
    needs.program("bwrap")


def test_a_published_skill_is_loaded_by_id_and_run(skillkit, registry, endpoint, tmp_path):
    folder = make_skill(tmp_path, files={"hi.sh": "#!/bin/sh\necho hello from $PWD | tee made.txt"})
    (published,) = skillkit.json("publish", folder, "--json")["published"]
    endpoint.script(
        [say("Running it."), shell("/skills/greeter/hi.sh")],
        lambda request: [say(outputs(request["input"])[-1].splitlines()[-1])],
    )
    done = skillkit("run", "--skill", published["id"], "greet me")
    assert done.stdout == f"hello from {tmp_path}\n"
    assert f"Running it.\n$ /skills/greeter/hi.sh\n  hello from {tmp_path}\n" in done.stderr
    assert "Made: made.txt\n2 steps, 220 tokens (200 in, 40% cached; 20 out)" in done.stderr


def test_json_prints_codex_events(skillkit, endpoint):
    endpoint.script([shell("echo hi | tee a.txt")], [say("Done.")])
    lines = [json.loads(line) for line in skillkit("run", "--json", "go").stdout.splitlines()]
    assert [(line["type"], line.get("item", {}).get("type")) for line in lines] == [
        ("thread.started", None),
        ("turn.started", None),
        ("item.started", "command_execution"),
        ("item.completed", "command_execution"),
        ("item.completed", "agent_message"),
        ("item.completed", "file_change"),
        ("turn.completed", None),
    ]
    assert lines[3]["item"]["aggregated_output"] == "hi\n"
    assert lines[-1]["usage"]["cached_input_tokens"] == 80


def test_neither_the_model_nor_a_command_can_steer_the_terminal(skillkit, endpoint):
    endpoint.script([shell(r"printf '\033]0;title\007'; touch $'\e[2J'")], [say("\x1b]52;c;x\x07")])
    done = skillkit("run", "-", stdin="go")
    assert "\x1b" not in done.stdout + done.stderr
    assert r"\x1b]0;title" in done.stderr


def test_a_dead_endpoint_is_one_message_with_the_way_out(skillkit):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        done = skillkit("run", "--model", "m", "--base-url", url, "--json", "go", code=1)
    assert f"error: cannot reach the model's endpoint at {url}" in done.stderr
    assert "--base-url" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["type"] == "turn.failed"


def test_no_model_is_one_message_with_the_way_out(skillkit):
    assert "OPENAI_API_KEY" in skillkit("run", "go", code=1).stderr


def test_without_a_sandbox_nothing_is_asked_or_run(skillkit, endpoint, tmp_path):
    done = skillkit("run", "go", env={"PATH": str(tmp_path)}, code=1)
    assert "bubblewrap" in done.stderr
    assert endpoint.requests == []


def test_a_plain_run_imports_nothing_that_it_can_do_without(skillkit, endpoint):
    endpoint.script([say("Done.")])
    log = skillkit("run", "go", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "httpcore" in imported
    assert not imported & {
        "cryptography",
        "mcp",
        "rich",
        "skillkit.sources",
        "sqlite_utils",
        "yaml",
    }


def test_a_key_that_cannot_be_sent_leaves_no_thread(skillkit, endpoint):
    done = skillkit("run", "go", env={"OPENAI_API_KEY": "sk-one\ntwo"}, code=1)
    assert "Authorization header" in done.stderr
    assert endpoint.requests == []
    assert "No threads yet" in skillkit("threads").stderr


def test_the_step_limit_is_a_failure(skillkit, endpoint):
    endpoint.script(lambda _: [shell("true")])
    assert "--max-steps" in skillkit("run", "--max-steps", 2, "go", code=1).stderr


def test_a_model_that_falls_silent_is_asked_to_go_on_until_that_is_a_failure(skillkit, endpoint):
    endpoint.script([], [shell("true")], [])
    assert "reply was empty" in skillkit("run", "go", code=1).stderr
    assert len(endpoint.requests) == 2 + 4
    assert "Go on with the task" in str(endpoint.requests[1]["input"][-1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_so(endpoint, tmp_path, number):
    endpoint.script([shell("sleep 60")])
    command = [SKILLKIT, "run", "--json", "go"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if "item.started" in line)
        run.send_signal(number)
        assert json.loads(run.stdout.readlines()[-1])["type"] == "turn.failed"
    assert run.returncode == 130


def test_a_job_is_shown_and_stopped(skillkit, endpoint):
    endpoint.script(
        [shell("echo up; sleep 60", wait_seconds=0.3)], [call("job", id=1, stop=True)], [say("Ok.")]
    )
    assert "still running, as job 1\njob 1: stop\n" in skillkit("run", "go").stderr


def test_flags_reach_the_container(skillkit, endpoint, tmp_path):
    (tmp_path / "a.csv").write_text("zip;n\n01234;2\n")
    endpoint.script([shell("cat /inputs/a.csv; ulimit -f; touch b")], [say("Ok.")])
    flags = "--file a.csv --data a.csv --mode read-only --max-file-size 1.5MB"
    skillkit("run", *flags.split(), "go")
    first, second = endpoint.requests
    assert "a.csv" in str(first)
    assert "01234" not in str(first)
    assert "01234;2\n1536\n" in outputs(second["input"])[0]
    assert not (tmp_path / "b").exists()


def test_a_denial_is_shown_and_the_model_is_told_why(skillkit, endpoint):
    needs.program("curl")
    endpoint.script([shell("curl -s https://other.invalid/")], [say("Ok.")])
    done = skillkit("run", "--allow-domain", "api.invalid", "go")
    assert "other.invalid:443/ denied" in done.stderr
    assert "network denied other.invalid:443" in outputs(endpoint.requests[1]["input"])[0]


def test_a_size_needs_a_unit(skillkit):
    assert "512m" in skillkit("run", "--memory", "512", "go", code=2).stderr


def test_a_refused_folder_tries_no_other_backend(skillkit, endpoint):
    done = skillkit("run", "--offline", "--writable", "/tmp", "go", code=1)
    assert "/tmp" in done.stderr
    assert "podman" not in done.stderr
    assert endpoint.requests == []


def test_a_run_stopped_by_its_token_limit_resumes_where_it_was(skillkit, endpoint):
    endpoint.script([shell("echo one >> log")], [shell("cat log")], [say("Done.")])
    stopped = skillkit("run", "--max-tokens", 100, "--mode", "workspace-write", "go", code=1)
    assert "--max-tokens" in stopped.stderr
    (thread,) = re.findall(r"skillkit run --resume (\S+)", stopped.stderr.splitlines()[-1])
    for _ in range(2):
        assert skillkit("run", "--resume", thread).stdout == "Done.\n"
    assert len(endpoint.requests) == 3
    for old, new in pairwise(endpoint.requests):
        assert new["input"][: len(old["input"])] == old["input"]
        assert {**new, "input": None} == {**old, "input": None}
    assert outputs(endpoint.requests[-1]["input"])[-1] == "Exit code: 0\none\n"


def test_a_resumed_thread_keeps_its_mode_until_a_flag_changes_it(skillkit, endpoint, tmp_path):
    endpoint.script([say("Hi.")], *[[shell("touch made")], [say("Done.")]] * 2)
    skillkit("run", "--mode", "read-only", "hello")
    skillkit("run", "--resume", "last", "write")
    assert not (tmp_path / "made").exists()
    skillkit("run", "--resume", "last", "--mode", "workspace-write", "write")
    assert (tmp_path / "made").exists()
    before, after = (request["input"] for request in endpoint.requests[2:4])
    assert after[: len(before)] == before
    roles = [item.get("role") for item in after[len(before) :]]
    assert roles == ["assistant", "developer", "user", "user"]  # The restart, then the message.


def test_with_no_terminal_nothing_is_approved(skillkit, endpoint, tmp_path):
    endpoint.script([shell("touch made")], [say("Done.")])
    skillkit("run", "--approval", "always", "go", stdin="y\n")
    assert not (tmp_path / "made").exists()
    assert "Exit code" not in outputs(endpoint.requests[1]["input"])[0]


def test_the_prompt_is_shown_with_no_model_and_no_thread(skillkit, tmp_path):
    make_skill(tmp_path / ".agents/skills")
    assert "/skills/greeter/SKILL.md" in skillkit("run", "--show-prompt", "go").stdout
    assert "greeter" not in skillkit("run", "--show-prompt", "--no-discover").stdout
    skillkit("run", "--resume", "last", code=1)
