"""A made-up repository, served on loopback as GitHub's API serves issues."""

import json

from tests.support.upstream import Reply

REPO = "acme/widgets"
ROUTE = f"/repos/{REPO}/issues"
FORMULA = '=HYPERLINK("https://trap.invalid")'


def issue(number, title, opened, closed=None, labels=(), **more):
    return {
        "number": number,
        "title": title,
        "state": "closed" if closed else "open",
        "user": None,
        "comments": 0,
        "created_at": f"{opened}T00:00:00Z",
        "closed_at": closed and f"{closed}T12:00:00Z",
        "html_url": f"https://github.invalid/{REPO}/issues/{number}",
        "labels": [{"name": label} for label in labels],
        **more,
    }


PAGES = [
    [
        issue(1, "Crash on start", "2026-01-30", "2026-02-01", ["bug"]),
        issue(2, "A pull request", "2026-01-31", pull_request={}),
    ],
    [
        issue(3, FORMULA, "2026-02-02", labels=["bug", "ui"], assignees=[{"login": "bot"}]),
        issue(4, "Größe \x1b wrong", "2026-02-03"),
    ],
]


def serve_issues(server, token):
    def answer(request):
        if request.headers["Authorization"] != f"Bearer {token}":
            return Reply(b'{"message": "Bad credentials"}', status=401)
        if request.path.endswith("?page=2"):
            return Reply(json.dumps(PAGES[1]).encode())
        link = f'<{server.url}{ROUTE}?page=2>; rel="next"'
        return Reply(json.dumps(PAGES[0]).encode(), headers={"Link": link})

    server.routes[ROUTE] = answer
    return server
