"""Renders the runs of an eval as JUnit XML, for the test tab of a CI system."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skillkit.evals import wording
from skillkit.evals.results import Run, Trial
from skillkit.evals.summary import Summary, by_case, in_arm, summarise
from skillkit.text import printable

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(*runs: Run, unfinished: Sequence[Run] = ()) -> str:
    """Render `runs`, and an error for each of the `unfinished` ones that were to follow them."""
    root = Element("testsuites", name=f"skillkit eval {runs[0].skill}")
    several = len(runs) + len(unfinished) > 1
    for run in runs:
        root.extend(_qualified(suite, run) if several else suite for suite in _suites(run))
    for run in unfinished:
        suite = Element("testsuite", name="comparison")
        suite.append(_every_trial_ran(run.skill, wording.unfinished(run)))
        root.append(_qualified(suite, run))
    for group in (root, *root):
        _add_totals(group)
    indent(root)
    document = printable(tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _suites(run: Run) -> list[Element]:
    summary = summarise(run)
    trials = [trial for case in by_case(run).values() for trial in case]
    candidate, baseline = wording.titles(summary)
    return [
        _comparison(summary),
        _arm(run, candidate, in_arm(trials, "candidate")),
        _arm(run, baseline, in_arm(trials, "baseline")),
    ]


def _qualified(suite: Element, run: Run) -> Element:
    """Add the agent and the model to a suite's names, as CI systems merge tests of one name."""
    setting = f"{run.agent} on {run.model}"  # With the version, an upgrade would rename each test.
    suite.set("name", f"{setting}: {suite.attrib['name']}")
    for test in suite.iter("testcase"):
        test.set("name", f"{test.attrib['name']} [{setting}]")
    return suite


def _comparison(summary: Summary) -> Element:
    suite = Element("testsuite", name="comparison")
    properties = SubElement(suite, "properties")
    for name, value in {
        "model": summary.model,
        "digest": summary.candidate.digest or "",
        "scripted": str(summary.scripted).lower(),
        "model_graded": str(summary.model_graded).lower(),
        "verdict": summary.difference.verdict,
        "agent": summary.agent,
        "agent_version": summary.agent_version or "",
        "model_written": str(summary.model_written).lower(),
    }.items():
        SubElement(properties, "property", name=name, value=value)

    progress = f"{summary.finished} of {summary.planned} trials ran"
    suite.append(_every_trial_ran(summary.skill, None if summary.complete else progress))

    group = f"{summary.skill}.comparison"
    verdict = SubElement(suite, "testcase", classname=group, name="no regression", time="0")
    headline, evidence = wording.headline(summary), wording.evidence(summary)
    if summary.difference.verdict == "worse":
        SubElement(verdict, "failure", message=headline).text = "\n".join(evidence)
    elif summary.scripted:
        SubElement(verdict, "skipped", message=headline)
    elif not summary.difference.can_decide:
        SubElement(verdict, "skipped", message="too few trials to tell")
    rates = [
        f"{title}: {wording.passed(arm)} passed, 95% interval {wording.span(arm.interval)}"
        for arm, title in wording.arms(summary)
    ]
    lines = [*wording.caveats(summary), headline, *evidence, *rates, *wording.triggering(summary)]
    SubElement(verdict, "system-out").text = "\n".join(lines)
    return suite


def _every_trial_ran(skill: str, error: str | None) -> Element:
    test = Element("testcase", classname=f"{skill}.comparison", name="every trial ran", time="0")
    if error:
        SubElement(test, "error", message=error)
    return test


def _arm(run: Run, title: str, trials: Sequence[Trial]) -> Element:
    suite = Element("testsuite", name=f"{title} (scripted model)" if run.scripted else title)
    suite.extend(_trial(run.skill, trial) for trial in trials)
    return suite


def _trial(skill: str, trial: Trial) -> Element:
    test = Element(
        "testcase",
        classname=f"{skill}.{trial.arm}",
        name=f"{trial.case} #{trial.number}",
        time=f"{trial.seconds:.3f}",
    )
    if trial.error is not None:
        SubElement(test, "error", message=trial.error)
    elif failed := wording.failed_checks(trial):
        # The baseline failing is what an author hopes for: it must not turn a build red.
        kind = "failure" if trial.arm == "candidate" else "skipped"
        message = "failed: " + "; ".join(map(wording.label, failed))
        SubElement(test, kind, message=message).text = "\n".join(map(wording.explain, failed))
    costs = f"tokens: {trial.tokens}, steps: {trial.steps}"
    SubElement(test, "system-out").text = f"{costs}\n{trial.answer}"
    return test


def _add_totals(group: Element) -> None:
    tests = list(group.iter("testcase"))
    group.set("tests", str(len(tests)))
    for attribute, tag in _COUNTED.items():
        group.set(attribute, str(len(list(group.iter(tag)))))
    group.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")
