import os
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from tests.examples.skills import follow_steps
from tests.support.github import FORMULA, REPO, ROUTE, serve_issues
from tests.support.upstream import Reply

COUNT = "SELECT count(*) AS n FROM issues"


@pytest.fixture(autouse=True)
def api(upstreams, monkeypatch):
    server = serve_issues(upstreams.start(), "made-up")
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    return server


def test_the_steps_build_the_workbook(tmp_path, monkeypatch):
    monkeypatch.setenv("REPO", REPO)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert follow_steps("github-issues", tmp_path).startswith("Wrote 3 issues to issues.xlsx")
    book = openpyxl.load_workbook(tmp_path / "issues.xlsx")
    rows = {sheet.title: list(sheet.values)[1:] for sheet in book}
    assert [row[:5] for row in rows["Issues"]] == [
        (4, "Größe  wrong", "open", None, None),
        (3, FORMULA, "open", "bug, ui", "bot"),
        (1, "Crash on start", "closed", "bug", None),
    ]
    assert book["Issues"]["B3"].data_type == "s"
    assert rows["Issues"][2][9:11] == (datetime.fromisoformat("2026-02-01T12:00"), 2.5)
    assert rows["By label"] == [("(none)", 1, 0, None), ("bug", 1, 1, 2.5), ("ui", 1, 0, None)]
    assert rows["By assignee"] == [("(none)", 1, 1, 2.5), ("bot", 1, 0, None)]
    assert rows["By month"] == [("2026-01", 1, 0, 1), ("2026-02", 2, 1, 2)]


@pytest.mark.parametrize("form", ["https://github.com/{}/issues?q=a", "git@github.com:{}.git"])
def test_a_pasted_address_names_the_repository(script, form):
    assert f"Stored 3 issues of {REPO} " in script("fetch_issues.py", form.format(REPO))


@pytest.mark.parametrize(
    ("reply", "advice"),
    [(Reply(status=401), "Check GITHUB_TOKEN"), (Reply(b"<html>"), "Check --api-url")],
)
def test_a_failed_fetch_says_why_and_keeps_the_earlier_issues(script, api, reply, advice):
    script("fetch_issues.py", REPO)
    api.routes[ROUTE] = reply
    assert advice in script("fetch_issues.py", REPO, status=1)
    assert script("query_issues.py", COUNT) == "n\n3\n"


def test_the_token_does_not_follow_a_link_to_another_host(script, api, upstreams):
    other = upstreams.start()
    api.routes[ROUTE] = Reply(b"[]", headers={"Link": f'<{other.url}/a>; rel="next"'})
    assert "another host" in script("fetch_issues.py", REPO, status=1)
    assert other.requests == []


def test_missing_parts_are_named(script):
    assert "Run fetch_issues.py first" in script("query_issues.py", COUNT, status=1)
    assert "--install-deps" in script("build_workbook.py", status=1)
