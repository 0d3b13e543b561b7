"""The adapters in the real frameworks, with their own OpenAI clients. The model is scripted."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from skillkit.model import items
from tests.docs.pages import DOCS, blocks
from tests.integrations.frameworks import CLIENTS, Framework, script
from tests.integrations.skills import make_fetcher
from tests.support import needs
from tests.support.command import CHECKOUT
from tests.support.endpoint import call, demo_script, outputs, say, shell
from tests.support.skills import make_skill

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PROGRAMS = Path(__file__).with_name("programs")
PATCH = "*** Begin Patch\n*** Add File: order.txt\n+six tulips\n*** End Patch"


@pytest.fixture(scope="module", params=CLIENTS)
def framework(request, tmp_path_factory):
    needs.program("bwrap")
    framework = Framework(request.param, tmp_path_factory.mktemp(request.param))
    framework.install()
    yield framework
    shutil.rmtree(framework.folder)


def instructions(request):
    system = [each for each in request["input"] if each.get("role") in ("system", "developer")]
    return (request.get("instructions") or "") + json.dumps(system)


def follow_the_skill(request):
    """Play the demo's model, which looks for the catalog among the messages."""
    results = [each for each in request["input"] if each.get("type") == "function_call_output"]
    return demo_script({"input": [items.user_message(instructions(request)), *results]})


def test_the_documented_example_does_the_demos_task(framework, endpoint, tmp_path):
    examples = blocks(DOCS / "loading.md", "python", under="In a framework")
    [example] = [each for each in examples if f"integrations.{framework.module} " in each]
    skill = tmp_path / "example-skills/sales-report"
    shutil.copytree(CHECKOUT / "example-skills/sales-report", skill)
    (tmp_path / "work").mkdir()
    sales = (skill / "assets/sample-sales.csv").read_text()
    (tmp_path / "work/sales.csv").write_text(sales.replace("Espresso Machine", "Samovar"))
    script(endpoint, follow_the_skill)

    done = framework.run("-c", example, endpoint=endpoint, cwd=tmp_path)

    assert "Samovar" in done.stdout
    [report] = tmp_path.glob("work/**/*.html")
    assert "Samovar" in report.read_text()
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("way", "api"), [("sync", "chat"), ("async", "responses"), ("stream", "chat")]
)
def test_every_tool_works_over_two_turns(framework, endpoint, tmp_path, way, api):
    make_skill(tmp_path, "greeter")
    make_fetcher(tmp_path)
    (tmp_path / "work").mkdir()
    Image.new("RGB", (8, 8), "teal").save(tmp_path / "work/a.png")
    made = {
        "job": shell("read word; echo got-$word", stdin=True, wait_seconds=0),
        "image": call("view_image", path="a.png"),
        "patch": call("apply_patch", input=PATCH),
        "search": call("search_skills", query="greeter"),
        "own": call("flower"),
        "writer": shell("mkfifo /tmp/a; echo together > /tmp/a", wait_seconds=60),
        "reader": shell("until [ -p /tmp/a ]; do sleep 0.01; done; cat /tmp/a", wait_seconds=60),
        "wrong": call("shell", cmd="ls", self="", config="", run_manager=""),
        "cut": shell("ls") | {"arguments": '{"command": ls'},
        "cut again": shell("ls") | {"arguments": "ls"},
        "later": call("job", id=1, input="rose\n", wait_seconds=60),
    }
    first = [["job"], ["image", "patch", "search", "own"], ["writer", "reader"]]
    first += [["wrong"], ["cut"], ["cut again"]]
    replies = [[made[name] for name in step] for step in first]
    script(endpoint, *replies, [say("One.")], [made["later"]], [say("Two.")])

    program = PROGRAMS / f"in_{framework.module}.py"
    done = framework.run(program, way, api, endpoint=endpoint, cwd=tmp_path)

    answers, children_left = map(json.loads, done.stdout.splitlines())
    assert answers == ["One.", "Two."]
    assert children_left == []
    last = endpoint.requests[-1]
    assert instructions(last).count("You are a florist.") == 1
    assert instructions(last).count("/skills/greeter/SKILL.md") == 1
    results = [each for each in last["input"] if each.get("type") == "function_call_output"]
    by_id = dict(zip((each["call_id"] for each in results), outputs(results), strict=True))
    result = {name: str(by_id[each["call_id"]]) for name, each in made.items()}
    assert "got-rose" in result["later"]
    assert (tmp_path / "work/order.txt").read_text() == "six tulips\n"
    assert "/skills/greeter/SKILL.md" in result["search"]
    assert "dahlia" in result["own"]
    assert "together" in result["reader"]
    assert "command: Field required" in result["wrong"]
    assert all("Exit code" not in result[name] for name in ("cut", "cut again"))
    assert_shown_once(endpoint.bodies[-1], tmp_path / "work/a.png")
    assert done.stderr.count("fetcher goes without what was not granted") == 1
    assert ("'shell'" in done.stderr) == (way == "sync")  # The driver has tried to share that name.
    assert "Traceback" not in done.stderr


def assert_shown_once(body, image):
    url = f"data:image/png;base64,{base64.b64encode(image.read_bytes()).decode()}"
    [holder] = [each for each in body.get("messages") or body["input"] if url in json.dumps(each)]
    parts = holder.get("content") or holder["output"]
    assert {"image_url", "input_image"} & {part["type"] for part in parts}
    if "messages" in body:  # OpenAI refuses an image elsewhere, and a message between results.
        assert holder["role"] == "user"
        assert body["messages"][body["messages"].index(holder) + 1]["role"] == "assistant"


def test_the_adapter_has_the_frameworks_types(framework):
    command = [sys.executable, "-m", "mypy", "--python-executable", framework.python]
    command += ["--config-file", PROGRAMS.with_name("mypy.ini"), "--cache-dir", os.devnull]
    command += [f"skillkit/integrations/{framework.module}.py"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
