import json

import pytest

from skillkit.errors import SkillkitError
from skillkit.evals.cases import read_cases

CASES = """\
cases:
  - name: 1.10
    prompt: Résumé a.txt
    files: [evals/a.txt]
    checks:
      - skill_used: yes
      - answer_matches: 007
"""


@pytest.fixture
def skill(tmp_path):
    (tmp_path / "skill/evals/data/deep").mkdir(parents=True)
    for name in ("a.txt", "data/a.txt", "data/deep/b.txt"):
        (tmp_path / "skill/evals" / name).write_text(name)
    return tmp_path / "skill"


def read(skill, text, name="cases.yaml"):
    (skill / "evals" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cases(skill)


def faults(skill, text, name="cases.yaml"):
    with pytest.raises(SkillkitError) as failure:
        read(skill, text, name)
    return failure.value.message.replace(f"{skill}/evals/{name}:", "").splitlines()


def test_values_stay_as_typed(skill):
    (case,) = read(skill, CASES)
    assert (case.name, case.prompt, case.should_trigger) == ("1.10", "Résumé a.txt", True)
    assert case.files == {"a.txt": skill / "evals/a.txt"}
    assert case.checks[1].answer_matches == "007"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CASES.replace("\n", "\r\n"),
        CASES.replace("[evals/a.txt]", ".\\evals\\a.txt"),
        f"---\n# A note\n{CASES}\n\n",
    ],
)
def test_other_spellings_are_the_same_case(skill, text):
    assert read(skill, text) == read(skill, CASES)


def test_folders_and_chosen_places(skill):
    files = "evals/data, {from: evals/a.txt, to: in/b.txt}"
    (case,) = read(skill, CASES.replace("evals/a.txt", files))
    assert list(case.files) == ["data/a.txt", "data/deep/b.txt", "in/b.txt"]


def test_the_fingerprint_follows_all_that_could_change_an_outcome(skill):
    edits = [CASES, CASES.replace("Résumé", "Read"), CASES.replace("007", "8")]
    edits += [f"{CASES}    setup: ls\n", f"{CASES}    env: {{A: b}}\n"]
    prints = {read(skill, text)[0].fingerprint for text in edits}
    (skill / "evals/a.txt").write_text("changed")
    prints.add(read(skill, CASES)[0].fingerprint)
    assert len(prints) == len(edits) + 1


def test_every_fault_is_reported_with_its_line(skill):
    text = r"""cases:
  - name: one
    promt: Hello
    checks:
      - file_exist: a
      - answer_matches: "\b12\b"
      - answer_matches: '(?<=a)b'
      - file_matches:
          path: ../a
          pattern: a
  - name: two
    prompt: Hello
    prompt: Again
    files: [evals/missing.txt]
    checks: [{skill_used: true}]
  - name: two
    prompt: Hello
    checks: [{skill_used: true}]
"""
    expected = [
        "2: prompt: it is missing",
        "3: promt: there is no such key",
        "5: checks: start each check with",
        "6: answer_matches: in double quotes",
        "7: answer_matches: RE2 cannot read",
        "9: path: '../a' must be a relative path",
        "13: prompt: it is given twice",
        "14: files: there is no file evals/missing.txt",
        "16: another case is named 'two'",
    ]
    for fault, start in zip(faults(skill, text), expected, strict=True):
        assert fault.startswith(start)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "one or more cases"),
        (CASES.encode("utf-16"), "save the file as UTF-8"),
        (CASES.replace("Résumé", "Do this:"), "3: this is not YAML"),
        (CASES.partition("      -")[0], "5: checks: the list is empty"),
        (CASES + "      - skill_used: no\n", "only one skill_used"),
        (CASES.replace("evals/a.txt", "evals"), "must not see"),
        (CASES.replace("evals/a.txt", "link"), "link out of the skill's folder"),
        (CASES.replace("evals/a.txt", "evals/a.txt, evals/data/a.txt"), "two go to a.txt"),
        ("cases: &loop [*loop]", "expands to over"),
        ("- " * 900, "nested too deeply"),
        (CASES.replace("name: ", "name:\xa0"), "Line 2 has a no-break space"),
        ("#" * 300_000, "over 256 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_cause(skill, text, words):
    (skill.parent / "private").write_text("private")
    (skill / "link").symlink_to(skill.parent / "private")
    assert words in faults(skill, text)[0]


def test_skill_creators_file_is_read_beside_ours(skill):
    evals = [
        {"id": 1, "prompt": "Read evals/a.txt", "files": ["evals/a.txt"], "expectations": ["A"]},
        {"id": 2, "prompt": "Go 🙂", "expected_output": "A poem", "files": None, "new": 1},
    ]
    read(skill, CASES)
    _, first, second = read(skill, json.dumps({"skill_name": "s", "evals": evals}), "evals.json")
    assert (first.name, list(first.files)) == ("eval-1", ["evals/a.txt"])
    assert [check.expect for check in first.checks] == ["A"]
    assert (second.prompt, second.should_trigger) == ("Go 🙂", None)
    assert second.checks[0].expect.endswith(": A poem")


def test_faults_in_json_have_lines_too(skill):
    text = json.dumps({"evals": [{"id": 1, "prompt": "Go"}]}, indent="\t")
    assert faults(skill, text, "evals.json") == [
        "3: evals: give it expectations or an expected_output"
    ]


def test_a_skill_with_no_cases_is_told_where_they_go(skill):
    with pytest.raises(SkillkitError, match=r"has no evals/cases\.yaml"):
        read_cases(skill)


TRIGGERS = "triggers:\n  should: [Sum it up., Shorten it.]\n  should_not: Translate it.\n"


def test_trigger_requests_are_cases_only_when_asked_for(skill):
    assert [case.name for case in read(skill, CASES + TRIGGERS)] == ["1.10"]
    _, *requests = read_cases(skill, with_triggers=True)
    assert [(case.name, case.prompt, case.should_trigger) for case in requests] == [
        ("should-1", "Sum it up.", True),
        ("should-2", "Shorten it.", True),
        ("should-not-1", "Translate it.", False),
    ]


def test_trigger_requests_may_stand_alone_and_their_faults_have_lines(skill):
    assert "has only requests" in faults(skill, TRIGGERS)[0]
    assert len(read_cases(skill, with_triggers=True)) == 3
    assert faults(skill, TRIGGERS.replace("_not", "nt")) == ["3: shouldnt: there is no such key"]


def test_a_run_of_marked_cases_cannot_be_resumed_as_one_of_checked_cases(skill):
    (marked,), (checked,) = read(skill, f"written_by_model: a-model\n{CASES}"), read(skill, CASES)
    assert (marked.model_written, checked.model_written) == (True, False)
    assert marked.fingerprint != checked.fingerprint
