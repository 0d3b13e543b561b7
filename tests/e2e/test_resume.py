"""Killing `skillkit run` and resuming it, with a scripted model and a real sandbox."""

import random
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise

import pytest

from skillkit.agent.history import CUT_OFF
from skillkit.agent.threads import Threads
from skillkit.model import items
from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import outputs, say, shell
from tests.support.skills import make_skill, skill_md

pytestmark = pytest.mark.slow

KILLS = 10


@pytest.fixture(autouse=True)
def _bubblewrap(monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")


@contextmanager
def killed_afterwards(folder, *args):
    """Start a run, and give a function that waits for a condition while the run goes on."""

    def wait_until(condition):
        while not condition():
            assert process.poll() is None, "the run ended by itself"
            time.sleep(0.002)

    command = [SKILLKIT, "run", "--max-steps", "100000", *args]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL) as process:
        try:
            yield wait_until
        finally:
            process.kill()


def count_on(request):
    """The numbers follow from the history, so a lost call would be made and run a second time."""
    made = len(items.tool_calls(request["input"]))
    return [
        {"type": "reasoning", "summary": [], "encrypted_content": f"thought {made}"},
        shell(f"echo {made} >> ran.txt; sleep 0.02"),
        shell(f"echo {made + 1} >> ran.txt"),
    ]


def test_kills_at_random_points_lose_no_item_and_repeat_no_command(skillkit, endpoint, tmp_path):
    chance = random.Random(5)
    endpoint.script(count_on)
    with killed_afterwards(tmp_path, "count") as wait_until:
        wait_until(lambda: endpoint.requests)
    thread_id = endpoint.requests[0]["prompt_cache_key"]
    for _ in range(KILLS):
        # With no request to wait for, the kill comes while the run is starting.
        steps = chance.randrange(4)
        target = len(endpoint.requests) + steps
        with killed_afterwards(tmp_path, "--resume", thread_id) as wait_until:
            wait_until(lambda target=target: len(endpoint.requests) >= target)
            time.sleep(chance.uniform(0, 0.04 if steps else 0.7))
    endpoint.script([say("Counted.")])
    assert skillkit("run", "--resume", thread_id).stdout == "Counted.\n"

    for earlier, later in pairwise(endpoint.requests):
        assert later | {"input": later["input"][: len(earlier["input"])]} == earlier
    history = endpoint.requests[-1]["input"]
    results = outputs(history)
    assert len(results) == len(items.tool_calls(history))
    ran = list(map(int, (tmp_path / "ran.txt").read_text().split()))
    finished = {number for number, result in enumerate(results) if result != CUT_OFF}
    assert len(finished) >= KILLS
    assert len(ran) == len(set(ran))
    assert finished <= set(ran) <= set(range(len(results)))


def test_a_cut_off_command_is_reported_and_its_finished_neighbour_kept(
    skillkit, endpoint, tmp_path
):
    endpoint.script(
        [shell("echo once >> ran.txt; sleep 600"), shell("until test -s ran.txt; do :; done; pwd")],
        [say("Noted.")],
    )
    with Threads() as threads, killed_afterwards(tmp_path, "go") as wait_until:
        wait_until(lambda: endpoint.requests and threads.transcript("last")[-1].kind == "output")
        assert "in use" in skillkit("run", "--resume", "last", code=1).stderr
    skillkit("run", "--resume", "last")
    cut_off, finished = outputs(endpoint.requests[-1]["input"])
    assert cut_off == CUT_OFF
    assert str(tmp_path) in finished
    assert (tmp_path / "ran.txt").read_text() == "once\n"


def test_a_resumed_thread_has_its_own_skills_and_workspace(skillkit, endpoint, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "here.txt").write_text("the same workspace")
    folder = make_skill(tmp_path, body="The first edition.\n")
    skillkit("run", "--skill", folder, "go", cwd=project)
    (folder / "SKILL.md").write_text(skill_md(body="The second edition.\n"))

    endpoint.script([shell("cat /skills/greeter/SKILL.md here.txt")], [say("Read.")])
    skillkit("run", "--resume", "last", "read it")
    (result,) = outputs(endpoint.requests[-1]["input"])
    assert "The first edition.\nthe same workspace" in result


def test_tables_last_as_long_as_their_thread(skillkit, endpoint, tmp_path, skillkit_home):
    (tmp_path / "sales.csv").write_text("region,total\nnorth,12\n")
    skillkit("run", "--data", "sales.csv", "go")
    query = "print(*sqlite3.connect('/data/data.db').execute('SELECT * FROM sales'))"
    endpoint.script([shell(f'python3 -c "import sqlite3; {query}"; ls /inputs')], [say("Read.")])
    skillkit("run", "--resume", "last", "read it")
    assert "('north', 12)\nsales.csv" in outputs(endpoint.requests[-1]["input"])[0]
    skillkit("threads", "delete", "last")
    assert not list(skillkit_home.rglob("data.db"))
