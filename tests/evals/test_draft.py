"""`skillkit eval --draft` with real sandboxes. The model is a script behind a real endpoint."""

import asyncio
import json
from functools import partial

import pytest

from skillkit.agent.consent import apply_grants
from skillkit.bundle import read_folder
from skillkit.bundle.scaffold import create_skill
from skillkit.evals.cases import read_cases
from skillkit.evals.draft.destination import Destination
from skillkit.evals.draft.drafting import plan_draft, write_draft
from skillkit.evals.draft.prompt import VIEW_CHARACTERS, instructions, record_of
from skillkit.evals.draft.reply import RefusedDraftError, read_draft
from skillkit.evals.formats import CasesError
from skillkit.model import items
from tests.evals.test_command_eval import REFUSAL, _set_up, evaluate, invoke  # noqa: F401
from tests.support.apis import APIS
from tests.support.endpoint import demo_script, say
from tests.support.skills import make_skill

CASES = """\
cases:
  - name: counts
    prompt: How many words are in words.txt?
    files: [evals/inputs/words.txt]
    checks:
      - skill_used: true
      - answer_matches: '\\b3\\b'  # One, two and three.
triggers:
  should: ["How long is my essay?"]
  should_not: [Define the word "essay".]
"""
TOKEN = "ghp_" + "Zk3v9QmT7xLw2RbN8cYd5HfJ1sAe6UoP4iGq"


def tagged(path, text):
    return f'<file path="{path}">\n{text}</file>\n'


def reply(cases=CASES):
    return tagged("cases.yaml", cases) + tagged("evals/inputs/words.txt", "one two three\n")


def with_keys(*lines):
    return reply(
        CASES.replace("    checks:", "".join(f"    {x}\n" for x in lines) + "    checks:", 1)
    )


def checking(command):
    return reply(CASES.replace("triggers:", f"      - command: {json.dumps(command)}\ntriggers:"))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def skill(tmp_path):
    steps = "## Steps\n\n```sh\nwc -w < words.txt\n```\n"
    return make_skill(tmp_path, "counter", body=steps)


@pytest.fixture
def read(tmp_path):
    scratch = tmp_path / "scratch"
    return lambda text: read_draft(
        text, model="a: b", inputs_folder="evals/inputs", scratch=scratch
    )


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
def test_a_draft_is_mended_saved_marked_and_runs(skill, endpoint, api):
    broken = reply(CASES.replace("answer_matches", "answer_has"))
    endpoint.script([say(broken)], [say(f"Sure!\n```xml\n{reply()}```\nAnything else?")])
    said = invoke(skill, "--draft", "--api", api, code=0).stdout

    assert "(at: - answer_has: " in items.text_of(endpoint.requests[1]["input"][-1])
    assert "wrote 1 case and 2 trigger requests" in said
    assert "was scripted" in said
    assert f"skillkit eval {skill} --api {api} --triggers" in said
    file = skill / "evals/cases.yaml"
    assert file.read_text().endswith(f'written_by_model: "scripted"\n\n{CASES}')

    endpoint.script(demo_script)
    report = evaluate(skill, "--trials=1")
    assert (report["planned"], report["candidate"]["rate"]) == (2, 1)
    assert report["model_written"]
    file.write_text(file.read_text().replace('written_by_model: "scripted"\n', ""))
    assert not evaluate(skill, "--trials=1")["model_written"]


@pytest.mark.parametrize(
    "text",
    [
        reply().replace("\n", "\r\n"),
        reply(f"```yaml\n{CASES}```\n"),
        reply(f"---\n{CASES}").replace('"cases.yaml"', "'evals/cases.yaml'"),
        reply("".join(f"  {line}\n" for line in CASES.splitlines())),
        f"Here:\n```yaml\n{CASES}```\n" + tagged("evals/inputs/words.txt", "one two three\n"),
    ],
)
def test_a_reply_is_read_however_it_is_wrapped(read, text):
    draft = read(text)
    assert draft.text.endswith(f'written_by_model: "a: b"\n\n{CASES}')
    assert [file.read() for file in draft.inputs.files] == [b"one two three\n"]


def test_the_example_that_the_model_is_shown_is_a_valid_draft(read):
    draft = read(instructions("evals/inputs"))
    assert (len(draft.cases), len(draft.requests)) == (1, 2)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("I cannot help with that.", "there is no <file"),
        (reply().removesuffix("</file>\n"), "has no </file>"),
        (reply("cases: []\ntriggers: {should: Hello.}\n"), "write some cases"),
        (reply(f"written_by_model: nobody\n{CASES}"), "given twice"),
        (reply(CASES.replace("evals/inputs/words.txt", "SKILL.md")), "there is no file"),
        (reply(CASES.replace("evals/inputs/words.txt", "evals")), "holds the checks"),
        (reply(CASES.replace("evals/inputs/words.txt", "../../a")), "relative path"),
        (with_keys("env: {LD_PRELOAD: a.so}"), "may not set env"),
        (with_keys(f"setup: echo {TOKEN}"), "cases.yaml: the line"),
        (with_keys('setup: "true\\0"'), "NUL"),
        (reply() + tagged("evals/inputs/a.txt", "\x1b[2J"), "control characters"),
        (reply() + tagged("evals/inputs/a.txt", "a" * 300_000), "over 256 KiB"),
        (reply() + "".join(tagged(f"evals/inputs/{n}", "") for n in range(30)), "over 30"),
        *(
            (reply() + tagged(path, "Text.\n"), fault)
            for path, fault in {
                "SKILL.md": "put it in",
                "/evals/inputs/a": "put it in",
                "evals/inputs/../../scripts/a.py": "put it in",
                "evals/inputs/.env": "put it in",
                "evals/inputs/skill.md": "another name",
                "evals/inputs/nul.txt": "another name",
                "evals/inputs/WORDS.txt": "has this name",
                "evals/inputs/words.txt/a": "has this name",
            }.items()
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "reply",
)
def test_a_malformed_or_unsafe_reply_is_refused(read, text, fault):
    with pytest.raises(RefusedDraftError) as refusal:
        read(text)
    assert fault in " ".join(refusal.value.faults)
    assert TOKEN not in " ".join(refusal.value.faults)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "weakness"),
    [
        (with_keys("setup: python3 -c 'import no_such_module'"), "the setup fails"),
        (checking("no-such-program out.pdf"), "a command cannot run"),
        (checking("python3 -I -c 'assert ('"), "a command cannot run"),
        (checking("python3 /skills/counter/check.py"), "uses the skill's folder"),
        (reply(CASES.replace("answer_matches", "answer_lacks")), "does nothing passes"),
        (reply(CASES.replace("How many", "$counter How many")), "names the skill"),
        (reply(CASES.partition("  should_not")[0]), "under both should and should_not"),
    ],
    ids=lambda value: value if len(value) < 40 else "reply",
)
def test_a_weak_draft_is_sent_back_and_kept_with_a_warning(skill, endpoint, text, weakness):
    endpoint.script([say(text)], [say("No.")], REFUSAL)
    assert weakness in invoke(skill, "--draft", code=0).stderr
    assert weakness in items.text_of(endpoint.requests[1]["input"][-1])
    assert read_cases(skill)[0].model_written


@pytest.mark.slow
def test_a_drafts_commands_get_no_granted_secret(tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("COUNTER_KEY", "a-real-value")
    skill = tmp_path / "counter"
    skill.mkdir()
    (skill / "SKILL.md").write_text(
        "---\nname: counter\ndescription: Counts words.\n"
        "metadata:\n  skillkit-secrets: COUNTER_KEY@localhost\n---\n"
    )
    endpoint.script([say(with_keys('setup: test -z "$COUNTER_KEY"'))])
    plan = plan_draft(skill, consent=partial(apply_grants, grant=True))
    assert not asyncio.run(write_draft(plan)).weaknesses


@pytest.mark.slow
def test_nothing_is_saved_after_three_invalid_replies(skill, endpoint):
    before = files_of(skill)
    endpoint.script([say(with_keys("env: {A: b}"))])
    assert "may not set env" in invoke(skill, "--draft", code=1).stderr
    assert (len(endpoint.requests), files_of(skill)) == (3, before)


@pytest.mark.parametrize(
    ("present", "flags", "code", "message"),
    [
        ("evals/cases.yaml", [], 1, "never replaces"),
        ("evals/evals.json", [], 1, "never replaces"),
        ("more.yaml", ["--cases=more.yaml"], 1, "never replaces"),
        ("evals", [], 1, "a link or a file"),
        ("a", ["--cases=more.json"], 1, "more.yaml"),
        ("a", ["--sandbox=none"], 1, "only in a sandbox"),
        ("a", ["--trials=3"], 2, "--trials does not go with --draft"),
        ("a", ["--triggers"], 2, "--triggers does not go with --draft"),
    ],
)
def test_a_draft_is_refused_before_any_request(
    skill, endpoint, monkeypatch, present, flags, code, message
):
    monkeypatch.chdir(skill)
    (skill / present).parent.mkdir(exist_ok=True)
    (skill / present).write_text("Mine.")
    assert message in invoke("--draft", *flags, code=code).stderr
    assert not endpoint.requests


def test_only_an_unedited_placeholder_is_replaced(tmp_path, read):
    create_skill(skill := tmp_path / "new")
    Destination.choose(skill, None).save(read(reply()))
    assert [case.name for case in read_cases(skill)] == ["counts"]
    with pytest.raises(CasesError, match="never replaces"):
        Destination.choose(skill, None)
    assert Destination.choose(skill, skill / "more.yml").inputs_folder == "evals/inputs-2"


def test_cases_written_while_the_model_worked_are_kept(tmp_path, read):
    create_skill(skill := tmp_path / "new")
    destination = Destination.choose(skill, None)
    destination.cases_file.write_text("Mine.")
    before = files_of(skill)
    with pytest.raises(CasesError, match="File exists"):
        destination.save(read(reply()))
    assert files_of(skill) == before


def test_the_model_sees_a_bounded_view_without_secrets_or_earlier_cases(tmp_path):
    files = {f"references/{n}.md": "word " * 2000 for n in range(30)}
    files |= {".env": "A=hidden", "evals/old.yaml": "hidden", "a.bin": "\0hidden", "key": TOKEN}
    record = record_of(read_folder(make_skill(tmp_path, "big", files=files)), ["python3"])
    assert len(record) < VIEW_CHARACTERS + 3000
    assert "hidden" not in record
    assert list(json.loads(record)["contents"].items())[1] == ("key", "[secret]")


def test_the_room_that_short_files_leave_goes_to_the_long_ones(tmp_path):
    files = {"short.py": "x" * 100, "middle.py": "y" * 20_000, "long.py": "z" * 90_000}
    record = record_of(read_folder(make_skill(tmp_path, "big", files=files)), [])
    shown = json.loads(record)["contents"]
    assert (shown["short.py"], shown["middle.py"]) == (files["short.py"], files["middle.py"])
    assert 35_000 < len(shown["long.py"]) < 40_000
