"""Setting an eval gate, and publishing through it. The runs are made up: no model is involved."""

import json
import shlex

import pytest

from skillkit import wire
from skillkit.cli.author.publish import evaluations
from skillkit.cli.author.publish.command import publish
from skillkit.cli.registry.browse import show
from skillkit.cli.registry.lifecycle import promote
from skillkit.cli.registry.namespace import namespace
from skillkit.client.registry import RegistryClient
from skillkit.client.replies import UnsupportedError
from tests.cli.test_publish_eval import run
from tests.registry.test_eval_gate import run as figures
from tests.registry.test_eval_precedence import score
from tests.registry.test_evaluations import ONE
from tests.registry.uploads import made_up_evaluation
from tests.support.skills import make_skill


@pytest.fixture
def skill(registry, tmp_path):
    folder = make_skill(tmp_path / "my skills", "greeter")
    run(publish, folder)
    (folder / "notes.md").write_text("Second.")
    return folder


@pytest.fixture
def saved(monkeypatch):
    """The figures of the runs that `--eval` finds, newest first."""
    runs = []

    def results(upload):
        return [
            wire.NewEvaluation(**made_up_evaluation(ONE, **each, digest=upload.digest))
            for each in runs
        ]

    monkeypatch.setattr(
        evaluations, "saved_results", lambda found, _: {e: results(e) for e in found}
    )
    return runs


def gate(*flags):
    return run(namespace, "set", "default", *flags).stdout


def refusal(*arguments):
    """Return the error of a publish, which a dry run must give too."""
    errors = [run(publish, *arguments, *more, code=1).stderr for more in (["--dry-run"], [])]
    foreseen, real = (
        each[each.index("default/greeter", each.lower().index("error")) :] for each in errors
    )
    lines = [line for line in real.splitlines() if line.startswith("  ")]
    assert lines
    assert foreseen.splitlines()[: len(lines) + 1] == [real.splitlines()[0], *lines]
    return real


def shown_results():
    return json.loads(run(show, "greeter", "--json").stdout)["evaluations"]


def test_a_gate_is_set_shown_and_cleared(skill):
    gate("--eval-min-trials", "20", "--eval-min-pass", "80%", "--eval-agent", "codex")
    words = "at least 20 trials, a pass rate of 80% or more, no regression against the default"
    assert f"{words}, in codex." in gate("--eval-no-regression")
    assert "gated" in run(namespace, "list").stdout
    assert f"{words}." in gate("--eval-agent", "any")
    assert "default: on big." in gate("--no-eval-gate", "--eval-model", "big")
    assert "eval" not in gate("--no-eval-gate")
    assert "not a rate" in run(namespace, "set", "default", "--eval-min-pass", "80", code=2).stderr


def test_a_dry_run_and_the_registry_agree(skill, saved):
    gate("--eval-min-trials", "10", "--eval-agent", "codex", "--eval-agent", "claude")
    saved += [
        figures(agent="codex", agent_version="1.2", pooled=score(13, 20)),
        figures(4, 4, agent="claude", trials_per_case=2),
    ]
    wanted = f"skillkit eval {shlex.quote(str(skill))} --agent claude --model some-model --trials 5"
    assert wanted in refusal(skill, "--eval")
    saved.insert(0, figures(agent="claude"))
    run(publish, skill, "--eval", "--dry-run")
    assert "greeter@2 (default, eval attached)" in run(publish, skill, "--eval").stdout
    assert [each["agent"] for each in shown_results()] == ["claude", "codex"]
    shown = run(show, "greeter").stdout
    assert "some-model in codex 1.2" in shown
    assert shown.count("those that it repeats") == shown.count("13 of 20 passed") == 1


def test_they_agree_on_content_that_returns(skill):
    run(publish, skill)
    (skill / "notes.md").write_text("Third.")
    run(publish, skill)
    run(promote, "greeter@1")
    gate("--eval-no-regression")
    (skill / "notes.md").write_text("Second.")
    assert "--against default/greeter@1" in refusal(skill)
    gate("--no-eval-gate")
    run(publish, skill)
    gate("--eval-no-regression")
    (skill / "notes.md").unlink()
    run(publish, skill, "--dry-run")
    assert "Restored default/greeter@1" in run(publish, skill).stdout


def test_an_older_registry_is_sent_nothing_that_it_would_drop(skill, saved, monkeypatch, caplog):
    monkeypatch.setattr(RegistryClient, "_features", [])
    with pytest.raises(UnsupportedError, match="eval gates"):
        gate("--eval-min-trials", "5")
    saved += [figures(agent="codex"), figures(unchecked_cases=True), figures(3, 3)]
    run(publish, skill, "--eval")
    assert [each["candidate"]["trials"] for each in shown_results()] == [3]
    assert "left out: some-model in skillkit, some-model in codex" in caplog.text
