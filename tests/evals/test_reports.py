"""A run's summary, and its reports in the terminal, as JUnit and as a page."""

import re

import pytest
from defusedxml.ElementTree import fromstring
from playwright.sync_api import sync_playwright

from skillkit.cli.author.eval.report import print_report
from skillkit.evals.junit import as_junit
from skillkit.evals.page import as_html
from skillkit.evals.results import Arm, CheckResult, Run, Trial
from skillkit.evals.summary import Summary, summarise
from skillkit.model import items
from tests.support import needs

MARKUP = '</pre></title>"><img src=x><script>document.title="ran"</script>]]>&amp;'
HOSTILE = MARKUP + "\x1b[2J\x00\ud800\u202e"


def trials(outcomes, arm, case="totals", **fields):
    """One for each letter: P passes, F fails and E is an error."""
    return [
        Trial(case=case, arm=arm, number=number, tokens=100, steps=2, seconds=1.5).model_copy(
            update={
                "error": "the endpoint is down" if letter == "E" else None,
                "checks": [CheckResult(description="out.csv exists", passed=letter == "P")],
                **fields,
            }
        )
        for number, letter in enumerate(outcomes, 1)
    ]


def run_of(candidate, baseline, /, *more, **fields):
    every = [*trials(candidate, "candidate"), *trials(baseline, "baseline"), *more]
    return Run(
        id="run_1",
        skill="report",
        model="a-model",
        scripted=False,
        started_at=1_700_000_000,
        candidate=Arm(title="report 1.1.0", digest="sha256:" + "ab" * 32),
        baseline=Arm(title="no skill", digest=None),
        planned=len(every),
    ).model_copy(update={"trials": every, **fields})


def printed(run, capsys):
    print_report(run)
    return capsys.readouterr().out


def hostile_run():
    transcript = [
        items.user_message(HOSTILE, ["data:image/png;base64,AAAA"]),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "thinking"}]},
        items.function_call("1", HOSTILE, {"commands": ["ls\npwd"]}),
        items.function_output("1", HOSTILE),
        {"type": "function_call", "call_id": "2", "name": "shell", "arguments": "{broken"},
        items.shell_output("2", [{"stderr": "oops", "outcome": {"type": "exit", "exit_code": 3}}]),
        {"type": "unheard_of", "value": HOSTILE},
    ]
    check = CheckResult(description=HOSTILE, passed=False, detail=HOSTILE)
    failed = trials(
        "F", "candidate", HOSTILE, checks=[check], answer=HOSTILE, transcript=transcript
    )
    broken = trials("E", "baseline", HOSTILE, error=HOSTILE)
    baseline = Arm(title=HOSTILE, digest=None)
    return run_of("PPPF", "PF", *failed, *broken, model=HOSTILE, baseline=baseline)


@pytest.mark.parametrize(
    ("candidate", "baseline", "verdict", "words"),
    [
        ("PPPPP", "FFFFF", "better", "+100 points (95% interval +15 to +100), p = 0.008"),
        ("FFFFF", "PPPPP", "worse", "-100 points"),
        ("PPPPF", "PPPPF", "inconclusive", "does not show that the two are equal"),
        ("PPPPP", "PPPPP", "inconclusive", "harder cases, not more trials"),
        ("FFFFF", "FFFFF", "inconclusive", "Every trial failed in both arms"),
        ("PPP", "FFF", "inconclusive", "no outcome could have given a verdict"),
        ("PPP", "FFF", "inconclusive", "--trials 4"),
        ("PPPPP", "EEEEE", "inconclusive", "nothing to compare"),
        ("", "", "inconclusive", "nothing to compare"),
    ],
)
def test_every_report_gives_the_same_verdict(candidate, baseline, verdict, words, capsys):
    run = run_of(candidate, baseline)
    summary = summarise(run)
    assert summary.difference.verdict == verdict
    assert Summary.model_validate_json(summary.model_dump_json()) == summary
    for report in (printed(run, capsys), as_junit(run), as_html(run)):
        assert f"{verdict.title()}: " in report
        assert words in report


def test_an_error_costs_tokens_but_is_not_a_failure():
    arm = summarise(run_of("PPPF", "", *trials("E", "candidate", tokens=7))).candidate
    assert (arm.passes, arm.trials, arm.errors, arm.rate) == (3, 4, 1, 0.75)
    assert (arm.tokens, arm.mean_tokens, arm.mean_steps, arm.mean_seconds) == (407, 100, 2, 1.5)


def test_triggering_is_counted_apart_from_the_pass_rate(capsys):
    def seen(outcomes, should, used):
        check = CheckResult(description="used", passed=should == used, about_triggering=True)
        return trials(
            outcomes,
            "candidate",
            str(should),
            checks=[check],
            should_trigger=should,
            skill_used=used,
        )

    wanted = seen("PPPE", True, True) + seen("FF", True, False)
    unwanted = seen("F", False, True) + seen("PPPP", False, False)
    run = run_of("P", "F", *wanted, *unwanted)
    summary = summarise(run)
    assert (summary.candidate.passes, summary.candidate.trials) == (1, 1)
    assert summary.baseline.triggering is None
    assert "precision 75% (3/4), recall 60% (3/5)" in printed(run, capsys)


def test_every_report_says_what_weakens_the_result(capsys):
    graded = [CheckResult(description="is polite", passed=True, model_graded=True)]
    more = trials("P", "candidate", "tone", checks=graded)
    weak, sound = run_of("PE", "FF", *more, scripted=True, planned=8), run_of("PP", "FF")
    weak = weak.model_copy(update={"model_written": True})
    caveats = ("no evidence", "5 of 8 trials ran", "in an error", "model-graded", "model-written")
    for report in (lambda run: printed(run, capsys), as_junit, as_html):
        for words in caveats:
            assert words in report(weak)
            assert words not in report(sound)


def test_several_runs_stand_side_by_side(capsys):
    codex = run_of("FFFFF", "PPPPP", agent="codex", agent_version="1.2", model=MARKUP)
    runs = run_of("PPPPP", "FFFFF"), codex
    print_report(*runs)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "skillkit a-model 5/5 0/5 +100 - 1,000 better",
        f"codex 1.2 {MARKUP} 0/5 5/5 -100 - 1,000 worse",
    ]

    root = fromstring(as_junit(*runs).encode())
    names = {(test.get("classname"), test.get("name")) for test in root.iter("testcase")}
    assert (len(names), root.get("tests"), root.get("failures")) == (24, "24", "6")
    assert ("report.comparison", f"no regression [codex on {MARKUP}]") in names

    page = as_html(*runs)
    assert "<script" not in page
    targets = re.findall(r' id="(.*?)"', page)
    assert sorted(re.findall(r'href="#(.*?)"', page)) == sorted(set(targets)) == sorted(targets)


def test_precision_needs_a_request_that_should_not_trigger(capsys):
    wanted = trials("PP", "candidate", should_trigger=True, skill_used=True)
    assert "precision not measured, recall 100%" in printed(run_of("", "", *wanted), capsys)


def test_the_terminal_gives_each_reason_once_and_only_the_candidates_failures(capsys):
    report = printed(run_of("PFF", "FFFE"), capsys)
    assert "2x failed: out.csv exists" in report
    assert "1x error: the endpoint is down" in report


@pytest.mark.parametrize(
    ("run", "counts"),
    [
        (run_of("PPPPP", "FFFFF"), (12, 0, 0, 5)),
        (run_of("FFFFF", "PPPPP"), (12, 6, 0, 0)),
        (run_of("PE", "PE"), (6, 0, 2, 1)),
        (run_of("PPPP", "PPPP", planned=10), (10, 0, 1, 0)),
    ],
    ids=["better", "regression", "errors", "incomplete"],
)
def test_junit_is_red_for_the_candidate_and_for_errors(run, counts):
    root = fromstring(as_junit(run).encode())
    for name, count in zip(("tests", "failures", "errors", "skipped"), counts, strict=True):
        assert int(root.get(name)) == sum(int(suite.get(name)) for suite in root) == count


def test_untrusted_text_stays_text_in_junit_and_the_terminal(capsys):
    spelled_out = MARKUP + r"\x1b[2J\x00\ud800\u202e"
    failure = fromstring(as_junit(hostile_run()).encode()).find(".//failure")
    assert failure.get("message") == f"failed: {spelled_out}"
    report = printed(hostile_run(), capsys)
    assert spelled_out in report
    assert report.replace("\n", "").isprintable()


def test_the_page_draws_the_rates_and_shows_every_transcript_as_text():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"))
        page = browser.new_page(offline=True)
        page.set_content(as_html(hostile_run()))
        assert page.locator("script, img, link").count() == 0
        assert page.locator(".trial").count() == 8

        chart = page.locator(".total svg").evaluate("svg => svg.getBoundingClientRect().toJSON()")
        dot = page.locator(".total .candidate circle").bounding_box()
        across = (dot["x"] + dot["width"] / 2 - chart["x"]) / chart["width"]
        assert across == pytest.approx(3 / 5, abs=0.01)

        page.locator(".trial > summary").first.click()
        shown = page.locator(".trial").first.inner_text()
        for text in (MARKUP, "[image]", "ls\npwd", "{broken", "oops\n[exit code 3]", "unheard_of"):
            assert text in shown
