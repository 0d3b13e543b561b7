"""`skillkit run --resume`, from each state that a thread can be left in."""

import base64
import subprocess

import pytest

from skillkit.agent.threads import ThreadDetails, Threads
from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import say, shell

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


@pytest.fixture(autouse=True)
def _bubblewrap():
    needs.program("bwrap")


def test_the_whole_answer_is_shown_again_on_one_screen(skillkit, endpoint):
    endpoint.script([say("One."), say("Two."), {"type": "reasoning", "summary": []}])
    skillkit("run", "go")
    screen = subprocess.check_output(
        [SKILLKIT, "run", "--resume", "last"], stderr=subprocess.STDOUT, text=True
    )
    assert screen.count("One.\nTwo.\n") == 1
    assert len(endpoint.requests) == 1


def test_a_picture_alone_continues_an_answered_thread(skillkit, endpoint, tmp_path):
    (tmp_path / "dot.gif").write_bytes(PIXEL)
    skillkit("run", "go")
    skillkit("run", "--resume", "last", "--image-file", tmp_path / "dot.gif")
    assert endpoint.requests[-1]["input"][-1]["content"][-1]["type"] == "input_image"


def test_a_server_compaction_that_was_cut_short_is_finished(skillkit, endpoint):
    sealed = {"type": "compaction", "encrypted_content": "opaque"}
    endpoint.script([sealed, shell("sleep 60")], [say("Done.")])
    assert "time limit" in skillkit("run", "--max-time", "2", "find the heron", code=1).stderr
    skillkit("run", "--resume", "last")
    first, *rest = endpoint.requests[-1]["input"]
    assert first == sealed
    assert "find the heron" in str(rest)
    assert "cut off" in rest[-1]["output"]


def test_flags_that_fail_to_start_are_not_kept(skillkit, endpoint):
    skillkit("run", "go")
    skillkit("run", "--resume", "last", "--model", "other", "--writable", "/tmp", "more", code=1)
    skillkit("run", "--resume", "last", "more")
    assert endpoint.requests[-1]["model"] == "scripted"


def test_a_thread_with_no_message_needs_a_prompt(skillkit, endpoint, tmp_path):
    (tmp_path / "work").mkdir()
    with Threads() as threads:
        threads.create(ThreadDetails(workspace=str(tmp_path / "work")))
    assert "before its first message" in skillkit("run", "--resume", "last", code=1).stderr
    assert not endpoint.requests


@pytest.mark.parametrize("seconds", ["nan", "inf"])
def test_a_time_limit_must_be_a_number(skillkit, seconds):
    assert "give a number of seconds" in skillkit("run", "--max-time", seconds, "go", code=2).stderr


def test_a_change_of_web_search_that_must_wait_is_pointed_out(skillkit, endpoint):
    assert "stays" not in skillkit("run", "--web-search", "go").stderr
    resumed = skillkit("run", "--resume", "last", "--no-web-search", "more")
    assert "web search stays on" in resumed.stderr


@pytest.mark.slow
def test_says_when_the_thread_works_in_another_folder(skillkit, endpoint, tmp_path):
    (other := tmp_path / "other").mkdir()
    skillkit("run", "go", cwd=other)

    assert f"Resuming in {other}" in skillkit("run", "--resume", "last", "more").stderr
    assert "Resuming" not in skillkit("run", "--resume", "last", "more", cwd=other).stderr
