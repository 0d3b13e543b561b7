#!/usr/bin/env python3
"""Fetch a GitHub repository's issues into SQLite."""

from __future__ import annotations

import argparse
import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TABLES = {
    "issues": """number INTEGER PRIMARY KEY, title TEXT, state TEXT, author TEXT, milestone TEXT,
        comments INTEGER, created_at TEXT, closed_at TEXT, url TEXT""",
    "labels": "number INTEGER, label TEXT, PRIMARY KEY (number, label)",
    "assignees": "number INTEGER, assignee TEXT, PRIMARY KEY (number, assignee)",
}
ADVICE = {
    401: "Check GITHUB_TOKEN.",
    404: "Check the repository's name. A private one needs GITHUB_TOKEN.",
    429: "Set GITHUB_TOKEN for a higher rate limit, or try later.",
}


def repository(text: str) -> str:
    """OWNER/NAME, also from an address copied out of a browser or a git remote."""
    path = re.sub(r"^(https?://[^/]+/|git@[^:]+:|github\.com/)", "", text.strip())
    match = re.fullmatch(r"([\w-]+/[\w.-]+?)(\.git)?([/?#].*)?", path, re.ASCII)
    if not match:
        raise argparse.ArgumentTypeError(f"write it as OWNER/NAME, not {text!r}")
    return match[1]


def fetch(api: str, repo: str, state: str) -> Iterator[dict[str, Any]]:
    # Oldest first, so that an issue opened meanwhile does not shift the pages.
    url = f"{api}/repos/{repo}/issues?state={state}&direction=asc&per_page=100"
    while True:
        request = Request(url, headers={"Accept": "application/vnd.github+json"})
        if token := os.environ.get("GITHUB_TOKEN"):
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=60) as reply:
            following = re.search(r'<([^>]+)>; rel="next"', reply.headers.get("Link", ""))
            yield from (issue for issue in json.load(reply) if "pull_request" not in issue)
        if not following:
            return
        url = following[1]
        if not url.startswith(f"{api}/"):
            raise ValueError("the next page is on another host, which must not get the token")


def store(database: sqlite3.Connection, issue: dict[str, Any]) -> None:
    number = issue["number"]
    author = (issue.get("user") or {}).get("login")
    milestone = (issue.get("milestone") or {}).get("title")
    database.execute(
        "INSERT OR REPLACE INTO issues VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [number, issue["title"], issue["state"], author, milestone]
        + [issue[key] for key in ("comments", "created_at", "closed_at", "html_url")],
    )
    for table, key in (("labels", "name"), ("assignees", "login")):
        rows = [(number, entry[key]) for entry in issue.get(table) or ()]
        database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)


def replace_all(path: str, issues: Iterator[dict[str, Any]]) -> int:
    """One transaction, so that a failed fetch leaves the earlier issues as they were."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("BEGIN")
        for table, columns in TABLES.items():
            database.execute(f"DROP TABLE IF EXISTS {table}")
            database.execute(f"CREATE TABLE {table} ({columns})")
        for issue in issues:
            store(database, issue)
        return database.execute("SELECT count(*) FROM issues").fetchone()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=repository, help="OWNER/NAME, or the repository's address")
    parser.add_argument("--state", choices=("all", "open", "closed"), default="all")
    parser.add_argument(
        "--api-url", default=os.environ.get("GITHUB_API_URL") or "https://api.github.com"
    )
    parser.add_argument("--database", default="issues.db")
    args = parser.parse_args()
    api = args.api_url.rstrip("/")
    try:
        total = replace_all(args.database, fetch(api, args.repo, args.state))
    except HTTPError as error:
        reason = error.read(500).decode(errors="replace")
        sys.exit(f"{api} answered {error.code}: {reason}\n{ADVICE.get(error.code, '')}".strip())
    except (OSError, HTTPException) as error:
        sys.exit(f"Cannot reach {api}: {error}\nThe user may need to allow this host.")
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"{api} did not answer as GitHub does: {error}\nCheck --api-url.")
    except sqlite3.Error as error:
        sys.exit(f"Cannot write {args.database}: {error}")
    print(f"Stored {total:,} issues of {args.repo} in {args.database}")


if __name__ == "__main__":
    main()
