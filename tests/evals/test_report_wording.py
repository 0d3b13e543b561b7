"""What the reports say of errors, of checks on triggering and of scripted runs."""

import pytest
from defusedxml.ElementTree import fromstring
from playwright.sync_api import expect

from skillkit.evals.junit import as_junit
from skillkit.evals.page import as_html
from skillkit.evals.results import CheckResult
from tests.evals.test_reports import hostile_run, printed, run_of, trials
from tests.support.accessibility import violations

MISSED = CheckResult(description="used", passed=False, about_triggering=True)
DONE = CheckResult(description="done", passed=True)


@pytest.fixture
def report(browser):
    """Opens a run's page with every transcript unfolded."""
    with browser.new_context() as context:

        def open_page(*runs):
            page = context.new_page()
            page.set_content(as_html(*runs))
            page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
            return page

        yield open_page


def test_the_terminal_counts_errors_in_words(capsys):
    [row] = (line for line in printed(run_of("PE", "EE"), capsys).split("\n") if "1 error" in line)
    assert " ".join(row.split()).startswith("totals 1/1, 1 error 2 errors")


def test_a_scripted_run_has_no_verdict_in_the_terminal_or_junit(capsys):
    run = run_of("PPPPP", "FFFFF", scripted=True)
    for text in (printed(run, capsys), as_junit(run)):
        assert "Scripted: " in text
        assert "Better" not in text
    assert (
        fromstring(as_junit(run).encode()).find(".//*[@name='no regression']/skipped") is not None
    )


@pytest.mark.slow
def test_the_page_names_errors_and_failed_trigger_checks(report):
    missed = {"should_trigger": True, "skill_used": False}
    page = report(
        run_of(
            "EE",
            "P",
            *trials("F", "candidate", "a", checks=[MISSED], **missed),
            *trials("F", "baseline", "a", checks=[MISSED], should_trigger=True),
            *trials("P", "candidate", "b", checks=[DONE, MISSED], **missed),
        )
    )
    expect(page.get_by_role("cell", name="2 errors", exact=True)).to_be_visible()
    expect(page.get_by_text("precision not measured, recall 0% (0/2)")).to_be_visible()
    shown = page.locator(".trial")
    expect(shown.nth(0).locator("summary")).to_contain_text("#1 trigger check failed")
    expect(shown.nth(1).locator("b")).to_have_text(["unscored", "unscored"])  # It had no skill.
    expect(shown.nth(2).locator("summary")).to_contain_text("#1 passed, trigger check failed")
    assert violations(page) == []


@pytest.mark.slow
def test_a_scripted_run_has_no_green_headline(report):
    def headline(run):
        heading = report(run).locator(".verdict h2")
        return heading.inner_text(), heading.evaluate("each => getComputedStyle(each).color")

    text, colour = headline(run_of("PPPPP", "FFFFF", scripted=True))
    assert text.startswith("Scripted: ")
    assert colour == headline(run_of("P", "P"))[1]


@pytest.mark.slow
def test_the_page_is_accessible_with_long_transcripts(report):
    long = trials("E", "candidate", "long", error="A line.\n" * 200)
    run = hostile_run()
    assert violations(report(run.model_copy(update={"trials": [*run.trials, *long]}))) == []


@pytest.mark.slow
def test_the_page_of_several_agents_is_accessible_and_leads_to_each(report):
    page = report(run_of("PPPPP", "FFFFF"), run_of("FFFFF", "PPPPP", agent="codex"))
    rows = page.get_by_role("region", name="By agent and model").get_by_role("row")
    expect(rows.locator(".headline")).to_have_text(["better", "worse"])
    target = rows.get_by_role("link", name="codex").get_attribute("href")
    expect(page.locator(target)).to_have_text("codex on a-model")
    assert violations(page) == []
