"""The rule that tells whether two skills do the same job."""

import pytest

from skillkit.search import overlap
from tests.support.overlaps import ORIGINAL, REWORDED, UNRELATED

SAME_JOB = {
    "a short copy": ("greeter: Greets people.", "hello: Greets people."),
    "an edited fork": (
        f"release-notes: {ORIGINAL}",
        f"acme-news: {ORIGINAL.replace('Write', 'Draft')} Follows the house style.",
    ),
    "a rewording": (f"release-notes: {ORIGINAL}", f"changelog-writer: {REWORDED}"),
    "other forms of the words": (
        "k8s-debug: Debugs crashing pods, reading logs.",
        "doctor: Debugging a pod that crashed: read its log.",
    ),
    "one name": (
        "code-review: Review code changes in pull requests for bugs, style and missing tests.",
        "code-reviewer: Reviews code, grades complexity and risk, and reports bugs with a score.",
    ),
    "a word that the stemmer cuts inside a character": (
        "amharic: Translates aለing letters.",
        "ethiopic: Translating aለing letters.",
    ),
    "Chinese": (
        "weekly-report: 根据本周的工作记录生成周报。总结完成的任务和下周计划。",
        "work-summary: 当用户需要写周报时使用。整理本周工作记录、总结已完成任务并列出下周计划。",
    ),
    "Japanese": (
        "gijiroku: 会議の文字起こしから議事録を作成し、決定事項とタスクをまとめます。",
        "minutes: 会議の文字起こしを要約して、決定事項やタスクを含む議事録を作る。",
    ),
}
OTHER_JOBS = {
    "unrelated": (f"release-notes: {ORIGINAL}", f"translator: {UNRELATED}"),
    "a language each": (
        "python-server: Scaffold a Python server with routes, logging and tests.",
        "go-server: Tests, logging and routes: the scaffold for your server, in Go.",
    ),
    "a format each, though they mention each other": (
        "convert-pdf-to-md: Convert PDF, but not Word, into Markdown with its tables.",
        "convert-word-to-md: Convert Word, but not PDF, into Markdown with its tables.",
    ),
    "a verb each": (
        "encrypt: Encrypt files with the team's GPG key, before sharing.",
        "decrypt: Decrypt received files. It takes the team's GPG key.",
    ),
    "a template that the names do not show": (
        "onboarding: Run the checklist for an employee who joins: accounts, laptop and payroll.",
        "offboarding: Run the checklist for an employee who leaves: accounts, laptop and payroll.",
    ),
    "a direction each": (
        "csv-to-json: Convert CSV files to JSON.",
        "json-to-csv: Convert JSON files to CSV.",
    ),
    "boilerplate": (
        "a: This skill should be used when the user asks, mentions or requests verse.",
        "b: Taxes. Use this skill when a user requests, asks about or mentions them.",
    ),
    "a pointer to the other": (
        "notes: Summarise meetings. Do not use for release notes from git history or tags.",
        f"release-notes: {ORIGINAL}",
    ),
    "a Chinese template": (
        "weekly-report: 根据工作记录生成周报。总结完成的任务和后续计划。",
        "monthly-report: 根据工作记录生成月报。总结完成的任务和后续计划。",
    ),
    "Japanese boilerplate": (
        "tenki: 天気。ユーザーが依頼した場合にこのスキルを使用してください。",
        "kabuka: ユーザーが依頼した場合にこのスキルを使用してください。",
    ),
    "no words": ("one: ...", "two: ..."),
}


def profiles(*skills):
    return overlap.profiles(each.split(": ", 1) for each in skills)


@pytest.mark.parametrize("case", SAME_JOB)
def test_the_same_job_is_found(case):
    one, other = profiles(*SAME_JOB[case])

    assert overlap.similarity(one, other) == overlap.similarity(other, one) > 0


@pytest.mark.parametrize("case", OTHER_JOBS)
def test_another_job_is_not(case):
    one, other = profiles(*OTHER_JOBS[case])

    assert overlap.similarity(one, other) == overlap.similarity(other, one) == 0


def test_many_skills_are_grouped_without_comparing_every_pair(monkeypatch):
    siblings = [
        f"app{n}-sync: Copy the contacts of App{n} to the address book." for n in range(150)
    ]
    copies = [f"copy{n}: {UNRELATED}" for n in range(150)]
    skills = profiles(f"notes: {ORIGINAL}", *siblings, *copies, f"changelog: {REWORDED}")
    compared, similarity = [], overlap.similarity
    monkeypatch.setattr(overlap, "similarity", lambda *two: compared.append(1) or similarity(*two))

    assert overlap.groups(skills) == [[0, 301], list(range(151, 301))]
    assert len(compared) < 20 * len(skills)
