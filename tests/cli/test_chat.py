"""`skillkit chat` in a real terminal, with a real sandbox and a scripted model."""

import base64
import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import as_json, call, outputs, say, shell, sse
from tests.support.skills import make_skill
from tests.support.terminal import terminal

READY = "Ask anything"
PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture
def chat(endpoint, tmp_path, monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    @contextmanager
    def start(*args):
        with terminal(SKILLKIT, "chat", *args, cwd=tmp_path / "work") as screen:
            screen.wait_for(READY)
            yield screen

    (tmp_path / "work").mkdir()
    return start


def settled(screen, wanted):
    """The text, once `wanted` is there and so is the prompt after it."""
    return screen.wait_for(lambda text: wanted in text and READY in text.rpartition(wanted)[2])


def tell(screen, line, wanted):
    screen.enter(line)
    return settled(screen, wanted)


def last_words(request):
    return [item for item in request["input"] if item.get("role") == "user"][-1]["content"]


def assert_each_request_extends_the_last(requests):
    for before, after in itertools.pairwise(requests):
        assert after["input"][: len(before["input"])] == before["input"]
        assert after["prompt_cache_key"] == before["prompt_cache_key"]


@pytest.mark.slow
def test_a_bare_exit_leaves_and_a_sentence_with_it_is_sent(chat, endpoint):
    with chat() as screen:
        tell(screen, "exit codes?", "Done.")
        screen.enter("exit")
        screen.wait_for("To continue")
    assert len(endpoint.requests) == 1


@pytest.mark.slow
def test_an_error_that_ends_the_chat_comes_before_how_to_continue(chat, tmp_path):
    with chat() as screen:
        tell(screen, "hello", "Done.")
        (tmp_path / "work").rmdir()
        screen.enter("/new")
        assert "To continue" in screen.wait_for("[exit 1]").rpartition("error")[2]


def test_a_turn_shows_reasoning_the_plan_commands_and_markdown(chat, endpoint):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Let me look."}]}
    steps = [{"step": "Look", "status": "completed"}, {"step": "Tell", "status": "pending"}]
    endpoint.script(
        [thought, call("update_plan", plan=steps), shell("echo found | tee a.txt")],
        [say("It is **bold**.\n\n- first\n\n\x1b]2;taken\x07")],
    )
    with chat() as screen:
        text = tell(screen, "go", "2 steps")
        for part in ("Let me look.", "✔ Look\n  ○ Tell", "  found", "• first", "Made: a.txt"):
            assert text.count(part) == 1
        assert "It is \x1b[1mbold" in screen.text(styled=True)
        assert r"\x1b]2;taken" in text
        assert "taken" not in screen.tmux("display-message", "-p", "#{pane_title}")
        assert (
            "220 tokens (200 in, 40% cached" in tell(screen, "/usage", "Context").split("Used")[1]
        )


def test_text_shows_while_it_streams_and_once_when_it_is_done(chat, endpoint):
    code = "".join(f"line_{number}_\n" for number in range(80))
    first, rest = f"Opening.\n\n```\n{code}half", " and half\n```\n"
    seen = threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            for text in (first, rest):
                self.wfile.write(
                    sse({"type": "response.output_text.delta", "delta": text}).body.encode()
                )
                seen.wait(60)
            response = {"status": "completed", "output": [say(first + rest)]}
            self.wfile.write(
                sse({"type": "response.completed", "response": response}).body.encode()
            )

    endpoint.RequestHandlerClass = Slow
    with chat() as screen:
        screen.enter("go")
        assert "Opening." in screen.wait_for("line_79_\nhalf")
        seen.set()
        text = settled(screen, "1 step")
    assert f"go\n\nOpening.\n\n{code}half and half\n\n1 step" in text
    assert text.count("line_70_") == 1


def test_ctrl_c_stops_the_command_and_keeps_the_chat(chat, endpoint):
    endpoint.script(
        [shell("echo begun; sleep 600")],
        [shell("cat /proc/[0-9]*/comm")],
        [say("Still here.")],
    )
    with chat() as screen:
        screen.enter("go")
        screen.wait_for("  begun\n")
        screen.press("C-c")
        settled(screen, "Interrupted")
        tell(screen, "/continue", "Still here.")
    cut_off, processes = outputs(endpoint.requests[-1]["input"])
    assert "cut off" in cut_off
    assert "cat" in processes
    assert "sleep" not in processes
    assert_each_request_extends_the_last(endpoint.requests)


def test_approvals_are_asked_one_by_one_and_keys_pressed_early_do_not_count(
    chat, endpoint, tmp_path
):
    typed = threading.Event()
    endpoint.script(
        lambda _: typed.wait(60) and [shell("touch yes; echo made"), shell("touch no")],
        [shell("touch never")],
    )
    with chat("--approval", "always") as screen:
        screen.enter("go")
        screen.wait_for("Thinking")
        screen.enter("n")
        typed.set()
        screen.wait_for("│ touch yes; echo made\nRun this command? [y/N]")
        screen.enter("y")
        screen.wait_for(lambda text: "│ touch no" in text and (tmp_path / "work/yes").exists())
        assert screen.wait_for("touch no\nRun this").endswith("[y/N]")
        screen.enter("n")
        screen.wait_for("│ touch never\nRun this")
        screen.press("C-c")
        assert "  made\n" in settled(screen, "Interrupted")
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["yes"]
    assert outputs(endpoint.requests[-1]["input"])[1].startswith("Declined")


def test_a_message_typed_during_a_turn_reaches_the_next_step(chat, endpoint, tmp_path):
    patch = "*** Begin Patch\n*** Add File: a.txt\n+blue\n*** End Patch"
    endpoint.script(
        [shell("until [ -e go ]; do sleep 0.02; done", wait_seconds=60)],
        [call("apply_patch", input=patch)],
        [say("Made it blue.")],
    )
    with chat() as screen:
        screen.enter("go")
        screen.wait_for("Running")
        screen.type("make it red")
        screen.wait_for("make it red")
        screen.press("C-w")
        screen.tmux("set-buffer", "blue\nplease", ";", "paste-buffer", "-p")
        screen.press("Enter")
        screen.wait_for("Queued for the next step: make it blue please")
        screen.enter("/usage")
        screen.type("half a tho")
        screen.wait_for(lambda text: "Queued for after this turn: /usage" in text and "tho" in text)
        (tmp_path / "work/go").touch()
        text = screen.wait_for(lambda text: "half a tho" in text.partition("Context")[2])
    assert "make it blue\n  please\n\npatch: Added a.txt\n  +blue\n\nMade it blue." in text
    assert "Queued" not in text
    output, message = endpoint.requests[1]["input"][-2:]
    assert output["type"] == "function_call_output"
    assert message["content"][0]["text"] == "make it blue\nplease"
    assert len(endpoint.requests) == 3
    assert_each_request_extends_the_last(endpoint.requests)


def test_a_half_typed_line_answers_no_question_and_ctrl_c_gives_it_back(chat, endpoint, tmp_path):
    typed = threading.Event()
    patch = "*** Begin Patch\n*** Add File: never\n+x\n*** End Patch"
    endpoint.script(lambda _: typed.wait(60) and [call("apply_patch", input=patch)])
    with chat("--approval", "always") as screen:
        screen.enter("go")
        screen.wait_for("Thinking")
        screen.type("be read")
        screen.wait_for("be read")
        typed.set()
        assert "[y/N]" not in screen.wait_for("A question waits")
        screen.enter("y")
        screen.wait_for("│ +x\n  │ *** End Patch\nApply this patch? [y/N]")
        screen.press("C-c")
        screen.wait_for(lambda text: "be ready" in text.partition("Interrupted")[2])
    assert not (tmp_path / "work/never").exists()
    assert len(endpoint.requests) == 1


def test_cd_and_permissions_change_the_sandbox_and_only_append(chat, endpoint, tmp_path):
    (tmp_path / "work/my notes").mkdir()
    endpoint.script(
        [say("First.")], [shell("touch a")], [say("Second.")], [shell("touch b")], [say("Third.")]
    )
    with chat("hello") as screen:
        tell(screen, "/cd missing", "error: cannot use")
        tell(screen, "/cd 'my notes'", "Working in")
        tell(screen, "write", "Second.")
        tell(screen, "/permissions never always", "cannot set the permissions")
        tell(screen, "/permissions read-only", "● read-only")
        assert "Read-only file system" in tell(screen, "write again", "Third.")
    assert [path.name for path in (tmp_path / "work/my notes").iterdir()] == ["a"]
    assert_each_request_extends_the_last(endpoint.requests)


def test_skills_images_and_lines_are_completed_and_sent(chat, endpoint, tmp_path):
    (tmp_path / "work/.agents/skills").mkdir(parents=True)
    make_skill(tmp_path / "work/.agents/skills")
    (tmp_path / "work/dot.gif").write_bytes(base64.b64decode(PIXEL))
    with chat() as screen:
        tell(screen, "/skils", "Did you mean /skills?")
        tell(screen, "/image missing.png", "cannot read the image")
        tell(screen, "/image dot.gif", "will go with")
        screen.type("/etc/hosts is odd")
        screen.press("M-Enter")
        screen.type("use $gr")
        screen.wait_for("$greeter")
        screen.press("Tab")
        screen.wait_for("use $greeter")
        screen.press("Enter")
        settled(screen, "Done.")
        tell(screen, "/skills greet", "$greeter (in use)")
    (request,) = endpoint.requests
    assert "/etc/hosts is odd\\nuse $greeter" in json.dumps(request)
    assert f"data:image/gif;base64,{PIXEL}" in json.dumps(request)


def test_a_failed_turn_a_limit_and_compaction_leave_the_chat_open(chat, endpoint):
    endpoint.script(
        as_json({"error": {"message": "no such model"}}, 400),
        [shell("seq 2000")],
        [say("The gist.")],
        [say("Fresh.")],
    )
    with chat("--max-steps", 1) as screen:
        tell(screen, "/compact", "nothing to compact")
        tell(screen, "go", "no such model")
        tell(screen, "/continue", "reached its step limit")
        tell(screen, "/compact", "from about")
        tell(screen, "more", "Fresh.")
        assert "The gist." in json.dumps(endpoint.requests[-1])
        tell(screen, "/new", "new thread")
        tell(screen, "again", "again\n\nFresh.")
    assert "The gist." not in json.dumps(endpoint.requests[-1])


def test_a_chat_resumes_with_its_messages_and_its_history(chat, endpoint, skillkit_home):
    with chat() as screen:
        tell(screen, "remember me", "Done.")
        screen.press("C-d")
        (thread,) = re.findall(r"--resume (\S+)", screen.wait_for("[exit 0]"))
    with chat("--resume", thread) as screen:
        assert "remember me\n\nDone." in screen.text()
        screen.press("Up")
        screen.wait_for(lambda text: text.count("remember me") == 2)
        screen.press("Enter")
        settled(screen, "1 step")
        screen.press("C-c")
        screen.wait_for("Ctrl-C again")
        screen.press("C-c")
        screen.wait_for("[exit 0]")
    assert last_words(endpoint.requests[-1])[0]["text"] == "remember me"
    assert_each_request_extends_the_last(endpoint.requests)
    assert next(skillkit_home.rglob("chat-history")).stat().st_mode & 0o077 == 0


def test_run_asks_on_a_terminal_too(chat, endpoint, tmp_path):
    endpoint.script([shell("touch made")], [say("Done.")])
    with terminal(SKILLKIT, "run", "--approval", "always", "go", cwd=tmp_path / "work") as screen:
        screen.wait_for("[y/N]")
        screen.enter("perhaps")
        screen.wait_for(lambda text: text.count("[y/N]") == 2)
        screen.enter("Yes")
        assert "Made: made" in screen.wait_for("[exit 0]")


def test_without_a_terminal_chat_points_to_run(skillkit):
    assert "skillkit run" in skillkit("chat", code=1).stderr
